"""Record what agents and people do, and load it to train on."""

from entity_gym.serialization.sample_loader import Episode, MergedSamples, Trace
from entity_gym.serialization.sample_recorder import (
    Sample,
    SampleRecorder,
    SampleRecordingVecEnv,
    StepResult,
)

__all__ = [
    "Episode",
    "MergedSamples",
    "Sample",
    "SampleRecorder",
    "SampleRecordingVecEnv",
    "StepResult",
    "Trace",
]
