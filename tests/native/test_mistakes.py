"""A game's mistakes give errors, never wrong batches."""

import os

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import Entity, Metric, ObsSpace
from entity_gym.errors import (
    InvalidAction,
    InvalidArgument,
    InvalidObservation,
    InvalidState,
    NativeError,
)
from tests.native.support import (
    GLOBAL,
    Event,
    Op,
    Programmed,
    declarations_of,
    needs_compiler,
    probe,
)
from tests.support.batches import choices, column, floats
from tests.support.games import MOVE, PICK, PUSH, SPACE, VOTE

pytestmark = needs_compiler
A, B = 0, 1
MOVES, PICKS, VOTES, PUSHES = range(4)
DECLARED = declarations_of(SPACE, MOVE | PICK | VOTE | PUSH)
ENTITIES = [(Op.ROW, A, 1, 2), (Op.ROW, A, 3, 4), (Op.ROW, B, 5)]
MOVERS = (Op.ACTORS, MOVES, A)
PICKERS = [(Op.ACTORS, PICKS, B), (Op.ACTEES, PICKS, A)]
SOUND = [*ENTITIES, MOVERS, *PICKERS, (Op.ACTORS, PUSHES, B)]

IN_OBSERVE = [
    ([(Op.ROW, A, 1, 2, 3)], 'type "A", row 2 has 3 values for 2 features'),
    ([(Op.ROW, B)], 'type "B", row 1 has 0 values for 1 feature$'),
    ([(Op.ROW, 2, 1)], "type 2 is not declared; setup declared 2"),
    ([(Op.ROW, -2, 1)], "type -2 is not declared"),
    ([(Op.ROW, GLOBAL, 1)], '"__global__", row 0 has 1 value for 0 features'),
    ([MOVERS, (Op.ROW, B, 1)], 'a row of "B" comes after actors or actees'),
    ([(Op.HIDE, B, 1)], 'type "B" has 1 row, so there is no row 1'),
    ([(Op.HIDE, GLOBAL, 0)], "type -1 is not declared"),
    ([(Op.ACTORS, 4, A)], "action 4 is not declared; setup declared 4"),
    ([(Op.ACTORS, MOVES, 2)], "type 2 is not declared"),
    ([(Op.ACTOR, MOVES, A, 2)], "has 2 rows, so there is no row 2"),
    ([(Op.ACTEE, PICKS, A, -1)], "there is no row -1"),
    ([(Op.ACTORS, VOTES, A)], '"Vote" is global; use eg_ask'),
    ([(Op.ASK, MOVES)], '"Move" is not global'),
    ([(Op.ACTEES, MOVES, A)], '"Move" selects no entity'),
    ([MOVERS, (Op.MASK, MOVES, 1, 3, 1, 1, 1)], '"Move" has 2 actors but the mask has 1 row;'),
    ([(Op.MASK, MOVES, 1, 3, 1, 1, 1)], '"Move" has 0 actors but the mask has 1 row;'),
    ([MOVERS, (Op.MASK, MOVES, 3, 2, *[1] * 6)], "needs mask rows of 3 flags, got 3 rows of 2"),
    ([MOVERS, (Op.MASK, MOVES, -1, 3)], "got -1 rows"),
    ([*PICKERS, (Op.MASK, PICKS, 1, 3, 1, 1, 1)], "has 2 actees but the mask rows have 3 flags"),
    ([*PICKERS, (Op.MASK, PICKS, 2, 1, 1, 1)], '"Pick" has 1 actor but the mask has 2 rows'),
    ([(Op.MASK, PICKS, 1, 1, 1), (Op.MASK, PICKS, 1, 2, 1, 1)], "needs mask rows of 1 flag,"),
    ([(Op.MASK, PUSHES, 0, 2)], '"Push" is continuous, so it has no mask'),
]
IN_STEP = [
    ((Op.FAIL,), "the script failed"),
    ((Op.REWARD, 1, 0), "there is no player 1; expected 0 to 0"),
    ((Op.TERMINATE, -1), "there is no player -1"),
    ((Op.REPORT, 0, 3, 0), "metric 3 is not declared; setup declared 3"),
    ((Op.CHOICE, 0, MOVES, 2), '"Move" of player 0 has 2 actors, so there is no actor 2'),
    ((Op.CHOICE, 0, VOTES, 0), '"Vote" of player 0 has 0 actors'),
    ((Op.CHOICE, 0, 4, 0), "action 4 is not declared"),
    ((Op.CHOICE, 0, PICKS, 0), '"Pick" is not of the kind that eg_choice reads'),
    ((Op.TARGET, 0, MOVES, 0), "eg_target reads"),
    ((Op.VALUE, 0, MOVES, 0, 0), "eg_value reads"),
    ((Op.VALUE, 0, PUSHES, 0, 2), '"Push" has no dimension 2; expected 0 to 1'),
    ((Op.BELOW, 0), "needs a count of at least 1, got 0"),
]


