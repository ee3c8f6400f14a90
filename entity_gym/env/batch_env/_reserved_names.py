"""Keep a subclass from taking over, by accident, a name that its base classes use."""

from types import FrameType

from entity_gym.errors import InvalidArgument

_PACKAGE = "entity_gym.env."
#: Where an object notes, for each attribute, whether this package set it.
_OWNERS = "_entity_gym_owners"


def require_free_methods(subclass: type, base: type) -> None:
    for name in _own_names(subclass, base):
        private = name[0] == "_" and name[:2] != "__" and name != "_abc_impl"
        if hasattr(base, name) and (private or isinstance(getattr(base, name), property)):
            raise _taken(subclass, base, name)


def claim(instance: object, base: type, name: str, value: object, setter: FrameType) -> None:
    """Note that the code in `setter` sets an attribute, unless the other side has the name."""
    ours = setter.f_globals.get("__name__", "").startswith(_PACKAGE)
    owners = vars(instance).setdefault(_OWNERS, {})
    if owners.get(name) is ours:
        return
    cls = type(instance)
    clashes = name in _own_names(cls, base) if ours else _is_reserved(base, name, value)
    if clashes or name in owners:
        raise _taken(cls, base, name)
    owners[name] = ours


def _is_reserved(base: type, name: str, value: object) -> bool:
    if not hasattr(base, name):
        return False
    # A public method may be replaced by another on purpose, as mocks do.
    return name[0] == "_" or not (callable(getattr(base, name)) and callable(value))


def _own_names(subclass: type, base: type) -> set[str]:
    return {name for cls in subclass.__mro__ if cls not in base.__mro__ for name in vars(cls)}


def _taken(subclass: type, base: type, name: str) -> InvalidArgument:
    return InvalidArgument(
        f'{subclass.__name__} cannot use the name "{name}", because {base.__name__} does; '
        "choose another"
    )
