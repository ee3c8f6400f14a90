"""`VecObs` to `DenseBatch` and back."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from entity_gym import make_vec
from entity_gym.adapters.padding import Padding
from entity_gym.env import (
    Environment,
    EnvList,
    Grid,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    batch_obs,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.registry import registered_names
from entity_gym.tensors import DenseLayout
from tests.adapters.games import Jumble
from tests.serialization.support import Everything
from tests.support.batches import rollout
from tests.support.games import PICK, SPACE, obs


@pytest.mark.parametrize("max_entities", [None, 6])
@pytest.mark.parametrize("game", [Jumble, Everything])
def test_nothing_is_lost(game, max_entities):
    vec = EnvList(game, 5, seed=0)
    layout = DenseLayout(vec.obs_space(), vec.action_space(), max_entities)
    batches = rollout(vec, 40)
    assert {batch.final is None for batch in batches} == {True, False}
    for batch in [*batches, batches[-1][[4, 1, 1]]]:
        assert layout.to_vec_obs(layout.to_dense(batch)) == batch
    nobody = batches[0][[]]
    assert layout.to_vec_obs(layout.to_dense(nobody)).features == nobody.features


@pytest.mark.parametrize("name", [name for name in registered_names() if name != "DroneArena"])
def test_nor_in_any_example(name):
    with make_vec(name, 3, seed=0) as vec:
        layout = DenseLayout(vec.obs_space(), vec.action_space())
        for batch in rollout(vec, 12):
            assert layout.to_vec_obs(layout.to_dense(batch).clone()) == batch


def test_it_is_the_padded_layout():
    vec = EnvList(Jumble, 8, seed=0)
    spaces = vec.obs_space(), vec.action_space()
    for batch in rollout(vec, 10):
        dense = DenseLayout(*spaces, 4).to_dense(batch)
        padded = Padding(*spaces, 4, show_hidden=True).pad(batch)
        for field in ("features", "present", "global_features", "actors", "masks"):
            expected = torch.utils.data.default_convert(getattr(padded, field))
            torch.testing.assert_close(getattr(dense, field), expected, rtol=0, atol=0)
        assert dense.final.features["A"].shape == (8, 4, 3)
        assert dense.ended.tolist() == batch.done.tolist()


def picking(**mask):
    actions = {"Pick": SelectEntityActionMask(**mask)}
    shown = obs(2, 1, actions=actions, visible={"A": [False, True]})
    return batch_obs([shown], SPACE, PICK)


def test_each_field_of_a_selection():
    mask = [[1, 0], [0, 0]]
    batch = picking(actor_ids=[("B", 0), ("A", 1)], actee_ids=[("B", 0), ("A", 0)], mask=mask)
    layout = DenseLayout(SPACE, PICK, {"A": 3, "B": 1})
    dense = layout.to_dense(batch)
    assert (dense.counts["A"].tolist(), dense.visible["A"].tolist()) == ([2], [[0, 1, 0]])
    assert dense.actors["Pick"].tolist() == [[0, 1, 0, 1]]
    assert dense.actor_order["Pick"].tolist() == [[3, 1, -1, -1]]
    assert dense.actees["Pick"].tolist() == [[1, 0, 0, 1]]
    assert dense.actee_order["Pick"].tolist() == [[3, 0, -1, -1]]
    assert dense.masks["Pick"][0].tolist() == [[1, 0, 0, 0], [0] * 4, [1, 0, 0, 0], [0, 0, 0, 1]]
    assert layout.to_vec_obs(dense) == batch


def test_the_two_forms_share_no_memory():
    vec = EnvList(Everything, 1, seed=0)
    layout, batch = DenseLayout(vec.obs_space(), vec.action_space()), vec.reset()
    dense, before = layout.to_dense(batch), batch[:]
    back = layout.to_vec_obs(dense)
    for each in (dense.global_features, dense.reward, dense.env_ids, *dense.features.values()):
        each += 1
    assert batch[:] == back[:] == before


class Painter(Environment):
    """Paints one more cell on each step, until its episode ends at random."""

    def __init__(self, dtype):
        self.cells, self.painted = np.zeros((2, 3, 2), dtype), 0

    def obs_space(self):
        return ObsSpace(grids={"Map": Grid(["a", "b"], 3, 2)})

    def action_space(self):
        return {}

    def reset(self):
        self.cells[:] = self.painted = 0
        return Observation(grids={"Map": self.cells.copy()}, reward=0, done=False)

    def act(self, actions):
        self.painted += 1
        self.cells.flat[self.painted] = self.painted
        return Observation(grids={"Map": self.cells.copy()}, reward=0, done=self.rng.random() < 0.3)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
def test_grids_keep_their_dtype_and_their_last_values(dtype):
    vec = EnvList(lambda: Painter(dtype), 4, seed=0)
    layout, batches = DenseLayout(vec.obs_space(), {}), rollout(vec, 10)
    assert {batch.final is None for batch in batches} == {True, False}
    for batch in batches:
        dense = layout.to_dense(batch)
        now, final = dense.grids["Map"], dense.final.grids["Map"]
        assert (final.shape, final.dtype) == ((4, 2, 3, 2), getattr(torch, dtype))
        np.testing.assert_array_equal(now.numpy(), batch.grids["Map"], strict=True)
        if batch.final is not None:
            assert final[dense.ended].tolist() == batch.final.grids["Map"].tolist()
        back = layout.to_vec_obs(dense)
        now.fill_(1), final.fill_(1)
        assert back == batch
        assert not batch.grids["Map"].all()


def test_what_does_not_fit_is_refused():
    with pytest.raises(InvalidArgument, match='env 0: type "A" has 2 entities'):
        DenseLayout(SPACE, PICK, 1).to_dense(picking())
    batch = picking(actee_types=["A"])
    actees = batch.action_masks["Pick"].actees
    batch.action_masks["Pick"].actees = actees.from_flattened(
        np.zeros((2, 1), np.int64), np.array([2])
    )
    with pytest.raises(InvalidObservation, match="lists an actee twice"):
        DenseLayout(SPACE, PICK).to_dense(batch)
