"""A random stream for each of many games, drawn from in one call.

Draw `n` of a game is SplitMix64's output function of `(start + n * GAMMA) ^ key`, where `start` and
`key` come from the seed and the game's id. The key keeps two games whose counters meet from
sharing a run of numbers.
"""

import operator
from math import prod, tau
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._util import at_least
from entity_gym.env._seeding import derive_seed
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._internal import Ints, position_of_rows

_Words = NDArray[np.uint64]
_Doubles = NDArray[np.float64]
_Shape = int | tuple[int, ...]

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = (
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
)
_LAST_SHIFT, _SPARE_BITS = np.uint64(31), np.uint64(11)
_EXACT = 2**53


def _mix(words: _Words) -> _Words:
    """Apply SplitMix64's output function to `words` in place, and return them."""
    for shift, factor in _ROUNDS:
        words ^= words >> shift
        words *= factor
    words ^= words >> _LAST_SHIFT
    return words


class BatchRandom:
    """The ``rng`` of a :class:`BatchEnv`: one stream per game.

    Each method takes ``games``, as indices or as a flag per game, and advances only their streams.
    It returns an array of shape ``(len(games), *shape)``. A game that is listed several times gets
    new numbers each time, so ragged entities can draw by the game of each row.
    """

    def __init__(self) -> None:
        self._counters: _Words = np.zeros(0, np.uint64)
        self._keys: _Words = np.zeros(0, np.uint64)
        self._locked = False

    def random(self, games: ArrayLike, shape: _Shape = ()) -> _Doubles:
        """Floats from 0 up to, but not including, 1."""
        return self._floats(self._indices(games), _sizes(shape))

    def uniform(
        self, games: ArrayLike, low: ArrayLike, high: ArrayLike, shape: _Shape = ()
    ) -> _Doubles:
        """Floats from ``low`` to ``high``, which may be arrays that broadcast to the result."""
        indices, sizes = self._indices(games), _sizes(shape)
        start, span = _bounds(low, high, (len(indices), *sizes))
        drawn: _Doubles = start + self._floats(indices, sizes) * span
        return drawn

    def integers(
        self, games: ArrayLike, low: ArrayLike, high: ArrayLike, shape: _Shape = ()
    ) -> Ints:
        """Integers from ``low`` to ``high - 1``. The bounds may be arrays, as for ``uniform``."""
        indices, sizes = self._indices(games), _sizes(shape)
        start, span = _bounds(low, high, (len(indices), *sizes))
        if span.dtype.kind != "i" or (span.size and not 0 < span.min() <= span.max() <= _EXACT):
            raise InvalidArgument(
                f"low and high must be integers, with high - low from 1 to 2**53; got {low!r} "
                f"and {high!r}"
            )
        drawn: Ints = (self._floats(indices, sizes) * span).astype(np.int64) + start
        return drawn

    def normal(self, games: ArrayLike, shape: _Shape = ()) -> _Doubles:
        """Floats with a mean of 0 and a standard deviation of 1."""
        pairs = self.random(games, (*_sizes(shape), 2))
        drawn: _Doubles = np.sqrt(-2 * np.log1p(-pairs[..., 0])) * np.cos(tau * pairs[..., 1])
        return drawn

    def distinct(self, games: ArrayLike, below: int, count: int) -> Ints:
        """For each game, ``count`` different integers from 0 to ``below - 1``, in random order."""
        if not at_least(0, "count", count) <= at_least(0, "below", below) <= _EXACT:
            raise InvalidArgument(f"expected count <= below <= 2**53, got {count} and {below}")
        left = np.arange(below, below - count, -1, dtype=np.int64)[:, None]
        drawn = (self._floats(self._indices(games), (count,)).T * left).astype(np.int64)
        # Each draw is a rank among the numbers not yet drawn. Turn ranks into numbers, last first.
        for index in range(count - 2, -1, -1):
            drawn[index + 1 :] += drawn[index + 1 :] >= drawn[index]
        return drawn.T

    def choose(self, games: ArrayLike, allowed: ArrayLike) -> Ints:
        """For each game, the index of one true flag in its row of ``allowed``, or -1 if none is."""
        flags, indices = np.asarray(allowed), self._indices(games)
        count = len(indices)
        if flags.dtype != np.bool_ or flags.ndim != 2 or len(flags) != count:
            raise InvalidArgument(
                f"allowed must be bool of shape ({count}, choices), got {flags.dtype} of shape "
                f"{flags.shape}"
            )
        cells = np.append(flags.ravel().nonzero()[0], 0)
        firsts = np.arange(count + 1) * flags.shape[1]
        bounds = cells[:-1].searchsorted(firsts)
        options = bounds[1:] - bounds[:-1]
        picks = bounds[:-1] + (self._floats(indices, ()) * options).astype(np.int64)
        return np.where(options > 0, cells[picks] - firsts[:-1], -1)

    def _floats(self, indices: Ints, sizes: tuple[int, ...]) -> _Doubles:
        if self._locked:
            raise InvalidState(
                "observe_games cannot draw from rng, since other games decide how often it runs; "
                "draw in reset_games or step_games, and keep the numbers in the state"
            )
        count = prod(sizes)
        counters = self._counters.take(indices)
        stride = np.uint64(count * int(_GAMMA) % 2**64)
        if (indices[1:] > indices[:-1]).all():
            self._counters[indices] = counters + stride
        else:
            times = np.bincount(indices, minlength=len(self._counters))
            earlier = np.empty(len(indices), np.uint64)
            earlier[indices.argsort(kind="stable")] = position_of_rows(times)
            counters += earlier * stride
            self._counters += times.astype(np.uint64) * stride
        # With the games on the last axis, NumPy's inner loops are long.
        words = np.arange(count, dtype=np.uint64)[:, None] * _GAMMA + counters
        words ^= self._keys.take(indices)
        words = _mix(words) >> _SPARE_BITS
        drawn: _Doubles = np.multiply(words.view(np.int64), 1 / _EXACT)
        return drawn.T.reshape(len(indices), *sizes)

    def _indices(self, games: ArrayLike) -> Ints:
        indices, size = np.asarray(games), len(self._counters)
        if indices.dtype == np.bool_ and indices.shape == (size,):
            return indices.nonzero()[0]
        if indices.ndim != 1 or (indices.dtype.kind not in "iu" and indices.size):
            raise InvalidArgument(
                f"games must be a list of indices or {size} flags, got {indices.dtype} of shape "
                f"{indices.shape}"
            )
        indices = indices.astype(np.int64, copy=False)
        if indices.size and indices.view(np.uint64).max() >= size:  # A negative one is huge.
            outside = indices[(indices < 0) | (indices >= size)][0]
            raise InvalidArgument(f"there is no game {outside}; expected 0 to {size - 1}")
        return indices

    def _resize(self, num_envs: int) -> None:
        """Keep streams for `num_envs` games. New games need `_seed` before they draw."""
        self._counters, self._keys = (np.resize(a, num_envs) for a in (self._counters, self._keys))

    def _seed(self, games: Ints, seed: int, first_id: int) -> None:
        steps = (games + first_id).astype(np.uint64) * _GAMMA
        self._counters[games] = _mix(steps + np.uint64(derive_seed(seed, "batch counter")))
        self._keys[games] = _mix(steps + np.uint64(derive_seed(seed, "batch key")))


def _bounds(low: Any, high: Any, result: tuple[int, ...]) -> tuple[Any, Any]:
    """Check that `low` and `high` broadcast to the shape `result`. Returns `(low, high - low)`."""
    bounds = []
    for given in (low, high):
        bound = np.asarray(given)
        pairs = zip(bound.shape[::-1], result[::-1], strict=False)
        fits = bound.ndim <= len(result) and all(size in (1, full) for size, full in pairs)
        if not fits or bound.dtype.kind not in "iuf":
            raise InvalidArgument(
                f"low and high must be numbers that broadcast to the shape {result}, got "
                f"{bound.dtype} of shape {bound.shape}"
            )
        # Narrow integers would overflow in the difference.
        bounds.append(bound.astype(np.float64 if bound.dtype.kind == "f" else np.int64))
    return bounds[0], bounds[1] - bounds[0]


def _sizes(shape: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
        if min(sizes, default=0) >= 0:
            return sizes
    except TypeError:
        pass
    raise InvalidArgument(f"shape must be a size or a tuple of sizes, got {shape!r}")
