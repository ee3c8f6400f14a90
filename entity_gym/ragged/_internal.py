"""What the rest of Entity Gym may use of `ragged`, beside its public names."""

from entity_gym.ragged._arrays import (
    FEW_VALUES,
    Array,
    Bools,
    Floats,
    Ints,
    has_nan,
    position_of_rows,
    ranges,
    sequence_of_rows,
    starts_of,
    sum_by_sequence,
)
from entity_gym.ragged._backend import (
    WRAP_BY_DTYPE,
    AnyBuffer,
    empty_like,
    lengths_of,
    values_of,
    wrap,
    wrap_bool,
    wrap_f32,
    wrap_i64,
)
