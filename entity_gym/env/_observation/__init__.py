"""One observation: the class, its entity ids, its checks, and filters."""

from entity_gym.env._observation.checks import (
    ObservationChecker,
    check_spaces,
    float_packer,
    mask_class,
    one_per_player,
    single_row,
    single_value,
)
from entity_gym.env._observation.completion import completed
from entity_gym.env._observation.filter import Filter, ObsFilter, as_self_filtered, filter_of
from entity_gym.env._observation.grids import (
    GRID_DTYPES,
    as_cells,
    check_cells,
    checked_grid,
    require_declared_grids,
)
from entity_gym.env._observation.indexing import EntityRef, ids_in, select
from entity_gym.env._observation.observation import (
    TWO_EMPTY_TUPLES,
    Observation,
    _TwoEmptyTuples,
    for_each_player,
    given_ids,
    replaced,
)
