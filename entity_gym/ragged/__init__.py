"""Ragged buffers: ``sequences x variable rows x fixed width``.

These names are the classes of the ``ragged-buffer`` package where it is installed, and NumPy
classes with the same behaviour elsewhere. ``ENTITY_GYM_RAGGED=numpy`` or ``native`` forces one.
"""

from entity_gym.ragged._backend import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64, cat

__all__ = ["RaggedBufferBool", "RaggedBufferF32", "RaggedBufferI64", "cat"]
