"""One policy and value function for any spaces."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from entity_gym._util import at_least
from entity_gym.adapters.torch import ragged_actions
from entity_gym.env import ActionSpace, ObsSpace, SelectEntityActionSpace, VecActions, VecObs
from entity_gym.env._internal import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    derive_seed,
    entity_types,
    plain_action_space,
    plain_obs_space,
)
from entity_gym.errors import InvalidArgument
from entity_gym.learn._attention import Encoder
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames, to_device
from entity_gym.learn._heads import (
    CategoricalHead,
    ContinuousHead,
    Selection,
    choice,
    choice_of_actee,
    draw,
)
from entity_gym.learn._layers import Linear, Normalizer
from entity_gym.learn._maps import map_weights
from entity_gym.learn._memory import Memory, Recurrence
from entity_gym.learn._reading import RaggedReader
from entity_gym.learn._views import ViewEncoder

# With Adam's state, this many fit a checkpoint.
_MOST_WEIGHTS = 500_000_000


class Outputs(NamedTuple):
    distributions: dict[str, Distribution]
    values: Tensor
    #: The memory of each slot after its last frame.
    state: Tensor


class Policy(nn.Module):
    """An encoder of each slot's entities, with a head for each action and one for the value.

    Hidden entities are removed before anything is computed for the actions. A hidden actor or
    actee is represented by its slot's summary of the visible entities and the maps.

    :param config: Gives the kind and the size of the network, and the seed of its weights.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        config: Config | None = None,
    ) -> None:
        super().__init__()
        obs_space, action_space = plain_obs_space(obs_space), plain_action_space(action_space)
        self.obs_space, self.action_space = obs_space, action_space
        self.config = config = config or Config()
        self._reader = RaggedReader(obs_space, action_space)
        if (weights := least_weights(obs_space, action_space, config)) > _MOST_WEIGHTS:
            raise InvalidArgument(
                f"with {sizes_of(config)}, the network has at least {weights:,} weights; the "
                f"limit is {_MOST_WEIGHTS:,}"
            )
        generator = torch.Generator().manual_seed(derive_seed(config.seed, "weights"))
        encoder = ViewEncoder if config.encoder == "views" else Encoder
        self._encoder: ViewEncoder | Encoder = encoder(obs_space, config, generator)
        self._heads = nn.ModuleList(self._head(each, generator) for each in action_space.values())
        width = self._encoder.outputs
        self._value = Linear(width, 1, generator)
        nn.init.zeros_(self._value.weight)
        nn.init.zeros_(self._value.bias)
        # The value head works in units of the returns' spread, so any scale of reward will do.
        self._returns = Normalizer(1)
        self._recurrence = Recurrence(width, config.memory, generator) if config.memory else None

    def forward(
        self, batch: VecObs, with_value: bool = True, memory: Memory | None = None
    ) -> tuple[dict[str, Distribution], Tensor]:
        """A distribution for each action that has actors, and the value of each slot.

        A distribution has a row for each actor of the batch. Without ``with_value``, the values
        are NaN.

        :param memory: Needed with the setting ``memory``. The call adds the batch to it.
        """
        state = self._state_of(memory, len(batch))
        if not len(batch):
            return {}, self._returns.mean.new_empty(0)
        outputs = self._run(self._frames(batch, with_value), state, with_value=with_value)
        if memory is not None:
            memory.state = outputs.state.detach()
        return outputs.distributions, outputs.values

    def value(self, batch: VecObs, memory: Memory | None = None) -> Tensor:
        """The expected discounted return of each slot. The value function sees hidden entities.

        :param memory: As it was before the batch. It does not change.
        """
        state = self._state_of(memory, len(batch))
        if not len(batch):
            return self._returns.mean.new_empty(0)
        return self._run(self._frames(batch, True), state, with_actions=False).values

    def act(
        self, batch: VecObs, rng: np.random.Generator | None = None, memory: Memory | None = None
    ) -> VecActions:
        """Actions for ``VecEnv.act``: sampled with ``rng``, or the likeliest if it is ``None``."""
        with torch.no_grad():
            distributions, _ = self(batch, with_value=False, memory=memory)
            return ragged_actions(batch, {n: draw(d, rng) for n, d in distributions.items()})

    def new_memory(self, slots: int) -> Memory:
        """A memory for slots whose episodes are about to start. Any policy accepts its own."""
        return Memory(self._returns.mean.new_zeros(at_least(0, "slots", slots), self.config.memory))

    def update_normalization(self, batch: VecObs) -> None:
        """Add what is visible in a batch to the statistics that scale the features."""
        if len(batch):
            self._encoder.update_normalization(self._frames(batch, False))

    def _run(
        self,
        frames: Frames,
        state: Tensor,
        starting: Tensor | None = None,
        with_actions: bool = True,
        with_value: bool = True,
    ) -> Outputs:
        """With memory, the frames are steps x slots, and `state` has a row for each slot.

        :param starting: Flags the frames before which the memory is cleared.
        """
        viewers, summaries, context = self._encoder(frames)
        if self._recurrence is not None:
            states = self._recurrence(summaries, state, starting)
            viewers = self._recurrence.recall(viewers, states.index_select(0, frames.viewers.slots))
            state = states[-len(state) :]

        distributions = {}
        for name, head in zip(self.action_space, self._heads, strict=True):
            if with_actions and frames.actors[name]:
                distributions[name] = _distribution(name, head, frames, viewers, context)

        if not with_value:
            return Outputs(distributions, state.new_full((len(frames),), torch.nan), state)
        summaries = self._encoder.with_hidden(frames, summaries)
        if self._recurrence is not None:
            summaries = self._recurrence.recall(summaries, states)
        scaled = self._value(summaries).squeeze(1)
        return Outputs(distributions, self._returns.mean + self._returns.deviation * scaled, state)

    def _work(self, frames: Frames) -> Tensor:
        """About how many rows each frame takes in the widest layers."""
        work = self._encoder.work(frames).long()
        for name, actees in frames.actees.items():
            # Each actor's logits are padded to the most actees, though with narrow rows.
            work += frames.actors[name].lengths * (actees.lengths + actees.longest // 8)
        return work

    def _frames(self, batch: VecObs, with_hidden: bool) -> Frames:
        arrays = self._reader.read(batch, with_hidden)
        frames: Frames = to_device(arrays, self._returns.mean.device)
        return frames

    def _state_of(self, memory: Memory | None, slots: int) -> Tensor:
        size = self.config.memory
        if memory is None and size:
            raise InvalidArgument(
                f"the policy has memory={size}; make one with policy.new_memory(len(batch)), pass "
                "it as memory= in every step, and clear it when episodes end"
            )
        state = (memory or self.new_memory(slots)).state
        if state.shape != (slots, size):
            raise InvalidArgument(
                f"the memory has {len(state)} slots of size {state.shape[1]}; the batch has "
                f"{slots} slots, and the policy has memory={size}"
            )
        return state

    def _head(self, space: ActionSpace, generator: torch.Generator) -> nn.Module:
        if isinstance(space, CATEGORICAL_SPACES):
            return CategoricalHead(self._encoder.outputs, len(space), generator)
        if isinstance(space, CONTINUOUS_SPACES):
            return ContinuousHead(self._encoder.outputs, space.low, space.high, generator)
        return self._encoder.select_head(generator)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_reader" not in state:  # An earlier release, whose parts have only their weights right.
            rebuilt = Policy(self.obs_space, self.action_space, self.config)
            rebuilt.to(self._returns.mean).train(self.training)
            weights = self.state_dict(keep_vars=True)
            for name, parameter in rebuilt.named_parameters():
                parameter.requires_grad_(weights[name].requires_grad)
            rebuilt.load_state_dict(weights, assign=True)
            self._modules.update(rebuilt._modules)
            self._reader, self._recurrence = rebuilt._reader, None
            del self._tokenize


def _distribution(
    name: str, head: nn.Module, frames: Frames, viewers: Tensor, context: Any
) -> Distribution:
    actors = frames.actors[name]
    rows = frames.viewers.starts.index_select(0, actors.slots) + actors.values
    inputs = viewers.index_select(0, rows)
    if (actees := frames.actees.get(name)) is not None:
        pairs, types = actees.numbers(actors.slots), actees.values[:, 0]
        scores = head(inputs, Selection(context, rows, pairs, types, frames.numbers_of(actees)))
        return choice_of_actee(scores, frames.allowed[name].values, pairs)
    if name in frames.allowed:
        return choice(head(inputs), frames.allowed[name].values)
    distribution: Distribution = head(inputs)
    return distribution


def sizes_of(config: Config) -> str:
    names = ["width", "layers"] + ["hidden"] * (config.encoder == "views")
    names += ["memory"] * bool(config.memory)
    return ", ".join(f"{name}={getattr(config, name)}" for name in names)


def least_weights(
    obs_space: ObsSpace, action_space: Mapping[str, ActionSpace], config: Config
) -> int:
    """The weights in the large matrices of a policy, counted without building it."""
    types = entity_types(obs_space).values()
    features = len(obs_space.global_features) + sum(len(each.features) for each in types)
    if config.encoder == "views":
        width = config.hidden
        body = config.layers * width**2 + 2 * len(types) * config.width * width
        body += max(features - 2, 0) * min(config.width, width)
    else:
        width = config.width
        body = config.layers * (2 * config.heads + 8) * width**2 + features * width
    outputs = [
        config.width if isinstance(space, SelectEntityActionSpace) else len(space)
        for space in action_space.values()
    ]
    maps = sum(map_weights(grid, width) for grid in obs_space.grids.values())
    return body + width * sum(outputs) + maps + 3 * config.memory * (config.memory + width)
