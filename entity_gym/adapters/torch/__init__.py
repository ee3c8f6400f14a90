"""Batches and traces as PyTorch tensors. Needs the extra ``torch``."""

from entity_gym._util import needs_extra

with needs_extra("torch", __name__):
    from entity_gym.adapters.torch._tensors import (
        Packed,
        PackedTensors,
        PaddedTensors,
        packed_tensors,
        padded_tensors,
        ragged_actions,
    )
    from entity_gym.adapters.torch._trace_dataset import SampleTensors, TraceDataset

__all__ = [
    "Packed",
    "PackedTensors",
    "PaddedTensors",
    "SampleTensors",
    "TraceDataset",
    "packed_tensors",
    "padded_tensors",
    "ragged_actions",
]