def advance(vec, batch):
    return vec.act(random_actions(batch, vec.action_space(), np.random.default_rng(0)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("event", "error", "cases"),
    [
        (
            Event.OBSERVE,
            InvalidObservation,
            [([*ENTITIES, *bad], text) for bad, text in IN_OBSERVE],
        ),
        (
            Event.STEP,
            NativeError,
            [
                ([(Op.REWARD, 0, 9), (Op.REPORT, 0, 0, 9), (Op.TRUNCATE, 0), bad], text)
                for bad, text in IN_STEP
            ],
        ),
    ],
)
def test_each_mistake_is_named_and_a_reset_recovers(event, error, cases, threads):
    faults = {}

    def answer(event, game, numbers):
        return faults.pop((event, game), SOUND if event == Event.OBSERVE else [])

    with Programmed(answer, DECLARED, 4, first_id=10, threads=threads) as vec:
        expected = advance(vec, vec.reset())
        for program, message in cases:
            faults[event, 12] = program
            with pytest.raises(error, match=f"^env 12: .*{message}"):
                advance(vec, expected)
            with pytest.raises(InvalidState, match="call reset"):
                advance(vec, expected)
            assert advance(vec, vec.reset()) == expected


def test_nan_is_refused_even_if_the_compiler_assumes_that_there_is_none(monkeypatch):
    monkeypatch.setenv("CFLAGS", os.environ.get("CFLAGS", "") + " -ffinite-math-only")
    with pytest.raises(InvalidArgument, match="speed must be a number, got nan"):
        probe(1, speed=np.nan)
    with Programmed(lambda event, *_: SOUND * (event == Event.OBSERVE), DECLARED) as vec:
        actions = random_actions(vec.reset(), vec.action_space(), np.random.default_rng(0))
        for nan in (np.nan, -np.nan):
            with pytest.raises(InvalidAction, match="gave NaN"):
                vec.act(actions | {"Push": floats([[0, nan]], width=2)})
        assert not vec.act(actions | {"Push": floats([[-np.inf, np.inf]], width=2)}).done.any()


def test_only_step_may_pay():
    answers = {Event.RESET: [(Op.REWARD, 0, 1)]}
    vec = Programmed(lambda event, *_: answers.get(event), DECLARED)
    with vec, pytest.raises(NativeError, match="only step may read actions, pay rewards"):
        vec.reset()


@pytest.mark.parametrize("event", [Event.INIT, Event.OBSERVE])
def test_a_report_that_would_be_lost_or_go_to_the_next_game_is_refused(event):
    def answer(now, *_):
        return [(Op.REPORT, 0, 0, 1)] * (now == event)

    with pytest.raises(NativeError, match="^game 0: only reset and step may report"):
        Programmed(answer, DECLARED, 2, players=2).reset()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ([(0, 1, "A", [])], '"A" is declared as number 1; expected 0'),
        ([(0, 0, "A", []), (0, 1, "A", [])], '"A" is already taken by another type'),
        ([(0, 0, "__global__", [])], '"__global__" is already taken'),
        ([(2, 0, "a", ["x"]), (4, 1, "a", [])], '"a" is already taken by another action'),
        ([(0, GLOBAL, "", ["x"])] * 2, "the global features are declared twice"),
        ([(2, 0, "Move", [])], 'the categorical "Move" cannot have 0 labels'),
        ([(5, 0, "Push", [("x", 1, 0)])], 'dimension "x" needs low <= high'),
        ([(0, i, f"T{i}", []) for i in range(65)], '"T64" is over the limit of 64'),
    ],
)
def test_bad_declarations(declared, message):
    with pytest.raises(InvalidArgument, match=message):
        Programmed(lambda *_: [], declared)


def test_results_add_up_and_termination_beats_truncation():
    results = [(Op.REWARD, 0, 1), (Op.REWARD, 0, 2), (Op.REPORT, 0, 1, -4), (Op.REPORT, 0, 1, 6)]
    ends = [(Op.TRUNCATE, 0), (Op.TERMINATE, 0), (Op.TRUNCATE, 0)]

    def answer(event, game, numbers):
        return results + [ends[:2], ends[1:], ends[:1], []][game] if event == Event.STEP else []

    with Programmed(answer, DECLARED, 4, threads=2) as vec:
        batch = advance(vec, vec.reset())
    assert (batch.reward.tolist(), batch.done.tolist()) == ([3] * 4, [1, 1, 1, 0])
    assert batch.truncated.tolist() == [0, 0, 1, 0]
    assert batch.metrics == {"laps": Metric(8, 8, -4, 6)}
    assert batch.final.metrics == {"laps": Metric(6, 6, -4, 6)}


def test_a_target_is_read_under_the_filter_that_showed_it():
    shown = [*ENTITIES, (Op.ACTORS, PICKS, B), (Op.ACTEES, PICKS, A), (Op.ACTEES, PICKS, B)]
    targets = []

    def answer(event, game, numbers):
        if event == Event.STEP:
            targets.append(numbers[2:4])
        return shown if event == Event.OBSERVE else []

    only_b = ObsSpace(entities={"B": Entity([])})
    with Programmed(answer, DECLARED) as vec:
        vec.reset()
        batch = vec.act({"Pick": choices([1])}, only_b)
        assert column(batch.action_masks["Pick"].actees) == [[0]]
        vec.act({"Pick": choices([0])}, SPACE)
    assert targets == [[A, 1], [B, 0]]


@pytest.mark.parametrize("threads", [1, 3])
def test_asking_for_room_runs_no_game_twice(threads):
    events = []

    def answer(event, game, numbers):
        events.append((event, game))
        return (
            [(Op.ROW, B, game)] * 4 ** events.count((Event.STEP, game)) * (event == Event.OBSERVE)
        )

    with Programmed(answer, DECLARED, 5, threads=threads) as vec:
        vec.reset()
        for step in range(1, 5):
            assert column(vec.act({}).features["B"]) == [[game] * 4**step for game in range(5)]
    assert [events.count((event, 4)) for event in (Event.STEP, Event.OBSERVE)] == [4, 5]
