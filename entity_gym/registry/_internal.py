"""What the rest of Entity Gym may use of `registry`, beside its public names."""

from entity_gym.registry._guests import library_of
from entity_gym.registry._loading import absolute, is_guest, is_native, load, suggest
from entity_gym.registry._names import all_entries, by_backend, recipe_for
from entity_gym.registry._recipe import BACKENDS, CUDA, Recipe, factory_of, own_parameters
