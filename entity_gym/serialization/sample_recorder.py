"""Write traces."""

from entity_gym.serialization._recorder import SampleRecorder
from entity_gym.serialization._recording_env import SampleRecordingVecEnv
from entity_gym.serialization._sample import Sample, StepResult

__all__ = ["Sample", "SampleRecorder", "SampleRecordingVecEnv", "StepResult"]
