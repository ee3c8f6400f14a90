"""Maps and hints in traces."""

import os
import pickle
from dataclasses import replace

import msgpack
import numpy as np
import pytest

from entity_gym.env import Entity, EnvList, Grid, ObsSpace
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization import Sample, SampleRecorder, SampleRecordingVecEnv, Trace
from entity_gym.serialization._format import maps, version2
from entity_gym.serialization.msgpack_ragged import ragged_buffer_encode
from tests.env.test_hints import hinted
from tests.serialization.support import SIGNATURE, forged_record, play, record, records_of
from tests.support.maze import Maze, maze_space, steps_shown


@pytest.mark.parametrize("forgets", [False, True])
@pytest.mark.parametrize("subsample", [1, 3])
def test_every_way_to_read_gives_each_frame_its_map(tmp_path, monkeypatch, forgets, subsample):
    if forgets:
        monkeypatch.setattr(maps, "_REMEMBERED_BYTES", 4000)
    for steps in (20, 7):
        options = {"flush": True, "append": True, "subsample": subsample, "seed": 0}
        record(EnvList(Maze, 4), tmp_path / "t", steps, **options).close()
    with Trace.load(tmp_path / "t", recover=True) as trace:
        assert repr(trace.obs_space) == repr(maze_space())
        samples = [*reversed(trace.samples), *trace.batches(5), *trace.batches(5, min_return=0)]
        samples += [Sample.deserialize(trace.samples[3].serialize())]
        samples += pickle.loads(pickle.dumps(trace)).samples[:9]
        assert [steps_shown(each.obs.grids) for each in samples] == [each.step for each in samples]
        episodes = [*trace.episodes(), *trace.iter_episodes()]
        assert max(each.steps for each in episodes) > 1
        for episode in episodes:
            assert steps_shown(episode.grids) == episode.step_numbers
            [last] = steps_shown(episode.final.grids)
            assert last == episode.final.features["Rat"].as_array()[0, 0]
        merged, _ = trace.train_test_split()
        assert steps_shown(merged.grids) == merged.entities.buffers["Rat"].as_array()[:, 0].tolist()


def test_neither_the_recorder_nor_the_reader_shares_a_map_with_the_caller(tmp_path):
    with SampleRecordingVecEnv(EnvList(Maze, 2), tmp_path / "t") as vec:
        batch = vec.reset()
        batch.grids["tiles"][:] = 99
        play(vec, batch, 1)
    with Trace.load(tmp_path / "t") as trace:
        trace.samples[0].obs.grids["tiles"][:] = 99
        assert steps_shown(trace.samples[0].obs.grids) == [0, 0]


class Noise(Maze):
    """Its one map is 4 kB of noise that never changes."""

    def obs_space(self):
        return replace(maze_space(), grids={"noise": Grid(["value"], 64, 64)})

    def observe(self, done):
        obs = super().observe(done)
        obs.grids = {"noise": np.random.default_rng(0).integers(256, size=(64, 64, 1), dtype="u1")}
        return obs


def test_a_map_that_stays_the_same_is_stored_once(tmp_path):
    record(EnvList(Noise, 2), tmp_path / "t", 10, flush=True).close()
    kinds = [kind for _, _, kind, _, _ in records_of((tmp_path / "t").read_bytes())]
    assert (kinds, os.path.getsize(tmp_path / "t") < 20_000) == ([1, 4, *[2] * 10, 3], True)


def test_a_file_that_is_cut_after_any_record_can_be_continued(tmp_path):
    record(EnvList(Maze, 2), tmp_path / "t", 3, flush=True).close()
    data = (tmp_path / "t").read_bytes()
    for _, end, _, _, _ in records_of(data):
        (tmp_path / "t").write_bytes(data[:end])
        with record(EnvList(Maze, 2), tmp_path / "t", 3, append=True) as trace:
            assert all(steps_shown(each.obs.grids) == each.step for each in trace.samples)


@pytest.mark.parametrize(
    ("distances", "message"),
    [([0], "does not have"), ([2], "does not have"), ([1] * 600, "the sum of its maps claims")],
)
def test_forged_references_are_refused(tmp_path, distances, message):
    SampleRecorder(tmp_path / "t", None, None).close()
    header = next(records_of((tmp_path / "t").read_bytes()))[4]
    one_map = version2.encode_samples([{"maps": np.zeros((1, 1024, 1024, 1), np.uint8)}])
    sample = version2.encode_samples([{"grid_refs/a": np.array(distances, np.int64)}])
    records = [(1, header), (4, one_map, 1), (2, sample, 1), (3, b"")]
    trace = Trace.deserialize(SIGNATURE + b"".join(forged_record(*each) for each in records))
    with pytest.raises(TraceFormatError, match=message):
        trace.samples[0]


def test_the_header_keeps_all_hints(tmp_path):
    SampleRecorder(tmp_path / "t", None, hinted()).close()
    assert repr(Trace.deserialize((tmp_path / "t").read_bytes()).obs_space) == repr(hinted())
    without_anchor = ObsSpace(entities={"Rock": hinted().entities["Rock"]})
    SampleRecorder(tmp_path / "u", None, without_anchor).close()
    [rock] = Trace.deserialize((tmp_path / "u").read_bytes()).obs_space.entities.values()
    assert (rock.position, rock.anchor, rock.extent) == (None, None, ["x", "y"])


def test_under_a_filter_it_keeps_those_that_still_apply(tmp_path):
    wanted = ObsSpace([], {"Rat": Entity(["kind", "x"])}, {"walls": Grid(["wall"], 3, 2)})
    with SampleRecordingVecEnv(EnvList(Maze, 1), tmp_path / "t") as vec:
        play(vec, vec.reset(wanted), 1)
    space = Trace.deserialize((tmp_path / "t").read_bytes()).obs_space
    rat, walls = space.entities["Rat"], space.grids["walls"]
    assert (space, space.bounds, rat.position) == (wanted, [0, 0, 3, 2], None)
    assert (list(rat.categories), list(walls.categories)) == (["kind"], ["wall"])


def test_grids_count_when_appending_and_hints_do_not(tmp_path):
    SampleRecorder(tmp_path / "t", None, maze_space()).close()
    SampleRecorder(tmp_path / "t", None, replace(maze_space(), bounds=None), append=True).close()
    relabelled = maze_space()
    relabelled.entities["Rat"].categories["kind"].reverse()
    with pytest.warns(RuntimeWarning, match=r"its own labels for \['Rat.kind'\]"):
        SampleRecorder(tmp_path / "t", None, relabelled, append=True).close()
    with pytest.raises(InvalidArgument, match="cannot append"):
        SampleRecorder(tmp_path / "t", None, replace(maze_space(), grids={}), append=True)


def test_version_1_refuses_maps(tmp_path):
    with pytest.raises(InvalidArgument, match="grids"):
        SampleRecordingVecEnv(EnvList(Maze, 1), tmp_path / "t", version=1)
    with pytest.raises(InvalidArgument, match="grids"):
        msgpack.packb(EnvList(Maze, 1).reset(), default=ragged_buffer_encode)
