"""Grids and hints in padded batches and tensors."""

import pickle

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.adapters.padding import Padding, keep_nearest
from entity_gym.env import Entity, EnvList, Grid, Observation, ObsSpace, batch_obs
from entity_gym.errors import InvalidArgument
from entity_gym.serialization import SampleRecordingVecEnv
from tests.adapters.games import Jumble
from tests.adapters.mapped_games import Mosaic, assert_same_maps, stacked


def step(vec, batch):
    return vec.act(random_actions(batch, vec.action_space(), np.random.default_rng(0)))


def last_maps(vec, back=1):
    return stacked([game.shown[-back] for game in vec.envs])


@pytest.mark.parametrize("alone", [False, True])
def test_a_padded_batch_has_copies_of_the_grids(alone):
    vec = EnvList(lambda: Mosaic(alone), 2, seed=0)
    padding = Padding(vec.obs_space(), vec.action_space(), 2)
    batch = step(vec, step(vec, vec.reset()))
    assert_same_maps(padding.pad(batch).grids, last_maps(vec))
    assert_same_maps(padding.pad(batch.final).grids, last_maps(vec, back=2))
    assert not np.shares_memory(padding.pad(batch).grids["go"], batch.grids["go"])
    grown = vec.resize(3)
    assert_same_maps(padding.pad(grown).grids, last_maps(vec))


def test_a_filtered_batch_needs_a_padding_of_the_filter():
    vec = EnvList(lambda: Mosaic(alone=True), 2, seed=0)
    wanted = ObsSpace(grids={"go": Grid(["height"], 5, 3)})
    batch = vec.reset(wanted)
    grids = Padding(wanted, vec.action_space()).pad(batch).grids
    assert list(grids) == ["go"]
    assert_same_maps(grids, {"go": last_maps(vec)["go"][..., 1:]})
    for other in (vec.obs_space(), ObsSpace()):
        with pytest.raises(InvalidArgument, match=r"has the grids \{'go': \(3, 5, 1\)\}, but"):
            Padding(other, vec.action_space()).pad(batch)


def nearest(types, features, rule, visible=None):
    """The item that the rule keeps. An environment without entities comes before theirs."""
    space, ending = ObsSpace(entities=types), {"reward": 0, "done": False}
    scenes = [Observation(**ending), Observation(features=features, visible=visible, **ending)]
    limits = dict.fromkeys(types, 2) | {"Item": 1}
    padded = Padding(space, {}, limits, keep=rule).pad(batch_obs(scenes, space, {}))
    return padded.features["Item"][1, 0].tolist()


def test_the_position_hint_comes_before_the_names_and_after_the_argument():
    types = {name: Entity(["x", "y", "u"], position=["u", "y"]) for name in ("Hero", "Item")}
    features = {"Hero": [(5, 0, 5)], "Item": [(5, 0, 0), (0, 0, 5)]}
    assert nearest(types, features, keep_nearest("Hero")) == [0, 0, 5]
    assert nearest(types, features, keep_nearest("Hero", ["x", "y"])) == [5, 0, 0]


def test_anchored_entities_are_measured_where_they_are():
    def placed(anchor=None):
        return Entity(["u", "v"], position=["u", "v"], anchor=anchor)

    types = {"Ship": placed(), "Hero": placed("Ship"), "Item": placed("Hero"), "Goal": placed()}
    features = {
        "Ship": [(10, 0), (-50, 0)],
        "Hero": [(0, 10)],
        "Item": [(14, 14), (0, 10), (1, 1), (-9, -9), (4, 4), (14, 4), (4, 14)],
        "Goal": [(14, 14)],
    }
    assert nearest(types, features, keep_nearest("Goal")) == [4, 4]
    assert nearest(types, features, keep_nearest("Hero")) == [1, 1]
    assert nearest(types, features, keep_nearest(None)) == [1, 1]
    # The choice must not tell where a hidden anchor is.
    assert nearest(types, features, keep_nearest("Goal"), {"Ship": [False, True]}) == [14, 14]
    assert nearest(types, features | {"Ship": []}, keep_nearest("Goal")) == [14, 14]


def test_an_anchor_without_a_position_is_the_origin():
    types = {"Hero": Entity(["hp"]), "Item": Entity(["u", "v"], ["u", "v"], anchor="Hero")}
    features = {"Hero": [(3,)], "Item": [(3, 3), (1, 0)]}
    assert nearest(types, features, keep_nearest("Hero")) == [1, 0]


def test_tensors_share_the_grids_and_take_them_along():
    tensors = pytest.importorskip("entity_gym.adapters.torch", exc_type=ImportError)
    vec = EnvList(Mosaic, 2, seed=0)
    batch = vec.reset()
    padded = Padding(vec.obs_space(), vec.action_space()).pad(batch)
    for convert, source, kind in (
        (tensors.packed_tensors, batch, tensors.PackedTensors),
        (tensors.padded_tensors, padded, tensors.PaddedTensors),
    ):
        found = convert(source)
        assert isinstance(found, kind)
        assert found.grids["go"].data_ptr() == source.grids["go"].ctypes.data
        assert_same_maps(pickle.loads(pickle.dumps(found)).grids, last_maps(vec))
        for moved in (convert(source, "meta"), found.to("meta")):
            assert [maps.device.type for maps in moved.grids.values()] == ["meta"] * 3


def test_the_tuples_of_a_game_without_grids_keep_their_length():
    tensors = pytest.importorskip("entity_gym.adapters.torch", exc_type=ImportError)
    vec = EnvList(Jumble, 2, seed=0)
    batch = vec.reset()
    packed = tensors.packed_tensors(batch)
    padded = tensors.padded_tensors(Padding(vec.obs_space(), vec.action_space()).pad(batch))
    assert (len(packed), len(padded), packed.grids, padded.grids) == (8, 5, {}, {})


@pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*use of fork.. may lead to deadlocks"
)
@pytest.mark.parametrize(("alone", "workers"), [(False, 1), (True, 0)])
def test_a_dataset_gives_each_frame_its_grids(alone, workers, tmp_path):
    tensors = pytest.importorskip("entity_gym.adapters.torch", exc_type=ImportError)
    from torch.utils.data import DataLoader

    games = EnvList(lambda: Mosaic(alone), 1, seed=0)
    with SampleRecordingVecEnv(games, tmp_path / "maps.trace") as vec:
        batch = vec.reset()
        for _ in range(10):
            batch = step(vec, batch)
    dataset, frames = tensors.TraceDataset(tmp_path / "maps.trace", 4), []
    for minibatch in DataLoader(dataset, batch_size=None, num_workers=workers):
        numbers = (3 * minibatch.episode + minibatch.step).tolist()
        expected = stacked([games.envs[0].shown[number] for number in numbers])
        assert_same_maps(minibatch.to("cpu").obs.grids, expected)
        frames += numbers
    assert len(set(frames)) == 10
