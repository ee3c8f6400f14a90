"""Many environments behind one interface, and the batches that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym.env._convert import Batcher
from entity_gym.env._observation import Observation
from entity_gym.env._spaces import ActionSpace, ObsSpace, has_global_entity
from entity_gym.env._vec_obs import (
    Metric,
    VecActionMask,
    VecActions,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env.common import ActionName
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged import RaggedBufferF32, RaggedBufferI64
from entity_gym.ragged._internal import empty_like

__all__ = [
    "Metric",
    "VecActionMask",
    "VecActions",
    "VecCategoricalActionMask",
    "VecContinuousActionMask",
    "VecEnv",
    "VecObs",
    "VecSelectEntityActionMask",
    "batch_obs",
    "empty_ragged_f32",
    "empty_ragged_i64",
]

_Self = TypeVar("_Self", bound="VecEnv")


class VecEnv(ABC):
    """Environments that step together. ``with`` closes it.

    Subclasses need not call ``super().__init__``.
    """

    #: Whether a slot whose episode ends starts the next one in the same step.
    autoreset: bool = True
    #: The adjacent slots that each game takes.
    num_players: int = 1
    _sent_actions: VecActions | None = None

    @abstractmethod
    def obs_space(self) -> ObsSpace:
        """The environments' observation space."""

    @abstractmethod
    def action_space(self) -> dict[ActionName, ActionSpace]:
        """The environments' actions, by name."""

    @abstractmethod
    def reset(self, obs_config: ObsSpace | None = None) -> VecObs:
        """Start a new episode in every slot.

        :param obs_config: A filter: the types and features to keep, in the order wanted.
        """

    @abstractmethod
    def act(self, actions: VecActions, obs_filter: ObsSpace | None = None) -> VecObs:
        """Step every environment.

        :param actions: An action with no actors anywhere may be left out. A select-entity value
            indexes its environment's actee list.
        :param obs_filter: A new filter; by default the one in force stays.
        """

    @abstractmethod
    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        """An image of each environment: slots x height x width x RGB."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of slots."""

    def close(self) -> None:  # noqa: B027
        """Close the environments."""

    def has_global_entity(self) -> bool:
        """Whether batches end with the type ``"__global__"``."""
        return has_global_entity(self.obs_space(), self.action_space())

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        """The first half of :meth:`act`.

        :param env_ids: The ``env_ids`` of the batch that the actions answer; by default, all.
        """
        if self._sent_actions is not None:
            raise InvalidState("send was called twice; call recv in between")
        require_all_slots(self, env_ids)
        self._sent_actions = {name: buffer.clone() for name, buffer in actions.items()}

    def recv(self) -> VecObs:
        """The second half of :meth:`act`: the batch that follows the actions sent."""
        actions, self._sent_actions = self._sent_actions, None
        if actions is None:
            raise InvalidState("recv was called with nothing sent; call send first")
        return self.act(actions, self._entity_gym_filter())

    def reset_where(self, indices_or_mask: ArrayLike) -> VecObs:
        """Start a new episode in some slots, and return the whole batch with rewards of 0."""
        raise NotImplementedError(f"{type(self).__name__} has no reset_where")

    def resize(self, num_envs: int) -> VecObs:
        """Add or close environments at the end, and return the whole batch with rewards of 0."""
        raise NotImplementedError(f"{type(self).__name__} has no resize")

    def reseed(self, seed: int) -> None:
        """Seed each environment anew at its next :meth:`reset` or :meth:`reset_where`."""
        raise NotImplementedError(f"{type(self).__name__} has no reseed")

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _entity_gym_filter(self) -> ObsSpace:
        """The filter in force, which a vectorizer written for 0.1.10 needs in every call."""
        return self.obs_space()


def require_all_slots(vec: VecEnv, env_ids: ArrayLike | None) -> None:
    if env_ids is not None and not np.array_equal(env_ids, np.arange(len(vec))):
        raise InvalidArgument(
            f"{type(vec).__name__} steps all its environments together: env_ids must be "
            f"0 to {len(vec) - 1} in order, got {env_ids}"
        )


def batch_obs(
    obs: Sequence[Observation], obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> VecObs:
    """Batch a list of observations, which may be empty."""
    return Batcher(obs_space, action_space).batch(list(obs))


def empty_ragged_f32(feats: int, sequences: int) -> RaggedBufferF32:
    """A float32 buffer of width ``feats`` whose sequences have no rows."""
    return empty_like(RaggedBufferF32(feats), sequences)


def empty_ragged_i64(feats: int, sequences: int) -> RaggedBufferI64:
    """An int64 buffer of width ``feats`` whose sequences have no rows."""
    return empty_like(RaggedBufferI64(feats), sequences)
