import numpy as np

from entity_gym.env import CategoricalActionMask, batch_obs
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
