"""What the rest of Entity Gym may use of `env`, beside its public names."""

from entity_gym.env._convert import (
    encode_actions,
    encode_probabilities,
    float_array,
    observations_of,
    whole_answer,
)
from entity_gym.env._hints import categories_that_only_warn, category_fault, heading_of, position_of
from entity_gym.env._implied_ids import are_given
from entity_gym.env._observation import (
    GRID_DTYPES,
    EntityRef,
    Filter,
    ObsFilter,
    check_cells,
    check_spaces,
    completed,
    for_each_player,
    given_ids,
    replaced,
    select,
    single_row,
    single_value,
)
from entity_gym.env._overriding import is_ours
from entity_gym.env._seeding import (
    build_seeded,
    checked_seed,
    derive_seed,
    seed_global_generators,
    shortened,
)
from entity_gym.env._spaces import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    ENTITY_HINTS,
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    entity_types,
    has_global_entity,
    layout_of,
    plain_action_space,
    plain_obs_space,
)
from entity_gym.env._vec_obs import (
    BY_NAME,
    FIELDS,
    FLAGS_FOR,
    MASK_FIELDS,
    MASK_KINDS,
    PER_SLOT,
    PER_SLOT_BY_NAME,
    EpisodeTracker,
    Flat,
    Numbering,
    Progress,
    Request,
    VisibleFlags,
    all_true,
    chosen_slots,
    final_rows,
    first_indices,
    flatten_batch,
    flatten_buffers,
    join_batches,
    key_of,
    merge_metrics,
    merged_order,
    metric_of,
    random_actions,
    requests_of,
    resized,
    slot_ids,
    unflatten_batch,
    unflatten_buffers,
    visible_flags,
    whole_games,
)
from entity_gym.env._vectorizer import (
    CLOSED,
    INTERRUPTED,
    Backend,
    CallOrder,
    Vectorizer,
    private_spaces,
)
from entity_gym.env._workers import ShardedVectorizer, ShardFactory, ShardHost
from entity_gym.env.batch_env._internal import ObservationReader
from entity_gym.env.wrappers import filters_itself, innermost, name_of, players_of, reseed_env
