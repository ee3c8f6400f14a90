"""What the rest of Entity Gym may use of `serialization`, beside its public names."""

from entity_gym.serialization._format import (
    Header,
    action_space_as_map,
    action_space_from_map,
    flatten_sample,
    header_as_map,
    obs_space_from_map,
    plain_value,
    unflatten_sample,
)
from entity_gym.serialization._load import (
    Chunks,
    FileSource,
    FrameChoice,
    Ledger,
    Reader,
    StoredSamples,
    count_frames,
    episode_filter,
    episodes_to_show,
    file_status,
    follow_episodes,
    join_frames,
    minibatches,
    open_reader,
    progress,
    take_frames,
)
