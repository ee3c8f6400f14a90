"""Environments of Gymnasium and PettingZoo. Their adapters are imported only when needed."""

from typing import Any

from entity_gym.env import Environment, VecEnv
from entity_gym.registry._loading import GUEST_LIBRARIES, Factory, is_guest, load

_BASE_CLASSES = ("Env", "ParallelEnv", "AECEnv")


def library_of(cls: type) -> str | None:
    """The library whose environments `cls` builds, if they need an adapter."""
    if not issubclass(cls, Environment | VecEnv):
        for base in cls.__mro__:
            library = base.__module__.partition(".")[0]
            if library in GUEST_LIBRARIES and base.__name__ in _BASE_CLASSES:
                return library
    return None


def load_game(source: Factory | str) -> Factory:
    """As `load`, but also for `gymnasium:ID` and `pettingzoo:MODULE`."""
    if not (isinstance(source, str) and is_guest(source)):
        return load(source)
    library = source.partition(":")[0]
    factory: Factory = load(f"entity_gym.adapters.{library}._internal:factory_named")(source)
    return factory


def adapted(built: Any) -> Any:
    """What a factory built, behind an adapter if it needs one."""
    if (library := library_of(type(built))) is None:
        return built
    try:
        return load(f"entity_gym.adapters.{library}:from_{library}")(built, structured=True)
    except BaseException:
        built.close()
        raise
