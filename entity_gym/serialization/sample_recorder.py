"""Write traces."""

from entity_gym.serialization._format import Sample, StepResult
from entity_gym.serialization._record import SampleRecorder, SampleRecordingVecEnv

__all__ = ["Sample", "SampleRecorder", "SampleRecordingVecEnv", "StepResult"]
