"""Write samples to a trace."""

from entity_gym.serialization._record.recorder import SampleRecorder
from entity_gym.serialization._record.recording_env import SampleRecordingVecEnv
