"""The two halves of a batch, which a game gives at different times."""

from dataclasses import dataclass, field

from entity_gym.env._vec_obs.batch import VecObs
from entity_gym.env._vec_obs.masks import VecActionMask
from entity_gym.env._vec_obs.metric import Metric
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._internal import Array, Bools, Floats, Ints


@dataclass(slots=True)
class Observed:
    """What some slots show. After an automatic reset, that is the next episode."""

    features: dict[str, RaggedBufferF32]
    visible: dict[str, RaggedBufferBool]
    action_masks: dict[str, VecActionMask]
    grids: dict[str, Array] = field(default_factory=dict)


@dataclass(slots=True)
class Outcome:
    """What the last step gave some slots."""

    reward: Floats
    done: Bools
    metrics: dict[str, Metric]
    truncated: Bools

    def take(self, rows: Ints, metrics: dict[str, Metric]) -> "Outcome":
        return Outcome(self.reward[rows], self.done[rows], metrics, self.truncated[rows])


def observed_of(batch: VecObs) -> Observed:
    return Observed(batch.features, batch.visible, batch.action_masks, batch.grids)


def assemble(
    observed: Observed, outcome: Outcome, env_ids: Ints | None, final: VecObs | None = None
) -> VecObs:
    return VecObs(
        observed.features,
        observed.visible,
        observed.action_masks,
        outcome.reward,
        outcome.done,
        outcome.metrics,
        outcome.truncated,
        final,
        env_ids,
        observed.grids,
    )
