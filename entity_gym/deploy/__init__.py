"""Run an exported policy without torch. Needs the extra ``onnx``."""

from entity_gym._util import needs_extra

with needs_extra("onnx", __name__):
    from entity_gym.deploy._agent import OnnxAgent

__all__ = ["OnnxAgent"]
