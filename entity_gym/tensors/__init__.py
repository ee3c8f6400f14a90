"""A whole batch as tensors of fixed shapes. Needs the extra ``torch``."""

from entity_gym._util import needs_extra

with needs_extra("torch", __name__):
    from entity_gym.tensors._batch import DenseBatch
    from entity_gym.tensors._layout import DenseLayout

__all__ = ["DenseBatch", "DenseLayout"]
