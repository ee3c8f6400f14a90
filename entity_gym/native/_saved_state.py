"""The envelope of a saved game. C code trusts its state, so other bytes must never reach it."""

import struct
from collections.abc import Mapping
from zlib import crc32

from entity_gym.errors import InvalidArgument
from entity_gym.native._arguments import game_index

_MAGIC, _VERSION = b"EGST", 1
# The magic, the version, the digest of the game's description, and the contents' size and CRC.
_HEAD = struct.Struct("<4sI16sQI")


def seal(contents: bytes, digest: bytes) -> bytes:
    return _HEAD.pack(_MAGIC, _VERSION, digest, len(contents), crc32(contents)) + contents


def unseal_each(states: Mapping[int, bytes], games: int, digest: bytes) -> dict[int, bytes]:
    """The argument of `set_state`, checked whole before any game changes."""
    if not isinstance(states, Mapping):
        raise InvalidArgument(f"states must map games to bytes, got {type(states).__name__}")
    return {game_index(games, game): unseal(state, digest) for game, state in states.items()}


def unseal(state: bytes, digest: bytes) -> bytes:
    if not isinstance(state, bytes | bytearray | memoryview):
        raise InvalidArgument(f"a state must be bytes from get_state, got {type(state).__name__}")
    state = bytes(state)
    if len(state) < _HEAD.size or not state.startswith(_MAGIC):
        raise InvalidArgument(f"these {len(state)} bytes are not a state from get_state")
    _, version, origin, size, checksum = _HEAD.unpack_from(state)
    if version != _VERSION:
        raise InvalidArgument(f"the state has version {version}; this release reads {_VERSION}")
    if origin != digest:
        raise InvalidArgument("the state is from another game, or another configuration of it")
    contents = state[_HEAD.size :]
    if len(contents) != size:
        raise InvalidArgument(f"the state has {len(state)} bytes; expected {_HEAD.size + size}")
    if crc32(contents) != checksum:
        raise InvalidArgument("the state is damaged: its checksum does not match")
    return contents
