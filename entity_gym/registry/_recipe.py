"""Build an environment or a vectorizer from a factory of any backend."""

import inspect
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from entity_gym._util import at_least
from entity_gym.env import BatchEnv, Environment, EnvList, ParallelEnvList, Shard, VecEnv
from entity_gym.env._internal import ShardFactory, Vectorizer, checked_seed
from entity_gym.errors import InvalidArgument
from entity_gym.registry._foreign import GaveVecEnv, adopted, options_for, require_size
from entity_gym.registry._guests import adapted, load_game
from entity_gym.registry._loading import Factory, is_native, load
from entity_gym.registry._single_game import single_game

#: Slowest first.
BACKENDS = ("python", "numpy", "c")
#: Runs a game's C backend on a GPU, so it is not among the `BACKENDS` that can be registered.
CUDA = "cuda"
#: Among a game's arguments, those that go to `DeviceEnv`.
_DEVICE_OPTIONS = ("device", "max_entities", "actor_types")
#: What a vectorized backend's factory gets from the library, not from the user.
VECTORIZER_OPTIONS = ("num_envs", "seed", "autoreset", "strict", "first_id")
_PASS_ON = "take **options, and pass them on as in super().__init__(num_envs, **options)"


def backend_of(source: Factory | str) -> str:
    """The backend that a factory implements. A function always counts as "python", and so does a
    vectorizer of another library."""
    if isinstance(source, str) and is_native(source):
        return "c"
    factory = load_game(source)
    if not (inspect.isclass(factory) and issubclass(factory, VecEnv)):
        return "python"
    if not _is_ours(factory) and not _takes_all_options(factory):
        return "python"
    return "c" if load("entity_gym.native:NativeEnv") in factory.__mro__ else "numpy"


def _is_ours(factory: Factory) -> bool:
    return inspect.isclass(factory) and issubclass(factory, Vectorizer)


def _takes_all_options(factory: Factory) -> bool:
    try:
        inspect.signature(factory).bind_partial(1, **dict.fromkeys(VECTORIZER_OPTIONS[1:]))
    except (TypeError, ValueError):
        return False
    return True


def factory_of(source: Factory | str) -> Factory:
    if isinstance(source, str) and is_native(source):
        return partial(load("entity_gym.native:NativeEnv"), source)
    return load_game(source)


