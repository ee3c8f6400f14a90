"""What the bytes of a trace mean, in each version."""

from entity_gym.serialization._format import version1, version2
from entity_gym.serialization._format.checks import (
    RESULT_KEYS,
    check_buffer,
    check_grid,
    check_outline,
    check_sample,
    wrong_lengths,
)
from entity_gym.serialization._format.header import (
    Header,
    action_space_as_map,
    action_space_from_map,
    decode_header,
    encode_header,
    header_as_map,
    layout_key,
    obs_space_from_map,
    plain_value,
)
from entity_gym.serialization._format.keys import (
    CHOICES,
    HAS_LOGITS,
    RESULT,
    RESULT_FINAL,
    VALUES,
    is_grid,
    is_metric,
    lengths_key,
)
from entity_gym.serialization._format.limits import (
    MAX_DESCRIPTION_BYTES,
    MAX_RECORD_BYTES,
    member,
    require_within,
)
from entity_gym.serialization._format.maps import KnownMaps, MapsRecord, decode_maps, with_maps
from entity_gym.serialization._format.sample import (
    Sample,
    StepResult,
    checked_sample,
    flatten_sample,
    snapshot_batch,
    snapshot_choices,
    unflatten_sample,
)
from entity_gym.serialization._format.version1 import (
    cannot_hold,
    decode_array,
    encode_array,
    tagged,
)
from entity_gym.serialization._format.version2 import checked_size
