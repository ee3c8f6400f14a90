import errno
import io
import json
import os
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.caps import errors_under_a_cap, needs_memory_cap

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import CategoricalActionSpace, Entity, EnvList, VecEnvWrapper
from entity_gym.errors import CheckpointError, InvalidArgument
from entity_gym.learn import Config, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint
from tests.adapters.games import Jumble
from tests.learn.support import TINY, metrics_of, same_weights
from tests.learn.test_policy import outputs, scene

SAMPLE = Path(__file__).parent / "data" / "version1"
CONFIG = Config(**TINY, steps=64)


@pytest.fixture
def run(tmp_path):
    """The sample has 64 steps of Jumble, with two layers and positions relative to A."""
    return shutil.copytree(SAMPLE, tmp_path / "run")


def arrays_of(folder):
    with np.load(folder / "checkpoint.npz") as archive:
        return dict(archive)


def test_the_sample_of_version_1_gives_what_it_gave_when_it_was_made(run):
    found, value = outputs(load_policy(run, Jumble()), scene([(3, 1, 1)]))
    for name, expected in json.loads((run / "expected.json").read_text()).items():
        torch.testing.assert_close((found | {"value": value})[name], torch.tensor(expected))
    config = load_policy(run).config
    train(EnvList(Jumble, 8), replace(config, steps=96), run, resume=True)
    assert Checkpoint.load(run).steps == 96


def test_a_checkpoint_has_the_policy_and_resumes_the_optimizer(tmp_path):
    policy = train(EnvList(Jumble, 8), CONFIG, tmp_path)
    assert same_weights(load_policy(tmp_path), policy)
    saved, loaded = arrays_of(tmp_path), Checkpoint.load(tmp_path)
    loaded.make_optimizer()
    np.testing.assert_equal(loaded.arrays(), saved)

    train(EnvList(Jumble, 8), replace(CONFIG, steps=160), tmp_path, resume=True)
    assert saved["adam/step/_value.weight"] == 2
    assert arrays_of(tmp_path)["adam/step/_value.weight"] == 5
    rows = metrics_of(tmp_path)
    assert [row["steps"] for row in rows] == [32, 64, 96, 128, 160]
    assert rows[2]["seconds"] > rows[1]["seconds"]


