"""A batch of observations: its fields, its flat form, and checks of the actions that answer it."""

from entity_gym.env._vec_obs.action_checks import (
    ActionChecker,
    Request,
    VecActions,
    requests_of,
    row_edges,
)
from entity_gym.env._vec_obs.batch import (
    VecObs,
    VisibleFlags,
    final_rows,
    merged_order,
    visible_flags,
)
from entity_gym.env._vec_obs.episodes import EpisodeTracker, Progress
from entity_gym.env._vec_obs.fields import (
    BY_NAME,
    FIELDS,
    FLAGS_FOR,
    MASK_FIELDS,
    MASK_KINDS,
    PER_SLOT,
    PER_SLOT_BY_NAME,
)
from entity_gym.env._vec_obs.flat import (
    Flat,
    flatten_batch,
    flatten_buffers,
    flatten_fields,
    join_batches,
    join_fields,
    key_of,
    unflatten_batch,
    unflatten_buffers,
)
from entity_gym.env._vec_obs.masks import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
    all_true,
)
from entity_gym.env._vec_obs.metric import Metric, merge_metrics, metric_of, metric_of_array
from entity_gym.env._vec_obs.numbering import Numbering, first_indices
from entity_gym.env._vec_obs.parts import Observed, Outcome, assemble, observed_of
from entity_gym.env._vec_obs.random_play import random_actions
from entity_gym.env._vec_obs.slots import chosen_slots, resized, slot_ids, whole_games
