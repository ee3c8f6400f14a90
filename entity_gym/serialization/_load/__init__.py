"""Read a trace as samples, episodes or minibatches."""

from entity_gym.serialization._load.chunks import Chunks, StoredSamples, file_status
from entity_gym.serialization._load.episodes import Episode, all_episodes, stream_episodes
from entity_gym.serialization._load.frames import count_frames, join_frames, take_frames
from entity_gym.serialization._load.ledger import Ledger, episode_filter, follow_episodes
from entity_gym.serialization._load.merged import MergedSamples, split_episodes
from entity_gym.serialization._load.minibatching import FrameChoice, minibatches
from entity_gym.serialization._load.progress_bars import progress
from entity_gym.serialization._load.reader import CutHeader, Reader, open_reader
from entity_gym.serialization._load.shown_episode import episodes_to_show
from entity_gym.serialization._load.source import FileSource, MemorySource, Source
