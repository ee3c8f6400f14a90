import copy
import typing
from dataclasses import replace

import numpy as np
import pytest

from entity_gym.env import (
    CategoricalActionMask,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    _spaces,
    batch_obs,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from tests.support.batches import column
from tests.support.games import (
    MOVE,
    SPACE,
    movers,
    obs,
)


def test_parts_that_are_not_given_are_empty():
    empty = Observation.empty()
    parts = (empty.features, empty.ids, empty.actions, empty.visible, empty.metrics)
    assert parts == ({},) * 5
    assert (empty.global_features, empty.reward, empty.done, empty.truncated) == (
        [],
        0,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("value", "count", "ids"),
    [
        (((1, 2), (3, 4)), 2, None),
        (([1, 2], [3, 4]), 2, None),
        ((np.array([1, 2]), np.array([3, 4])), 2, None),
        (([[1, 2], [3, 4]], ("p", "q")), 2, ("p", "q")),
        ((np.zeros((1, 2)), ["p"]), 1, ["p"]),
        (([[1, 2]], None), 1, None),
        (([], []), 0, []),
        (((), ()), 0, ()),
        (None, 0, None),
    ],
)
def test_the_short_form(value, count, ids):
    shown = obs(entities={"A": value})
    assert (shown.num_entities("A"), shown.ids.get("A")) == (count, ids)
    assert batch_obs([shown], SPACE, {}).features["A"].items() == count


def test_two_empty_tuples_are_refused_where_they_could_be_two_rows():
    with pytest.raises(InvalidObservation, match="may mean two rows"):
        batch_obs([obs(entities={"A": ((), ())})], ObsSpace(entities={"A": Entity([])}), {})


def test_the_short_form_takes_ids_beside_it():
    ids = {"B": ["b"]}
    shown = obs(entities={"A": ([[1, 2]], ["a"]), "B": [[3]]}, ids=ids)
    assert (shown.ids, ids) == ({"A": ["a"], "B": ["b"]}, {"B": ["b"]})


def test_arguments_that_exclude_each_other():
    for build in (
        lambda: obs(entities={}, features={}),
        lambda: CategoricalActionMask([1], ["A"]),
        lambda: ContinuousActionMask([1], ["A"]),
        lambda: SelectEntityActionMask(actee_ids=[1], actee_types=["A"]),
    ):
        with pytest.raises(AssertionError, match="both"):
            build()


def test_ids_and_indices():
    shown = obs(2, 1, ids={"B": ["b"]})
    assert shown.id_to_index(SPACE) == {"b": 2}
    assert shown.index_to_id(SPACE) == [None, None, "b"]
    assert Observation.empty().index_to_id(SPACE) == []


def test_repr():
    shown = movers(2, reward=1.5, done=True, truncated=True)
    expected = "reward=1.5, done=True, truncated=True, entities={A: 2, B: 0}, actions=['Move']"
    assert repr(shown) == f"Observation({expected})"


def test_masks_are_plain_dataclasses():
    mask = CategoricalActionMask(np.array([1, 2]), mask=np.eye(2))
    assert copy.deepcopy(mask) == mask != replace(mask, mask=np.ones((2, 2)))


def test_naming_a_shared_id_warns_and_takes_the_last():
    shown = obs(1, 1, ids={"A": [7], "B": [7]}, actions={"Move": CategoricalActionMask([7])})
    with pytest.warns(RuntimeWarning, match="several entities share"):
        assert column(batch_obs([shown], SPACE, MOVE).action_masks["Move"].actors) == [[1]]


@pytest.mark.parametrize("bounds", [([0], [1, 2]), ([1], [0]), ([np.nan], [0])])
def test_continuous_bounds_are_checked(bounds):
    with pytest.raises(InvalidArgument, match="low"):
        ContinuousActionSpace(["x"], *bounds)


def test_spaces_keep_the_annotations_that_hyperstate_reads():
    def is_old_style(kind):
        if kind in (str, int, float, type(None), Entity, _spaces.Grid):
            return True
        is_union = typing.get_origin(kind) is typing.Union  # From Python 3.14 on, `|` makes one.
        is_container = str(kind).startswith(("typing.List[", "typing.Dict["))
        return (is_union or is_container) and all(map(is_old_style, typing.get_args(kind)))

    for cls in (Entity, _spaces.Grid, ObsSpace, *_spaces.ActionSpace.__args__):
        assert all(map(is_old_style, cls.__annotations__.values()))
    assert str(ObsSpace.__annotations__["global_features"]) == "typing.List[str]"
