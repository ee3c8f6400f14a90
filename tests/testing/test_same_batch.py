from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from entity_gym.env import Metric, VecCategoricalActionMask, VecObs, VecSelectEntityActionMask
from entity_gym.errors import InvalidArgument
from entity_gym.ragged import RaggedBufferBool
from entity_gym.testing import assert_same_batch
from tests.serialization.support import Everything
from tests.support.batches import choices, floats


def flags(rows, lengths):
    return RaggedBufferBool.from_flattened(np.array(rows, bool), np.array(lengths))


def entities(*last):
    return {"A": floats([[0, np.nan]], [[1, 2], *last], width=2), "B": floats([[1]], [[2]])}


def masks(move=None, aim=None, actees=(1, 2)):
    return {
        "move": VecCategoricalActionMask(choices([0], [0, 1]), move),
        "aim": VecSelectEntityActionMask(choices([], [0]), choices([], actees), aim),
    }


GRID = np.zeros((2, 3, 4, 1), np.uint8)
BATCH = VecObs(
    entities([3, 4]),
    {},
    masks(),
    np.float32([0, 1]),
    np.array([False, True]),
    {"won": Metric(1, 1, 1, 1)},
    grids={"map": GRID},
)
BATCH.final = BATCH[1]
SPOT = GRID.copy()
SPOT[1, 2, 3, 0] = 7


def test_absent_masks_and_flags_are_all_true_and_nothing_is_changed():
    filled = replace(
        BATCH,
        visible={"A": flags([[1]] * 3, [1, 2])},
        action_masks=masks(flags([[1, 1]] * 3, [1, 2]), flags([[1]] * 2, [0, 2])),
    )
    assert_same_batch(BATCH, filled)
    assert_same_batch(filled, BATCH)
    assert_same_batch(BATCH, deepcopy(BATCH))
    assert (BATCH.visible, BATCH.action_masks["move"].mask) == ({}, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": entities([3, 5])}, "features['A'], slot 1, row 1, feature 1: 4.0 and 5.0"),
        ({"features": entities()}, "features['A'], slot 1: 2 and 1 rows"),
        ({"features": dict(reversed(entities([3, 4]).items()))}, "features: the types ['A', 'B']"),
        ({"visible": {"B": flags([[1], [0]], [1, 1])}}, "visible['B'], slot 1, row 0: True and F"),
        (
            {"action_masks": masks(move=flags([[1, 1], [1, 1], [0, 1]], [1, 2]))},
            "action_masks['move'].mask, slot 1, row 1, choice 0: True and False",
        ),
        (
            {"action_masks": masks(aim=flags([[1], [0]], [0, 2]))},
            "action_masks['aim'].mask, slot 1, row 1: True and False",
        ),
        (
            {"action_masks": masks(actees=(1, 0))},
            "action_masks['aim'].actees, slot 1, row 1: 2",
        ),
        ({"action_masks": {}}, "action_masks: the keys ['move', 'aim'] and []"),
        ({"grids": {"map": SPOT}}, "grids['map'], slot 1, y 2, x 3, channel 0: 0 and 7"),
        ({"reward": np.float32([0, np.nan])}, "reward, slot 1: 1.0 and nan"),
        ({"done": np.array([True, True])}, "done, slot 0: False and True"),
        ({"truncated": np.array([False, True])}, "truncated, slot 1: False and True"),
        ({"metrics": {"won": Metric(1, 0, 0, 0)}}, "metrics['won']: Metric(count=1, sum=1"),
        ({"final": None}, "final: only the second is None"),
        ({"final": replace(BATCH.final, reward=np.float32([2]))}, "final.reward, slot 0: 1.0 and"),
    ],
)
def test_the_first_difference_is_named(change, message):
    with pytest.raises(AssertionError) as raised:
        assert_same_batch(BATCH, replace(BATCH, **change), tolerance=1e-3)
    assert f"the batches differ at batch.{message}" in str(raised.value)
    with pytest.raises(AssertionError):
        assert_same_batch(replace(BATCH, **change), BATCH)


def test_a_tolerance_and_the_names_of_features():
    near = replace(BATCH, features=entities([3, 4.001]))
    assert_same_batch(BATCH, near, tolerance=1e-3)
    with pytest.raises(AssertionError, match=r'slot 1, row 1, feature "y": 4\.0 and 4\.001$'):
        assert_same_batch(BATCH, near, tolerance=1e-5, obs_space=Everything().obs_space())
    with pytest.raises(AssertionError, match="batch: 2 and 1 slots"):
        assert_same_batch(BATCH, BATCH[0])
    with pytest.raises(InvalidArgument, match="expected two VecObs, got a list"):
        assert_same_batch(BATCH, [BATCH])
    with pytest.raises(InvalidArgument, match="tolerance must be at least 0"):
        assert_same_batch(BATCH, BATCH, tolerance=-1)
