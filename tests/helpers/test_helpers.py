import subprocess
import sys
from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np
import pytest

from entity_gym import simple_trace
from entity_gym.dataclass_utils import extract_features, obs_space_from_dataclasses
from entity_gym.env import CategoricalActionMask, Entity, ObsSpace, batch_obs
from entity_gym.errors import InvalidObservation
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged_dict import RaggedActionDict, RaggedBatchDict
from tests.support.batches import column, floats, rows
from tests.support.games import (
    MOVE,
    SPACE,
    movers,
    obs,
)


def test_a_batch_dict_never_changes_what_it_is_given():
    store = RaggedBatchDict[np.float32](RaggedBufferF32)
    first = {"a": floats([[1]], [[2]])}
    store.extend(first)
    store.extend({"b": floats([[3]])})
    assert {k: column(v) for k, v in store[np.array([2, 1])].items()} == {
        "a": [[], [2]],
        "b": [[3], []],
    }
    store.clear()
    assert (column(first["a"]), store.buffers["a"].size0()) == ([[1], [2]], 0)


def test_visible_flags_given_on_some_steps_only_stay_aligned():
    store = RaggedBatchDict(RaggedBufferBool)
    for shown in (obs(2), obs(1, visible={"A": [False]}), obs(3)):
        store.extend(batch_obs([shown], SPACE, {}).visible)
    assert list(store.buffers) == ["A"]
    assert column(store.buffers["A"]) == [[True, True], [False], [True] * 3]


def test_an_action_dict_aligns_masks():
    masked = obs(1, actions={"Move": CategoricalActionMask(mask=[[0, 1, 0]])})
    batches = [batch_obs([shown], SPACE, MOVE) for shown in (movers(1), masked, movers(2))]
    store = RaggedActionDict()
    for batch in batches:
        store.extend(batch.action_masks)
    assert rows(store[np.arange(3)]["Move"].mask) == [[[1, 1, 1]], [[0, 1, 0]], [[1, 1, 1]] * 2]
    store.clear()
    assert batches[0] == batch_obs([movers(1)], SPACE, MOVE)


@pytest.fixture
def tracer(monkeypatch):
    """Its clock advances by one second each time that it is read."""
    monkeypatch.setattr(simple_trace, "perf_counter", iter(range(100)).__next__)
    return simple_trace.Tracer()


def test_self_times_of_spans_with_similar_names(tracer):
    with tracer.span("step"), tracer.span("inner"):
        assert tracer.stack == "step.inner"
    with tracer.span("step_env"):
        pass
    totals = {"step": 3, "step.inner": 1, "step_env": 1}
    assert tracer.finish() == totals | {"step[self]": 2, "step.inner[self]": 1, "step_env[self]": 1}
    assert tracer.finish() == {}


def test_an_exception_closes_spans(tracer):
    def fail():
        with tracer.span("outer"):
            tracer.start("inner")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert tracer.finish()["outer.inner"] == 1


def test_unbalanced_spans(tracer):
    tracer.start("a")
    for call in (lambda: tracer.end("b"), tracer.finish):
        with pytest.raises(AssertionError, match='"a"'):
            call()


class Team(Enum):
    RED = "red"
    BLUE = "blue"


class Rank(IntEnum):
    MAJOR = 4


@dataclass
class Unit:
    pos: "tuple[float, float]"
    team: Team
    rank: Rank = Rank.MAJOR
    _secret: str = ""


def test_features_from_dataclasses():
    space = obs_space_from_dataclasses(Unit)
    assert space.entities == {"Unit": Entity(["pos.0", "pos.1", "team.RED", "team.BLUE", "rank"])}
    units = {"Unit": [Unit((1, 2), Team.BLUE)]}
    features = extract_features(units, space)["Unit"]
    assert (features.tolist(), features.dtype) == ([[1, 2, 0, 1, 4]], np.float32)
    narrow = ObsSpace(entities={"Unit": Entity(["rank", "pos.1"]), "Gone": Entity(["x"])})
    features = extract_features(units, narrow)
    assert (features["Unit"].tolist(), features["Gone"].shape) == ([[4, 2]], (0, 1))


@pytest.mark.parametrize(
    ("unit", "message"),
    [
        (Unit((1, 2, 3), Team.RED), '"pos" must have 2 elements'),
        (Unit((1, 2), "red"), '"team" must be a Team'),
        (Unit((1, None), Team.RED), "needs a number"),
    ],
)
def test_bad_field_values(unit, message):
    with pytest.raises(InvalidObservation, match=message):
        extract_features({"Unit": [unit]}, obs_space_from_dataclasses(Unit))


def test_only_dataclasses_make_a_space():
    with pytest.raises(ValueError, match="is not a dataclass"):
        obs_space_from_dataclasses(int)


def test_importing_env_loads_no_other_third_party_package():
    code = (
        "import sys, numpy; before = set(sys.modules); import entity_gym.env\n"
        "new = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy", "ragged_buffer", "__mp_main__"} == {"entity_gym"}