def test_an_interruption_inside_an_update_saves_the_one_before(tmp_path, monkeypatch):
    expected = train(EnvList(Jumble, 8), replace(CONFIG, steps=32))
    step, calls = torch.optim.Adam.step, []

    def interrupted(self):
        calls.append(step(self))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(torch.optim.Adam, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(EnvList(Jumble, 8), CONFIG, tmp_path)
    assert same_weights(load_policy(tmp_path), expected)


def test_a_failed_write_leaves_the_old_checkpoint(run, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space left")

    before = {path.name: path.read_bytes() for path in run.iterdir()}
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space left"):
        train(EnvList(Jumble, 8), replace(load_policy(run).config, steps=96), run, resume=True)
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before


def test_resuming_drops_the_metrics_from_after_the_checkpoint(run):
    (run / "metrics.csv").write_text("steps,entropy\n64,1\n96,2\n12")
    train(EnvList(Jumble, 8), replace(load_policy(run).config, steps=96), run, resume=True)
    first, second = metrics_of(run)
    assert first == {"steps": 64, "entropy": 1}
    assert second["steps"] == 96
    assert second["entropy"] != 2


def test_a_run_is_never_overwritten(run):
    before = (run / "checkpoint.npz").read_bytes()
    with pytest.raises(InvalidArgument, match="already holds a run"):
        train(EnvList(Jumble, 8), CONFIG, run)
    with pytest.raises(InvalidArgument, match="the run has layers=2, which cannot become 5"):
        train(EnvList(Jumble, 8), replace(CONFIG, layers=5), run, resume=True)
    assert (run / "checkpoint.npz").read_bytes() == before
    with pytest.raises(InvalidArgument, match="there is no run"):
        train(EnvList(Jumble, 8), CONFIG, run / "other", resume=True)


def test_a_running_run_cannot_be_resumed(tmp_path):
    class Intruder(VecEnvWrapper):
        def after_step(self, batch, slots):
            if (tmp_path / "checkpoint.npz").exists():
                train(EnvList(Jumble, 8), out=tmp_path, resume=True)
            return batch

    with pytest.raises(InvalidArgument, match="another process is training"):
        train(Intruder(EnvList(Jumble, 8)), CONFIG, tmp_path)


def test_other_spaces_are_refused_with_the_difference(run):
    class Changed(Jumble):
        def obs_space(self):
            return replace(super().obs_space(), entities={"A": Entity(["id", "y", "x"])})

        def action_space(self):
            return super().action_space() | {"move": CategoricalActionSpace(["a", "b"])}

    class Reordered(Jumble):
        def obs_space(self):
            space = super().obs_space()
            return replace(space, entities=dict(reversed(space.entities.items())))

    with pytest.raises(InvalidArgument) as refusal:
        train(EnvList(Changed, 1), out=run, resume=True)
    _, features, absent, labels = str(refusal.value).split("\n  ")
    assert features == "type \"A\": ['id', 'x', 'y'] in the policy, ['id', 'y', 'x'] here"
    assert absent == "type \"B\": ['id'] in the policy, absent here"
    assert labels.startswith('action "move"')
    with pytest.raises(InvalidArgument, match='the order: .*"A", type "B".*"B", type "A"'):
        load_policy(run, Reordered())


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_loading_unpickles_nothing(run):
    trap = Trap(run / "sprung")
    np.savez(run / "checkpoint.npz", **arrays_of(run), extra=np.array([trap]))
    with pytest.raises(CheckpointError, match="pickles are never loaded"):
        load_policy(run)
    torch.save(trap, run / "checkpoint.npz")
    with pytest.raises(CheckpointError, match="cannot load"):
        load_policy(run)
    assert not trap.path.exists()


def described(arrays, **changes):
    text = json.dumps(json.loads(arrays["description"].tobytes()) | changes)
    return {"description": np.frombuffer(text.encode(), np.uint8)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: described(arrays, version=2), "it is version 2 .* reads version 1"),
        (lambda arrays: described(arrays, config={"width": 4}), "size mismatch"),
        (lambda arrays: {"adam/exp_avg/_value.weight": np.zeros(1)}, "optimizer state of"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(run, change, message):
    arrays = arrays_of(run)
    np.savez(run / "checkpoint.npz", **arrays | change(arrays))
    with pytest.raises(CheckpointError, match=message):
        load_policy(run)


WHOLE = (SAMPLE / "checkpoint.npz").read_bytes()
DIRECTORY = WHOLE.index(b"PK\1\2")


def everything_in(folder):
    loaded = Checkpoint.load(folder)
    loaded.make_optimizer()
    return loaded.arrays()


@pytest.fixture(scope="module")
def load_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")

    def load(data):
        (folder / "checkpoint.npz").write_bytes(data)
        return everything_in(folder)

    return load


def flipped(place, bit):
    return WHOLE[:place] + bytes([WHOLE[place] ^ 1 << bit]) + WHOLE[place + 1 :]


@settings(max_examples=300)
@given(st.integers(0, len(WHOLE) - 1) | st.integers(DIRECTORY, len(WHOLE) - 1), st.integers(0, 7))
def test_a_cut_or_a_flipped_bit_is_refused_or_changes_nothing(load_bytes, place, bit):
    with pytest.raises(CheckpointError, match="cannot load"):
        load_bytes(WHOLE[:place])
    try:
        loaded = load_bytes(flipped(place, bit))
    except CheckpointError:
        return
    np.testing.assert_equal(loaded, arrays_of(SAMPLE) | {"description": loaded["description"]})
    assert bytes(loaded["description"]) == bytes(everything_in(SAMPLE)["description"])


def test_a_comment_that_swallows_the_last_entries_is_refused(load_bytes):
    entry = WHOLE.rindex(b"PK\1\2", 0, WHOLE.rindex(b"adam/step/"))
    with pytest.raises(CheckpointError, match="its directory is damaged"):
        load_bytes(flipped(WHOLE.rindex(b"PK\1\2", 0, entry) + 33, 2))


def test_a_file_that_numpy_compressed_and_one_with_a_flag_for_a_number_load(run):
    arrays = arrays_of(run)
    config = json.loads(arrays["description"].tobytes())["config"] | {"gamma": True}
    np.savez_compressed(run / "checkpoint.npz", **arrays | described(arrays, config=config))
    assert load_policy(run).config.gamma == 1
    assert same_weights(load_policy(run), load_policy(SAMPLE))


@needs_memory_cap
def test_claims_past_the_limits_are_refused_under_a_cap(tmp_path):
    arrays, header = arrays_of(SAMPLE), io.BytesIO()
    config = json.loads(arrays["description"].tobytes())["config"]
    form = {"descr": "<f4", "fortran_order": False, "shape": (10**11,)}
    np.lib.format.write_array_header_1_0(header, form)
    forgeries = {
        "400,000,000,000 bytes for .*; the limit is 8,589,934,592": ({}, header.getvalue()),
        "bytes unpacked; the limit is 67,108,864": ({}, bytes(70 << 20)),
        "width=4096.* claims at least 4[0-9,]{10} weights": ({"width": 4096}, None),
        "layers=1000000000": ({"layers": 10**9}, None),
        "layers=100 and": ({"layers": 100, "width": 1, "heads": 1}, None),
    }
    for number, (changes, member) in enumerate(forgeries.values()):
        (tmp_path / str(number)).mkdir()
        path = tmp_path / str(number) / "checkpoint.npz"
        np.savez(path, **arrays | described(arrays, config=config | changes))
        if member is not None:
            with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("policy/extra.npy", member)
    errors = errors_under_a_cap(
        "from entity_gym.learn import load_policy",
        [f"load_policy({str(tmp_path / str(number))!r})" for number in range(len(forgeries))],
    )
    for error, message in zip(errors, forgeries, strict=True):
        assert re.match(f"CheckpointError: .*{message}", error)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error_that_names_the_file_and_keeps_it(run):
    (run / "checkpoint.npz.partial").symlink_to("/dev/full")
    with pytest.raises(CheckpointError, match='cannot save ".*checkpoint.npz": No space') as caught:
        train(EnvList(Jumble, 8), out=run, resume=True)
    assert (isinstance(caught.value, OSError), caught.value.errno) == (True, errno.ENOSPC)
    assert Checkpoint.load(run).steps == 64


@pytest.mark.parametrize("damage", [b"'<f2'", b"'<f4("])
def test_damage_to_the_header_of_a_large_array_is_refused(tmp_path, damage):
    """NumPy reads no more than a header claims, and a checksum is tested only at the end."""
    train(EnvList(Jumble, 8), replace(CONFIG, encoder="attention", width=64), tmp_path)
    path = tmp_path / "checkpoint.npz"
    before, name, after = path.read_bytes().partition(b"policy/_encoder.blocks.0.expand.weight")
    path.write_bytes(before + name + after.replace(b"'<f4'", damage, 1))
    with pytest.raises(CheckpointError, match="cannot load"):
        load_policy(tmp_path)
