"""Trace a policy, and translate the trace to ONNX."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import pi
from typing import Any

import torch
from onnxscript import DOUBLE, opset18
from onnxscript.ir import passes

from entity_gym.learn._export_graph import Decision
from entity_gym.learn._policy import Policy

_OPSET = 18
# Torch writes the limits of the axes into checks. Without a limit, their sums overflow an int64.
_LONGEST_AXIS = 1 << 28
# The examples' values play no part. Torch would take an axis of 0 or 1 to be fixed.
_EXAMPLE_LENGTH = 2
op: Any = opset18


def as_onnx(policy: Policy, metadata: dict[str, str]) -> bytes:
    decision = Decision(policy).eval()
    examples, names = [], []
    for dtype, axes in decision.inputs.values():
        shape = [_EXAMPLE_LENGTH if isinstance(axis, str) else axis for axis in axes]
        examples.append(torch.zeros(shape, dtype=dtype))
        names.append({n: axis for n, axis in enumerate(axes) if isinstance(axis, str)})
    # With these, tracing fails if the network's code branches on a length or fixes it.
    variables = [
        {n: torch.export.Dim(name, max=_LONGEST_AXIS) for n, name in each.items()} for each in names
    ]
    with torch.no_grad(), _quietly():
        traced = torch.export.export(decision, tuple(examples), dynamic_shapes=(tuple(variables),))
        program = torch.onnx.export(
            traced,
            input_names=list(decision.inputs),
            output_names=traced.call_spec.out_spec.context,
            dynamic_shapes=names,
            opset_version=_OPSET,
            custom_translation_table={
                torch.ops.aten.hypot.default: _hypot,
                torch.ops.aten.atan2.default: _atan2,
                torch.ops.aten.index_select.default: _index_select,
                torch.ops.aten.nan_to_num.default: _nan_to_num,
            },
            verbose=False,
        )
    assert program is not None
    # The nodes carry stack traces, and with them the paths of this machine.
    passes.common.ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props.update(metadata)
    data: bytes = program.model_proto.SerializeToString()
    return data


def _hypot(x: Any, y: Any) -> Any:
    """ONNX has none. The squares may be beyond a float32."""
    wide_x, wide_y = op.Cast(x, to=DOUBLE.dtype), op.Cast(y, to=DOUBLE.dtype)
    return op.CastLike(op.Sqrt(wide_x * wide_x + wide_y * wide_y), x)


def _atan2(y: Any, x: Any) -> Any:
    """The usual translation gives -pi where torch gives pi, and their sines differ in sign."""
    angle = op.Atan(y / x)
    angle = op.Where(x < 0.0, op.Where(y < 0.0, angle - pi, angle + pi), angle)
    return op.Where(op.IsNaN(angle), 0.0, angle)


# Each node costs about a microsecond, and the usual translations of these two have needless ones.


def _index_select(values: Any, dim: int, index: Any) -> Any:
    return op.Gather(values, index, axis=dim)


def _nan_to_num(values: Any) -> Any:
    limits = torch.finfo(torch.float32)
    return op.Clip(op.Where(op.IsNaN(values), 0.0, values), limits.min, limits.max)


@contextmanager
def _quietly() -> Iterator[None]:
    """The libraries warn of their own code and of a missing torchvision, which no user can mend."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("torch.onnx", "onnx_ir")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "# The axis name")  # Two inputs may share an axis.
        yield
