"""Which buffer of a library's output holds what. `abi.h` fixes the order."""

from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env import SelectEntityActionSpace
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.native._description import Description


class OutcomeBuffers(NamedTuple):
    reward: int
    done: int
    truncated: int
    env_ids: int


class TypeBuffers(NamedTuple):
    features: int
    lengths: int
    visible: int


class ActionBuffers(NamedTuple):
    actors: int
    actor_lengths: int
    mask: int
    actees: int
    actee_lengths: int


class Positions:
    """The numbers of the buffers of one batch, from `first` on. Those of its `final` follow."""

    def __init__(self, game: Description, first: int = 0) -> None:
        obs_space, action_space, numbers = game.obs_space, game.action_space, count(first)

        def take(group: Any) -> Any:
            return group(*islice(numbers, len(group._fields)))

        widths = {GLOBAL_ENTITY: len(obs_space.global_features)}
        widths |= {name: len(entity.features) for name, entity in obs_space.entities.items()}
        self.outcome: OutcomeBuffers = take(OutcomeBuffers)
        self.types: dict[str, TypeBuffers] = {name: take(TypeBuffers) for name in widths}
        self.actions: dict[str, ActionBuffers] = {n: take(ActionBuffers) for n in action_space}
        self.grids: dict[str, int] = {name: next(numbers) for name in obs_space.grids}
        self.end = next(numbers)

        lengths, indices, flags = (np.int64, ()), (np.int64, (1,)), (np.bool_, (1,))
        #: For each buffer in order, its dtype and the shape of a row.
        self.row_forms: list[Any] = [(np.float32, ()), (np.bool_, ()), (np.bool_, ()), lengths]
        for width in widths.values():
            self.row_forms += [(np.float32, (width,)), lengths, flags]
        for space in action_space.values():
            choices = 1 if isinstance(space, SelectEntityActionSpace) else len(space)
            self.row_forms += [indices, lengths, (np.bool_, (choices,)), indices, lengths]
        self.row_forms += [(game.grid_dtypes[n], grid.shape) for n, grid in obs_space.grids.items()]
