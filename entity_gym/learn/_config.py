"""Every setting of the trainer."""

from dataclasses import dataclass, fields, replace
from math import inf
from typing import Any

from entity_gym._util import at_least, plain_name
from entity_gym.errors import InvalidArgument
from entity_gym.learn._shipped import SHIPPED, shipped_settings
from entity_gym.registry._internal import suggest

# These settings define the network, so a resumed run cannot change them.
NETWORK_SETTINGS = (
    *("encoder", "width", "hidden", "layers", "neighbors", "heads", "memory"),
    *("relative_to", "position_features", "world_gain"),
)
_ENCODERS = ("views", "attention")


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of a policy and of its training."""

    #: ``"views"`` gives each actor its own view of the entities. ``"attention"`` is a transformer.
    encoder: str = "views"
    #: The size of each entity's embedding.
    width: int = 32
    #: With views, the size of the layers that follow the sums of the entities.
    hidden: int = 128
    #: The number of those layers, or of transformer blocks.
    layers: int = 2
    #: With views, the most entities of one type that an actor sees one by one: the nearest.
    neighbors: int = 32
    #: With attention, the heads in each block. It must divide ``width``.
    heads: int = 2
    #: The size of what each player remembers of its episode; 0 for no memory.
    memory: int = 0
    #: An entity type, or ``"__global__"``. Its first visible entity is the viewpoint of global
    #: actions. With attention, all positions become offsets from it.
    relative_to: str | None = None
    #: The features that hold a position. With views, a type's own hint comes first.
    position_features: tuple[str, ...] = ("x", "y")
    #: With views, the weight of where a seen entity is in the world, and of its direction in the
    #: world's axes. Few games turn on these, and at full strength their sum over many far entities
    #: drowns the near one. Raise it where actors have a heading but move along the world's axes.
    world_gain: float = 0.1

    #: Seeds the weights, the actions, the minibatches and the environments.
    seed: int = 0
    #: The samples to train on, rounded up to whole rollouts. A sample is one step of one slot.
    steps: int = 200_000
    #: The games that the ``train`` command runs side by side.
    num_envs: int = 64
    #: The steps of each slot between two updates.
    rollout_steps: int = 16
    #: The passes over each rollout.
    epochs: int = 3
    #: The most samples in one gradient step.
    minibatch_size: int = 256
    #: Adam's first step size. It falls linearly to 0.
    learning_rate: float = 0.003
    #: Longer gradients are scaled down to this norm.
    max_grad_norm: float = 1.0
    #: The discount for each step.
    gamma: float = 0.99
    #: The lambda of generalized advantage estimation.
    gae_lambda: float = 0.95
    #: How far an update may move the ratio of an action's new and old probability from 1.
    clip: float = 0.2
    #: The first weight of the entropy bonus. It falls linearly to 0.
    entropy_weight: float = 0.01
    #: The weight of the value loss, which is measured in standard deviations of the return.
    value_weight: float = 0.25
    #: In PPO, multiply matrices in bfloat16. It can pay with a wide network on a GPU.
    bfloat16: bool = False
    #: The time between checkpoints. A killed run loses at most this much, plus one update.
    checkpoint_seconds: float = 10.0
    #: Keep a snapshot of the policy after every so many samples. With 0, a run keeps 20 if it has
    #: the opponent ``"past"``, and otherwise none.
    snapshot_steps: int = 0
    #: How often in a run of several players the policy is tested against fixed opponents.
    win_tests: int = 10
    #: With ``init``, the share of the run in which only the value function learns.
    value_warmup: float = 0.05
    #: With ``init``, the learning rate is held down to where an update's ``kl`` is about this.
    tuning_kl: float = 0.01

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type in (int, float) and isinstance(value, bool):
                raise InvalidArgument(f"{name} must be a number, got {value}")
            if field.type is int:
                if isinstance(value, float) and value.is_integer():
                    value = int(value)  # Such as 1e6.
                least = int(name not in ("seed", "memory", "snapshot_steps", "win_tests"))
                object.__setattr__(self, name, at_least(least, name, value))
            elif field.type is bool and not isinstance(value, bool):
                raise InvalidArgument(f"{name} must be true or false, got {value!r}")
            elif field.type is float:
                most = 1 if name in ("gamma", "gae_lambda", "value_warmup") else inf
                if not isinstance(value, int | float) or not 0 <= value <= most or value == inf:
                    raise InvalidArgument(f"{name} must be from 0 to {most}, got {value!r}")
        for name in ("learning_rate", "max_grad_norm", "tuning_kl"):
            if not getattr(self, name):
                raise InvalidArgument(f"{name} must be above 0; with 0, nothing is learned")
        if self.encoder not in _ENCODERS:
            raise InvalidArgument(f'encoder must be "views" or "attention", got {self.encoder!r}')
        object.__setattr__(self, "encoder", plain_name(self.encoder))
        if self.encoder == "attention" and self.width % self.heads:
            raise InvalidArgument(f"heads={self.heads} must divide width={self.width}")
        if not isinstance(self.relative_to, str | None):
            raise InvalidArgument(f"relative_to must name a type, got {self.relative_to!r}")
        object.__setattr__(self, "relative_to", plain_name(self.relative_to))
        names = self.position_features
        if not (
            isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)
        ):
            raise InvalidArgument(f'position_features must be like ["x", "y"], got {names!r}')
        object.__setattr__(self, "position_features", tuple(map(plain_name, names)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Settings that were stored without an encoder belong to a transformer.
        vars(self).update({"encoder": "attention"} | state)

    @classmethod
    def for_env(cls, name: str, /, **changes: Any) -> "Config":
        """The settings shipped for the game ``name``, or the defaults, with ``changes`` applied."""
        return changed(cls(**shipped_settings(name)), changes)


def changed(config: Config, changes: dict[str, Any]) -> Config:
    known = [field.name for field in fields(config)]
    for name in changes:
        if name not in known:
            raise InvalidArgument(f'there is no setting "{name}"; {suggest(name, known)}')
    return replace(config, **changes)


def require_same_network(run: Config, given: Config) -> None:
    for name in NETWORK_SETTINGS:
        if (old := getattr(run, name)) != (new := getattr(given, name)):
            raise InvalidArgument(f"the run has {name}={old!r}, which cannot become {new!r}")


def with_network_of(run: Config, given: Config, unless_changed_from: list[Config]) -> Config:
    """`given`, in which each setting of the network that has a usual value follows the run."""
    kept = {
        name: getattr(run, name)
        for name in NETWORK_SETTINGS
        if any(getattr(given, name) == getattr(usual, name) for usual in unless_changed_from)
    }
    return replace(given, **kept)


def resumed(run: Config, given: Config) -> Config:
    """The settings with which a run goes on."""
    if (run.encoder, given.encoder) == ("attention", "views"):
        # A program that names no encoder must still resume the transformer that it once began. So
        # the network's settings that it left as they are shipped follow the run. Such a program
        # knows no `hidden` either, which therefore tells whether it began with `Config.for_env`.
        shipped = [Config(**settings) for settings in [{}, *SHIPPED.values()]]
        shipped = [each for each in shipped if each.hidden == given.hidden]
        given = replace(with_network_of(run, given, shipped), memory=given.memory)
    require_same_network(run, given)
    return given
