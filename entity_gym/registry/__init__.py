"""Find environments by name, and build them."""

from entity_gym.registry._names import backends_of, make, make_vec, register, registered_names

__all__ = ["backends_of", "make", "make_vec", "register", "registered_names"]
