"""Whatever a game returns wrongly is refused, with the field and what was expected."""

import numpy as np
import pytest

from entity_gym.env import Actors, BatchObservation, BatchOutcome, DenseEntities, RaggedEntities
from entity_gym.errors import InvalidObservation, InvalidState
from tests.env.batch_env.support import Fixed, play
from tests.support.games import GLOBAL_SPACE

A, B = np.zeros((2, 3, 2)), np.zeros((3, 1))


def flags(*shape):
    return np.ones(shape, bool)


def entity(name, given):
    return BatchObservation(entities={name: given})


def action(name, given):
    entities = {"A": DenseEntities(A), "B": RaggedEntities(B, [1, 2])}
    return BatchObservation(entities=entities, actions={name: given})


OBSERVATIONS = [
    ("text", "expected a BatchObservation, got str"),
    (BatchObservation(entities=[A]), "entities must be a dict by name, got list"),
    (entity("C", DenseEntities(A)), r"entities has \"C\"; expected one of \['A', 'B'\]"),
    (entity("A", A), r'\["A"\] must be DenseEntities or RaggedEntities, got ndarray'),
    (entity("A", DenseEntities(A[:1])), r"shape \(2, 3, 2\), got \(1, 3, 2\)"),
    (entity("A", DenseEntities(A[..., :1])), r"shape \(2, 3, 2\), got \(2, 3, 1\)"),
    (entity("A", DenseEntities(A[:, 0])), r"shape \(2, places, features\), got \(2, 2\)"),
    (entity("A", DenseEntities(A.astype(str))), "features must be an array of numbers, got .U"),
    (entity("A", DenseEntities(A * 1j)), "numbers, got complex128"),
    (entity("A", DenseEntities(None)), "numbers, got None"),
    (entity("A", DenseEntities([[1], [2, 3]])), "must be an array or a CPU tensor, got list"),
    (entity("A", DenseEntities({"x": A[..., 0]})), r"names \['x', 'y'\], got \['x'\]"),
    (
        entity("B", DenseEntities({"z": [1, 2]})),
        r'\["z"\] must have the shape \(2, 1\), got \(2,\)',
    ),
    (entity("A", DenseEntities(A, np.ones((2, 3)))), "alive must be an array of bool, got float64"),
    (
        entity("A", DenseEntities(A, flags(2, 2))),
        r"alive must have the shape \(2, 3\), got \(2, 2\)",
    ),
    (entity("A", DenseEntities(A, visible=flags(6))), r"visible must have the shape \(2, 3\)"),
    (entity("B", RaggedEntities(B, [1, 1])), "lengths add up to 2, but features has 3 rows"),
    (entity("B", RaggedEntities(B, [4, -1])), "lengths must not be negative, got -1"),
    (entity("B", RaggedEntities(B, [3])), r"lengths must have the shape \(2,\), got \(1,\)"),
    (entity("B", RaggedEntities(B, [1.0, 2.0])), "lengths must be an array of integers"),
    (entity("A", RaggedEntities(B, [1, 2])), r"shape \(3, 2\), got \(3, 1\)"),
    (entity("A", RaggedEntities({"x": [1, 2], "y": [1]}, [1, 1])), r'\["y"\] must have the shape'),
    (BatchObservation(global_features=[[1], [2]]), r"shape \(2, 0\), got \(2, 1\)"),
    (action("Fly", Actors("A")), 'actions has "Fly"; expected one of'),
    (action("Move", "A"), r'actions\["Move"\] must be Actors, got str'),
    (action("Move", Actors()), r"type must be one of the types \['A', 'B'\], got None"),
    (action("Move", Actors(["A"])), r"type must be one of .* got \['A'\]"),
    (action("Move", [Actors("A"), Actors("A")]), "must name each type once"),
    (action("Move", Actors("A", mask=flags(2, 3, 1))), r"mask .* \(2, 3, 3\), got \(2, 3, 1\)"),
    (action("Move", [Actors("B", mask=flags(2, 3))]), r"\[0\].mask .* \(3, 3\), got \(2, 3\)"),
    (action("Move", Actors("A", when=flags(2, 3))), r"when must have the shape \(2,\)"),
    (action("Move", Actors("A", when=~flags(2), where=flags(2))), r"where .* shape \(2, 3\)"),
    (action("Move", Actors("A", actees=["B"])), "gives actees, but a CategoricalActionSpace"),
    (action("Push", Actors("A", mask=flags(2, 3, 2))), "gives mask, but a ContinuousActionSpace"),
    (action("Vote", Actors("A")), "gives type, but a GlobalCategoricalActionSpace"),
    (action("Vote", Actors(mask=flags(2))), r"mask must have the shape \(2, 2\), got \(2,\)"),
    (action("Pick", Actors("A")), "actees must list the types to select from, got None"),
    (action("Pick", Actors("A", actees="B")), "actees must list the types"),
    (action("Pick", Actors("A", actees=["C"])), "must be one of the types .* got 'C'"),
    (action("Pick", Actors("A", actees=["B", "B"])), "must name each type once"),
    (action("Pick", Actors("A", actees={"B": flags(2)})), r'actees\["B"\] .* shape \(3,\)'),
    (action("Pick", [Actors("A", actees=["B"]), Actors("B", actees=["A"])]), "must be the same"),
    (action("Pick", Actors("A", actees=["B"], mask=flags(2, 3, 2))), "mask must be a dict"),
    (action("Pick", Actors("A", actees=["B"], mask={"A": flags(2, 3, 3)})), 'mask has "A"'),
    (action("Pick", Actors("A", actees=["B"], mask={"B": flags(2, 3, 1)})), r"shape \(2, 3, 2\)"),
]
NO = ~flags(2)
OUTCOMES = [
    (([0, 0], NO), "expected a BatchOutcome, got tuple"),
    (BatchOutcome(0.0, NO), r"reward must have the shape \(2,\), got \(\)"),
    (BatchOutcome(B[:2], NO), r"reward must have the shape \(2,\), got \(2, 1\)"),
    (BatchOutcome(NO, [0, 1]), "done must be an array of bool, got int"),
    (BatchOutcome(NO, NO, truncated=[False, True]), "env 1: truncated=True needs done=True"),
    (BatchOutcome(NO, NO, metrics={"m": 1}), r'metrics\["m"\] must have the shape \(2,\)'),
    (BatchOutcome(NO, NO, metrics={"m": (NO, [0, 1])}), "the flags of .* must be an array of bool"),
    (BatchOutcome(NO, NO, metrics={"m": (NO,)}), "got a tuple of 1"),
    (BatchOutcome(NO, [True, False]), r"\(1, 3, 2\), got \(2, 3, 2\) .*asked for 1 of 2 games"),
]


@pytest.mark.parametrize(("shown", "message"), OBSERVATIONS)
def test_a_bad_observation(shown, message):
    with pytest.raises(InvalidObservation, match=message):
        Fixed(2, shown).reset()


@pytest.mark.parametrize(("outcome", "message"), OUTCOMES)
def test_a_bad_outcome_calls_for_a_reset(outcome, message):
    vec = Fixed(2, entity("A", DenseEntities(A)), outcome)
    with pytest.raises(InvalidObservation, match=message):
        play(vec, 1)
    with pytest.raises(InvalidState, match="call reset"):
        vec.act({})
    assert vec.reset().features["A"].items() == 6


def test_missing_global_features():
    with pytest.raises(InvalidObservation, match=r"is missing; expected \['g', 'h'\]"):
        Fixed(2, space=GLOBAL_SPACE).reset()


def test_a_value_per_game_is_not_taken_for_one_per_player():
    with pytest.raises(InvalidObservation, match=r"done must have the shape \(2, 2\), got \(2,\)"):
        play(Fixed(2, outcome=BatchOutcome(np.eye(2), NO), players=2), 1)
