"""The one meaning of a PLAYER: from what a user gives, to an agent or the player of a batch."""

import inspect
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from entity_gym._play.agents import Agent, RandomAgent
from entity_gym._play.players import AgentsPlayer, BatchPlayer, FunctionPlayer, RandomPlayer
from entity_gym.env import Environment, VecActions, VecEnv, VecObs
from entity_gym.env._internal import build_seeded, derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.registry._internal import absolute, load

RANDOM = "random"
CHECKPOINT = "checkpoint.npz"
# These packages lie above this one and need extras, so each is imported only for its own players.
_LOAD_RUN = "entity_gym.learn._internal:trained_player"
_ONNX_AGENT = "entity_gym.deploy:OnnxAgent"


@dataclass
class Player(ABC):
    """A way to play that is not yet seated in a game."""

    #: For people to read.
    name: str
    _: KW_ONLY
    #: What loads it again from any folder; None for an object.
    address: str | None = None
    #: The game that it was trained on, if it knows.
    env_name: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    is_trained: ClassVar[bool] = False

    @abstractmethod
    def agent(self, env: Any, seed: int | None) -> Agent:
        """A new agent for an environment, or for a slot of a vectorizer."""

    def for_batch(self, vec: VecEnv, seed: int | None) -> BatchPlayer:
        def agent_for(slot: int) -> Agent:
            return self.agent(vec, None if seed is None else derive_seed(seed, f"agent {slot}"))

        return AgentsPlayer(self.name, agent_for, vec)


def load_player(source: Any, greedy: bool = False, device: str = "cpu") -> Player:
    """From a name as the commands take it, an agent or its class, or a function of a batch.

    :param greedy: A trained player takes its likeliest actions. A run's policy is put on `device`.
    """
    if isinstance(source, Player):
        return source
    if isinstance(source, str | os.PathLike):
        return _named(source, greedy, device)
    # Any object with `act` may be an agent, unless it can be called, as opponents always could.
    if isinstance(source, Agent) or (hasattr(source, "act") and not callable(source)):
        return _Copies(type(source).__name__, source)
    if callable(source):
        is_agent_class = inspect.isclass(source) and hasattr(source, "act")
        kind = Bot if is_agent_class or _takes_nothing(source) else _Function
        return kind(getattr(source, "__name__", "function"), source)
    raise InvalidArgument(
        "a player is a name, a policy, an Agent or its class, or a function from a batch to its "
        f"actions; got {source!r}"
    )


def _takes_nothing(function: Callable[..., Any]) -> bool:
    """Then it builds an agent, and does not answer a batch."""
    try:
        inspect.signature(function).bind("a batch")
    except (TypeError, ValueError) as error:  # A compiled function may have no signature.
        return isinstance(error, TypeError)
    return False


def random_player() -> Player:
    return _Random(RANDOM, address=RANDOM)


def _named(source: str | os.PathLike[str], greedy: bool, device: str) -> Player:
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))
    if source == RANDOM:
        if not (path / CHECKPOINT).exists():
            return random_player()
        message = f'"{RANDOM}" means the run in that folder here; rename it to get random play'
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    player: Player
    if name and path.is_dir():
        player = load(_LOAD_RUN)(name, path, greedy, device)
    elif path.suffix.lower() == ".onnx":
        agent = load(_ONNX_AGENT)(path, greedy=greedy)
        player = _Exported(name, agent, env_name=agent.env_name, env_kwargs=agent.env_kwargs)
    elif ":" in name.removeprefix(path.drive):
        return Bot(name, load(name), address=absolute(name))
    else:
        raise InvalidArgument(
            f'there is no run in "{name}". A player is "{RANDOM}", the folder of a run, an .onnx '
            "file, or an Agent as package.module:Class or file.py:Class"
        )
    player.address = str(path.resolve())
    return player


@dataclass
class Bot(Player):
    """An agent that somebody wrote, from its class or from a function that builds it."""

    factory: Callable[[], Agent]

    def __post_init__(self) -> None:
        if inspect.isabstract(self.factory):
            missing = ", ".join(sorted(vars(self.factory)["__abstractmethods__"]))
            raise InvalidArgument(f'"{self.name}" must define {missing}')
        try:
            inspect.signature(self.factory).bind()
        except TypeError as error:
            raise InvalidArgument(f'"{self.name}" must need no arguments: {error}') from None

    def agent(self, env: Any, seed: int | None) -> Agent:
        agent = build_seeded(self.factory, seed)
        if not hasattr(agent, "act") or isinstance(agent, Environment | VecEnv):
            raise InvalidArgument(f'"{self.name}" must give an Agent, got {agent!r}')
        return agent


@dataclass
class _Copies(Player):
    original: Any

    def agent(self, env: Any, seed: int | None) -> Agent:
        # Our trained agents know their spaces, and what their copies can share.
        if hasattr(type(self.original), "_seated"):
            seated: Agent = self.original._seated(env, seed)
            return seated
        try:
            copied: Agent = deepcopy(self.original)
        except TypeError as error:
            raise InvalidArgument(
                f"each slot needs its own copy of the agent {self.name}, but {error}; give its "
                "class instead"
            ) from None
        return copied


class _Exported(_Copies):
    is_trained = True


class _Random(Player):
    def agent(self, env: Any, seed: int | None) -> Agent:
        return RandomAgent(env, np.random.default_rng(seed))

    def for_batch(self, vec: VecEnv, seed: int | None) -> BatchPlayer:
        return RandomPlayer(vec.action_space(), np.random.default_rng(seed))


@dataclass
class _Function(Player):
    function: Callable[[VecObs], VecActions]

    def agent(self, env: Any, seed: int | None) -> Agent:
        raise InvalidArgument(f"{self.name} is a function of batches, and cannot play one game")

    def for_batch(self, vec: VecEnv, seed: int | None) -> BatchPlayer:
        return FunctionPlayer(self.function)