@dataclass
class Recipe:
    """How to build a game, alone or vectorized. Another process can load `source` for itself."""

    name: str
    backend: str
    source: Factory | str
    kwargs: dict[str, Any]

    @property
    def game_kwargs(self) -> dict[str, Any]:
        """The arguments that make the same game on any backend."""
        own = _DEVICE_OPTIONS if self.backend == CUDA else ()
        return {key: value for key, value in self.kwargs.items() if key not in own}

    def __call__(self) -> Environment:
        if self.backend != "python":
            vec = self.vectorize(1, autoreset=False)
        elif isinstance(built := self.game_or_vectorizer(1), Environment):
            return built
        else:
            vec = require_size(self.name, built, 1)
        return single_game(vec, self.name.rpartition(":")[2])

    def game_or_vectorizer(self, num_envs: int, **options: Any) -> Environment | VecEnv:
        """What a factory of the backend "python" builds. Only a vectorizer gets the arguments, and
        it may choose its own size."""
        factory, options = load_game(self.source), {"num_envs": num_envs, **options}
        passed = options_for(factory, options)
        built = adapted(factory(**passed | self.kwargs))
        # What a function builds is known only now. If the guess was wrong, build it again.
        wanted = options_for(factory, options, gives_vec_env=isinstance(built, VecEnv))
        differing = (wanted.keys() ^ passed.keys()) - self.kwargs.keys()
        if differing and isinstance(built, VecEnv | Environment):
            built.close()
            built = adapted(factory(**wanted | self.kwargs))
        if isinstance(built, VecEnv):
            return adopted(self.name, built, options, wanted)
        if not isinstance(built, Environment):
            raise InvalidArgument(
                f'"{self.name}" must give an Environment, or one of Gymnasium or PettingZoo; got '
                f"{built!r}"
            )
        return built

    def vectorize(self, num_envs: int, processes: int = 0, **options: Any) -> VecEnv:
        """Build a vectorizer of `num_envs` games. `options` are among `VECTORIZER_OPTIONS`."""
        if at_least(0, "processes", processes):
            shards: Any = ShardFactory(self._shard, can_grow=True)
            return ParallelEnvList(shards, num_envs, processes, **options)
        if self.backend == "python":
            try:
                return EnvList(partial(self._game, num_envs, options), num_envs, **options)
            except GaveVecEnv as given:
                return given.vec
        if self.backend == CUDA:
            on_host: VecEnv = self.on_device(num_envs, **options).on_host()
            return on_host
        vec = factory_of(self.source)(num_envs, **options, **self.kwargs)
        if not isinstance(vec, VecEnv):
            raise InvalidArgument(f'"{self.name}" must give a VecEnv, got {vec!r}')
        if ignored := _ignored_options(vec, {"num_envs": num_envs, **options}):
            vec.close()
            raise InvalidArgument(f'"{self.name}" was given {ignored} to no effect; {_PASS_ON}')
        return vec

    def on_device(self, num_envs: int, **options: Any) -> Any:
        """Build a `DeviceEnv`. Its module is imported only now, like a registered backend."""
        options |= {key: self.kwargs[key] for key in _DEVICE_OPTIONS if key in self.kwargs}
        in_c = replace(self, backend="c", kwargs=self.game_kwargs)
        return load("entity_gym.device:DeviceEnv")(in_c, num_envs, **options)

    def check_arguments(self) -> None:
        factory, kwargs = factory_of(self.source), self.game_kwargs
        if inspect.isabstract(factory):
            missing = sorted(factory.__abstractmethods__)  # type: ignore[attr-defined]
            raise InvalidArgument(f'"{self.name}" lacks the methods {missing}')
        try:
            signature = inspect.signature(factory)
        except ValueError:  # A compiled class may have no signature.
            return
        vectorized = self.backend != "python"
        own = [each.name for each in own_parameters(factory, self.backend)]
        try:
            if vectorized and (taken := [name for name in VECTORIZER_OPTIONS if name in kwargs]):
                raise TypeError(f"cannot take {taken[0]!r}, which belongs to the vectorizer")
            size = {} if vectorized else options_for(factory, {"num_envs": 1, "seed": 0})
            signature.bind(*[1] * vectorized, **size | kwargs)
            if self.backend == "numpy" and (extra := _unknown_keywords(factory, kwargs)):
                raise TypeError(f"got an unexpected keyword argument {extra[0]!r}")
        except TypeError as error:
            raise InvalidArgument(
                f'"{self.name}" {str(error).replace("missing", "is missing")}; '
                f"its arguments are {own}"
            ) from None
        if vectorized:
            try:
                signature.bind(1, **kwargs, **dict.fromkeys(VECTORIZER_OPTIONS[1:]))
            except TypeError as error:
                raise InvalidArgument(f'"{self.name}" {error}; {_PASS_ON}') from None

    def _game(self, num_envs: int, options: dict[str, Any]) -> Environment:
        built = self.game_or_vectorizer(num_envs, **options)
        if isinstance(built, VecEnv):
            raise GaveVecEnv(built)
        return built

    def _shard(self, shard: Shard) -> VecEnv:
        return self.vectorize(**asdict(shard))


def own_parameters(factory: Factory, backend: str) -> list[inspect.Parameter]:
    """The game's arguments, without those of its vectorizer."""
    parameters = list(inspect.signature(factory).parameters.values())
    if backend == "python":
        return parameters
    return [p for p in parameters if p.name not in VECTORIZER_OPTIONS and p.kind != p.VAR_KEYWORD]


def _ignored_options(vec: VecEnv, given: dict[str, Any]) -> dict[str, Any]:
    """The options in `given` that the constructor of `vec` visibly failed to pass to its base."""
    if not isinstance(vec, Vectorizer):
        return {}
    actual = {
        "num_envs": len(vec) // vec.num_players,
        "autoreset": vec.autoreset,
        "first_id": int(vec._entity_gym.backend.env_ids[0]) // vec.num_players,
    }
    if given.get("strict"):  # A game may choose to be strict always.
        actual["strict"] = vec._entity_gym.strict
    if given.get("seed") is not None and isinstance(vec, BatchEnv):
        given = given | {"seed": checked_seed(given["seed"])}
        actual["seed"] = vec._entity_gym.backend.games.seed
    return {name: given[name] for name, value in actual.items() if given.get(name, value) != value}


def _unknown_keywords(factory: Factory, kwargs: dict[str, Any]) -> list[str]:
    """The names in `kwargs` that no constructor takes, following `**options` up the bases."""
    unknown = list(kwargs)
    for base in factory.__mro__[:-1] if inspect.isclass(factory) else ():
        if "__init__" in vars(base):
            parameters = inspect.signature(vars(base)["__init__"]).parameters
            unknown = [name for name in unknown if name not in parameters]
            if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
                return unknown
    return []
