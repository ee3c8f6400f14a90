import copy
import re

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.errors import InvalidArgument
from entity_gym.examples.native import DroneArena, MineSweeper, MultiSnake
from entity_gym.native import NativeEnv
from tests.native.support import HERE, Programmed, needs_compiler, probe, quickly_compiled
from tests.support.batches import choices, column, rollout, rows

pytestmark = needs_compiler


def play_on(vec, batch, steps):
    rng, batches = np.random.default_rng(1), []
    for _ in range(steps):
        batches.append(batch := vec.act(random_actions(batch, vec.action_space(), rng)))
    return batches


@pytest.mark.parametrize(
    ("game", "config"),
    [
        (MineSweeper, {"orbital_cannon": True}),
        (MultiSnake, {"autoreset": False}),
        (DroneArena, {"num_drones": 3, "max_steps": 40}),
    ],
)
def test_a_state_holds_the_whole_future(game, config):
    with game(8, seed=0, **config) as vec, game(8, seed=1, threads=2, **config) as other:
        last = rollout(vec, 5)[-1]
        states = {place: vec.get_state(place) for place in range(8)}
        other.reset()
        shown = other.set_state(states)
        assert (shown.features, shown.action_masks) == (last.features, last.action_masks)
        assert not shown.reward.any()
        assert play_on(other, shown, 60) == play_on(vec, last, 60)


def test_a_game_may_save_and_load_by_itself():
    draw = {"do": choices([0], [0], [0])}
    with probe(3, seed=0) as vec:
        vec.reset()
        vec.act(draw)
        state = vec.get_state(2)
        second = column(vec.act(draw).features['A "draw"\\ü'])
        vec.set_state({0: state})
        after = column(vec.act(draw).features['A "draw"\\ü'])
    assert (after[0], after[1][:2]) == (second[2], second[1])


def test_a_state_that_may_hold_pointers_is_not_copied():
    with Programmed(lambda *_: [], []) as vec:
        vec.reset()
        with pytest.raises(NotImplementedError, match="give .save and .load"):
            vec.get_state(0)
        with pytest.raises(TypeError, match="cannot be pickled or copied"):
            copy.copy(vec)


def test_nor_is_one_that_close_releases(tmp_path):
    text = (HERE / "probe.c").read_text()
    for function in ("init", "save", "load"):
        text = re.sub(rf"\.{function} = {function},?", "", text)
    (tmp_path / "lazy.c").write_text(text)
    with NativeEnv(quickly_compiled(tmp_path / "lazy.c"), 1, level=1) as vec:
        vec.reset()
        with pytest.raises(NotImplementedError, match="give .save and .load"):
            vec.get_state(0)


def state_of(vec):
    with vec:
        vec.reset()
        return vec.get_state(0)


def test_other_bytes_are_refused_and_change_nothing():
    with MineSweeper(2, seed=0) as vec:
        before, good = vec.reset(), vec.get_state(1)
        for bad, message in [
            (good[:-1], f"has {len(good) - 1} bytes; expected {len(good)}"),
            (good + b"\0", f"has {len(good) + 1} bytes"),
            (good[:-1] + b"\x7f", "damaged"),
            (bytes(len(good)), "not a state"),
            (b"", "not a state"),
            (good[:4] + b"\2" + good[5:], "has version 2; this release reads 1"),
            (good.hex(), "must be bytes"),
            (state_of(MineSweeper(1, width=7)), "another configuration"),
            (state_of(MultiSnake(1)), "another game"),
        ]:
            with pytest.raises(InvalidArgument, match=message):
                vec.set_state({0: good, 1: bad})
        for call in (lambda: vec.get_state(2), lambda: vec.set_state({2: good})):
            with pytest.raises(InvalidArgument, match="no game 2; expected 0 to 1"):
                call()
        with pytest.raises(InvalidArgument, match="must map games to bytes"):
            vec.set_state(good)
        assert vec.set_state({}) == before


def test_the_configuration_counts_by_value():
    with probe(1, table=b"abcd") as vec:
        vec.reset()
        vec.set_state({0: state_of(probe(1, speed=0.5, title="abc", table=b"abcd"))})
        with pytest.raises(InvalidArgument, match="another configuration"):
            vec.set_state({0: state_of(probe(1, table=b"abce"))})


def test_a_stored_state_still_opens():
    with MineSweeper(1) as vec:
        vec.reset()
        batch = vec.set_state({0: (HERE / "data" / "minesweeper.state").read_bytes()})
    assert rows(batch.features["Robot"]) == [[[5, 0], [2, 1]]]
