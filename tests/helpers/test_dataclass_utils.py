from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np
import pytest

from entity_gym.dataclass_utils import extract_features, obs_space_from_dataclasses
from entity_gym.env import Entity, Grid, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation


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


def test_a_class_states_its_hints():
    Kind = IntEnum("Kind", {"ARCHER": 1, "WORKER": 0})

    @dataclass
    class Unit:
        at: tuple[float, float]
        kind: Kind
        hints = {"position": "at", "categories": {"kind": Kind}}  # noqa: RUF012

    space = obs_space_from_dataclasses(Unit, grids={"map": Grid(["a"], 2, 2)}, bounds=[0, 0, 2, 2])
    unit = space.entities["Unit"]
    assert (unit.position, unit.categories) == (["at.0", "at.1"], {"kind": ["WORKER", "ARCHER"]})
    assert (list(space.grids), space.bounds) == (["map"], [0, 0, 2, 2])
    for hints, message in [
        ({"position": "at", "headings": "kind"}, 'no hint "headings"'),
        ({"heading": "angle"}, 'heading names "angle"'),
        ({"categories": {"kind": IntEnum("Late", "A B")}}, "from 0 upwards"),
    ]:
        Unit.hints = hints
        with pytest.raises(InvalidArgument, match=f"Unit: .*{message}"):
            obs_space_from_dataclasses(Unit)
