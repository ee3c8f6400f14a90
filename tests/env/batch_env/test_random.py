from itertools import permutations
from math import erf, sqrt

import numpy as np
import pytest

from entity_gym.env._seeding import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.examples.batched import Minefield

ALL = np.arange(256)


def streams(count=256, seed=0, **options):
    return Minefield(count, seed=seed, **options).rng


def assert_even(bins, count):
    """Pearson's test, from both sides: counts that are too even are not random either."""
    counts = np.bincount(np.ravel(bins), minlength=count)
    assert len(counts) == count
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    assert abs(statistic - (count - 1)) < 4.5 * sqrt(2 * (count - 1))


def test_the_numbers_stay_what_they_are():
    """The formula in the module's docstring, in plain integers."""

    def mix(z):
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            z = (z % 2**64 ^ z % 2**64 >> shift) * factor % 2**64
        return z ^ z >> 31

    gamma = 0x9E3779B97F4A7C15
    assert mix(gamma) == 0xE220A8397B1DCDAF  # SplitMix64's first output from the seed 0.
    start, key = (mix(derive_seed(7, f"batch {part}") + 3 * gamma) for part in ("counter", "key"))
    expected = [(mix((start + n * gamma) ^ key) >> 11) / 2**53 for n in range(4)]
    assert streams(4, seed=7).random([3], 4).tolist() == [expected]


def test_a_stream_depends_on_the_seed_and_the_id_alone():
    expected = streams().random(ALL, 6)
    shard = streams(5, first_id=10)
    shard.random([0, 1, 4], 9)
    drawn = [shard.random([2]), shard.random(np.arange(5) == 2, (1, 2)), shard.random([3, 2], 3)[1]]
    assert np.concatenate(drawn, axis=None).tolist() == expected[12].tolist()


def test_a_game_listed_several_times_gets_its_next_numbers():
    expected, rng = streams().random(ALL, 8), streams()
    drawn = rng.random([5, 1, 5, 5, 1], 2)
    assert drawn[[0, 2, 3]].ravel().tolist() == expected[5, :6].tolist()
    assert drawn[[1, 4]].ravel().tolist() == expected[1, :4].tolist()
    assert rng.random([0, 1, 5]).tolist() == expected[[0, 1, 5], [0, 4, 6]].tolist()


def test_neighbouring_seeds_and_games_share_no_number():
    drawn = np.stack([streams(seed=seed).random(ALL, 256) for seed in (0, 1, -1, 2**64)])
    assert len(np.unique(drawn)) == drawn.size


@pytest.mark.parametrize("shift", [0, 24, 48])
def test_pairs_are_even_along_draws_games_and_seeds(shift):
    drawn = np.stack([streams(seed=seed).random(ALL, 256) for seed in range(8)])
    digits = (drawn * 2**53).astype(np.int64) >> shift & 31
    for axis in range(3):
        along = np.moveaxis(digits, axis, 0)
        assert_even(along[::2] * 32 + along[1::2], 1024)


def test_the_first_draws_of_many_games_are_even():
    digits = streams(2**16).integers(np.arange(2**16), 0, 8, 3)
    assert_even(digits @ [64, 8, 1], 512)


def test_integers_and_floats_fill_their_bounds():
    rng = streams()
    assert_even(rng.integers(ALL, np.int8(-100), np.int8(100), 200) + 100, 200)
    assert_even(np.floor(rng.uniform(ALL, -20, 30, 200)).astype(int) + 20, 50)
    assert rng.integers(ALL, 0, [1, 2, 3], 3).max(axis=0).tolist() == [0, 1, 2]
    assert (rng.integers(ALL, ALL, ALL + 1) == ALL).all()
    assert rng.integers([], 0, 5, (2, 3)).shape == (0, 2, 3)


def test_normal():
    below = (1 + np.vectorize(erf)(streams().normal(ALL, 200) / sqrt(2))) / 2
    assert_even((below * 100).astype(int), 100)


@pytest.mark.parametrize(("below", "count"), [(5, 5), (7, 3)])
def test_every_order_of_distinct_integers_is_as_likely(below, count):
    number = {order: index for index, order in enumerate(permutations(range(below), count))}
    drawn = streams().distinct(ALL.repeat(60), below, count)
    assert_even([number[tuple(row)] for row in drawn.tolist()], len(number))


def test_choose_picks_evenly_among_the_allowed():
    allowed = np.tile(np.arange(100) % 2 == 1, (256 * 30, 1))
    allowed[::3] = False
    drawn = streams().choose(ALL.repeat(30), allowed)
    assert set(drawn[::3]) == {-1}
    drawn = np.delete(drawn, np.s_[::3])
    assert (drawn % 2 == 1).all()
    assert_even(drawn // 2, 50)
    assert streams().choose([0], np.zeros((1, 0), bool)).tolist() == [-1]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("random", ([4],), "no game 4; expected 0 to 3"),
        ("random", ([-1],), "no game -1"),
        ("random", (3,), "list of indices or 4 flags"),
        ("random", ([True],), "list of indices or 4 flags"),
        ("random", ([0], -1), "shape must be"),
        ("integers", ([0], 3, 3), "high - low from 1"),
        ("integers", ([0], 0, 2.5), "must be integers"),
        ("uniform", ([0], 0, [1, 2]), r"broadcast to the shape \(1,\), got .* \(2,\)"),
        ("distinct", ([0], 3, 4), "got 4 and 3"),
        ("choose", ([0, 1], [[True]]), r"shape \(2, choices\)"),
    ],
)
def test_a_bad_call_is_refused_and_draws_nothing(method, arguments, message):
    rng = streams(4)
    with pytest.raises(InvalidArgument, match=message):
        getattr(rng, method)(*arguments)
    assert rng.random([0]) == streams(4).random([0])
