"""Make an exception of what a kernel wrote down in include/entity_gym/gpu/failure.h."""

import re
import struct
from collections.abc import Iterator
from ctypes import Structure, c_int64, c_ubyte

from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.native._internal import BAD_ACTIONS, ERRORS

_BAD_RESET = max(ERRORS) + 1
# A kernel that only checks its input reports these, so no game has changed.
_REFUSALS: dict[int, type[Exception]] = {BAD_ACTIONS: InvalidAction, _BAD_RESET: InvalidArgument}
_CONVERSION = re.compile(r"%([-+ #.*\d]*)([hlzjtL]*)(.)", re.DOTALL)
_BITS = {"hh": 8, "h": 16, "": 32}


class Failure(Structure):
    _fields_ = (
        ("status", c_int64),
        ("game", c_int64),
        ("player", c_int64),
        ("count", c_int64),
        ("arguments", c_int64 * 32),
        ("format", c_ubyte * 512),
        ("texts", c_ubyte * 512),
    )

    @property
    def left_games_intact(self) -> bool:
        return self.status in _REFUSALS

    def exception(self, name: str, first_id: int, players: int) -> Exception:
        """It starts as the C backend's does. With several players, an env is not a game."""
        game = first_id + self.game
        if self.player >= 0 or players == 1:
            who = f"env {game * players + max(self.player, 0)}"
        else:
            who = f"game {game}"
        arguments = iter(self.arguments[: self.count])
        text = _CONVERSION.sub(lambda found: self._convert(found, arguments), _text(self.format, 0))
        return (ERRORS | _REFUSALS)[self.status](f"{who}: {text} (in game {game} of {name})")

    def _convert(self, conversion: re.Match[str], arguments: Iterator[int]) -> str:
        """One conversion of printf. It stays as it is if its arguments found no room."""
        options, length, kind = conversion.groups()
        if kind == "%":
            return kind
        *stars, value = [next(arguments, None) for _ in range(options.count("*") + 1)]
        if value is None or kind not in "diuoxXcspaAeEfFgG":
            return conversion[0]
        shown: object = value
        if kind == "s":
            shown = _text(self.texts, value)
        elif kind in "aAeEfFgG":
            [shown] = struct.unpack("d", struct.pack("q", value))
        elif kind == "c":
            shown = value % 256
        elif kind not in "di":
            shown = value % 2 ** (64 if kind == "p" else _BITS.get(length, 64))
        python_kind = {"p": "#x", "a": "g", "A": "G"}.get(kind, kind)
        return f"%{options}{python_kind}" % (*stars, shown)


def _text(memory: bytes, start: int) -> str:
    return bytes(memory)[start:].partition(b"\0")[0].decode(errors="replace")
