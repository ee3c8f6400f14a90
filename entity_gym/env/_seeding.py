"""Random streams: one per environment, derived from a seed and the environment's id."""

import operator
import random
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from hashlib import blake2b
from typing import Any, Generic, TypeVar

import numpy as np

from entity_gym.errors import InvalidArgument

T = TypeVar("T")

# Set while a vectorizer builds an environment, whose constructor may already draw numbers.
_construction_seeds: ContextVar[random.Random | None] = ContextVar("seeds", default=None)
# Set during `give_seed`, so that `int(seed)` loses nothing either.
_given_seed: ContextVar[int | None] = ContextVar("given", default=None)
_STREAMS = "_entity_gym_streams"


class _ShortSeed(int):
    """The low 32 bits of a seed, which remember the whole one."""

    whole: int


def shortened(seed: int) -> int:
    """A seed for other people's code, much of which takes only 32 bits.

    If that code passes it back, as in `super().reseed(seed)`, `checked_seed` restores the rest.
    """
    seed = checked_seed(seed)
    if 0 <= seed < 2**32:
        return seed
    short = _ShortSeed(seed % 2**32)
    short.whole = seed
    return short


def give_seed(reseed: Callable[[int], object], seed: int) -> None:
    """Call a `reseed` that other people may have written."""
    token = _given_seed.set(short := shortened(seed))
    try:
        reseed(short)
    finally:
        _given_seed.reset(token)


def checked_seed(seed: Any) -> int:
    if type(seed) is int and seed == (given := _given_seed.get()):
        seed = given
    if type(seed) is _ShortSeed:
        return seed.whole
    try:
        return operator.index(seed)
    except TypeError:
        raise InvalidArgument(f"a seed must be an integer, got {seed!r}") from None


def derive_seed(seed: int, purpose: int | str) -> int:
    """A 64-bit seed. Hashing keeps neighbouring seeds and ids from sharing a stream."""
    return int.from_bytes(blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest(), "little")


def seed_global_generators(seed: int, numpy_seed: int | None = None) -> None:
    """For games that draw from `random` or `np.random`."""
    random.seed(seed)
    seed = seed if numpy_seed is None else numpy_seed
    np.random.seed([seed >> 32, seed & 0xFFFFFFFF])


def build_seeded(create: Callable[[], T], seed: int | None) -> T:
    """Call a factory so that its draws from `self.rng` and `self.np_rng` follow `seed`."""
    if seed is None:
        return create()
    token = _construction_seeds.set(random.Random(derive_seed(seed, "construction")))
    try:
        return create()
    finally:
        _construction_seeds.reset(token)


class Streams:
    """One environment's generators, made on first use: most environments need one or none."""

    def __init__(self, seed: int) -> None:
        #: Set by `reseed`, as opposed to drawn for want of a seed.
        self.chosen = False
        self._seed = seed
        self._python: random.Random | None = None
        self._numpy: np.random.Generator | None = None

    def python(self) -> random.Random:
        if self._python is None:
            self._python = random.Random(derive_seed(self._seed, "python"))
        return self._python

    def numpy(self) -> "np.random.Generator":
        if self._numpy is None:
            self._numpy = np.random.Generator(self._bit_generator())
        return self._numpy

    def reseed(self, seed: int) -> None:
        # In place, since the environment may have handed its generators to its own parts.
        self._seed = seed
        if self._python is not None:
            self._python.seed(derive_seed(seed, "python"))
        if self._numpy is not None:
            self._numpy.bit_generator.state = self._bit_generator().state

    def _bit_generator(self) -> "np.random.PCG64":
        return np.random.PCG64(derive_seed(self._seed, "numpy"))


def reseed_streams(owner: object, seed: int) -> None:
    streams = vars(owner).setdefault(_STREAMS, Streams(seed))
    streams.reseed(seed)
    streams.chosen = True


def redraw_unchosen_seed(owner: object) -> None:
    """Copies of one environment that nobody has seeded must not all play the same game."""
    streams = getattr(owner, "__dict__", {}).get(_STREAMS)
    if streams is not None and not streams.chosen:
        streams.reseed(random.getrandbits(64))


class LazyStream(Generic[T]):
    """An attribute that becomes a generator on first use, unless the owner has set its own."""

    def __init__(self, generator_of: Callable[[Streams], T]) -> None:
        self._generator_of = generator_of

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            # Or a dataclass field of the same name would take this object for its default.
            raise AttributeError(f"{self._name} belongs to an environment, not to its class")
        if hasattr(owner, "__getattr__"):  # A wrapper that passes attributes on has first say.
            with suppress(AttributeError):
                return instance.__getattr__(self._name)  # type: ignore[attr-defined,no-any-return]
        attributes = vars(instance)
        if _STREAMS not in attributes:
            attributes[_STREAMS] = Streams((_construction_seeds.get() or random).getrandbits(64))
        generator = attributes[self._name] = self._generator_of(attributes[_STREAMS])
        return generator
