"""The argument of every kernel: the structures of include/entity_gym/gpu/launch.h."""

from ctypes import Structure, c_int64, c_void_p

_MAX_ACTIONS = 32


class Answer(Structure):
    _fields_ = (
        ("values", c_void_p),
        ("slot_stride", c_int64),
        ("row_stride", c_int64),
        ("dimension_stride", c_int64),
    )


class Launch(Structure):
    """A kernel reads only as many answers as its game has actions."""

    _fields_ = (
        ("first", c_int64),
        ("end", c_int64),
        ("raised", c_void_p),
        ("failure", c_void_p),
        ("rewards", c_void_p),
        ("first_id", c_int64),
        ("autoreset", c_int64),
        ("strict", c_int64),
        ("shared", c_void_p),
        ("seed", c_void_p),
        ("game_pitch", c_int64),
        ("states", c_void_p),
        ("random", c_void_p),
        ("agent_random", c_void_p),
        ("awaits_seed", c_void_p),
        ("out", c_void_p),
        ("slot_pitch", c_int64),
        ("batch", c_void_p),
        ("chosen", c_void_p),
        ("tallies", c_void_p),
        ("metrics", c_void_p),
        ("bytes", c_void_p),
        ("room", c_int64),
        ("needed", c_void_p),
        ("answers", Answer * (_MAX_ACTIONS + 1)),
    )
