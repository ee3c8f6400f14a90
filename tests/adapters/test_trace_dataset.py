import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader

from entity_gym import make_vec, random_actions
from entity_gym.adapters.padding import Padding
from entity_gym.adapters.torch import TraceDataset, padded_tensors
from entity_gym.errors import InvalidArgument
from entity_gym.ragged import RaggedBufferF32
from entity_gym.serialization import SampleRecordingVecEnv, Trace

# A machine may have one core, and forking beside torch's threads is what DataLoader does.
pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*use of fork.. may lead to deadlocks"
)


def record(path, version):
    """By episode and step: the cherries, the pick and its log-probability. And the returns."""
    frames, returns, rng = {}, np.zeros(40), np.random.default_rng(0)
    inner = make_vec("CherryPick", 4, seed=0, num_cherries=6)
    with SampleRecordingVecEnv(inner, path, version=version) as vec:
        batch = vec.reset()
        for step in range(30):
            actions = random_actions(batch, vec.action_space(), rng)
            picks, logprobs = actions["Pick Cherry"].as_array(), -rng.random((4, 1, 1), np.float32)
            episodes = step // 3 * 4 + np.arange(4)
            for slot, episode in enumerate(episodes.tolist()):
                cherries = batch.features["Cherry"][slot].as_array().ravel().tolist()
                frames[episode, step % 3] = cherries, [picks[slot, 0]], [logprobs[slot, 0, 0]]
            batch = vec.act(actions, None, {"Pick Cherry": RaggedBufferF32.from_array(logprobs)})
            returns[episodes] += batch.reward
            vec.sample_recorder.flush()  # Ends a record, so that there are many to share out.
    return frames, returns


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "picks.trace"
    return path, *record(path, version=2)


def frames_of(loader):
    frames = []
    for batch in loader:
        fields = (
            batch.obs.features["Cherry"],
            batch.actions["Pick Cherry"],
            batch.logprobs["Pick Cherry"],
        )
        for i, key in enumerate(zip(batch.episode.tolist(), batch.step.tolist(), strict=True)):
            rows = [values[ends[i] : ends[i + 1], 0].tolist() for values, ends in fields]
            frames.append((key, tuple(rows)))
    return frames


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("workers", [0, 1, 3])
def test_each_frame_comes_once(recorded, workers, shuffle):
    path, frames, _ = recorded
    loader = DataLoader(TraceDataset(path, 16, shuffle), batch_size=None, num_workers=workers)
    assert sorted(frames_of(loader)) == sorted(frames.items())
    sizes = [len(batch.step) for batch in loader]
    assert max(sizes) == 16
    # Each worker has a share, and so a last minibatch of its own.
    assert sum(size < 16 for size in sizes) == max(workers, 1)


def test_spawned_workers_and_a_filter_on_returns(recorded):
    path, frames, returns = recorded
    dataset = TraceDataset(path, 16, min_return=0.1)
    loader = DataLoader(dataset, batch_size=None, num_workers=2, multiprocessing_context="spawn")
    good = [(key, frame) for key, frame in frames.items() if returns[key[0]] >= 0.1]
    assert 0 < len(good) < len(frames)
    assert sorted(frames_of(loader)) == sorted(good)


def test_a_version_1_file_and_samples_in_memory(tmp_path):
    frames, _ = record(tmp_path / "old.trace", version=1)
    trace = Trace.load(tmp_path / "old.trace")
    for source in (trace, Trace(trace.action_space, trace.obs_space, list(trace.samples))):
        loader = DataLoader(TraceDataset(source, 7), batch_size=None, num_workers=2)
        assert sorted(frame for _, frame in frames_of(loader)) == sorted(frames.values())


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_each_pass_has_a_new_order_that_follows_torchs_seed(recorded, options):
    def two_passes():
        torch.manual_seed(0)
        loader = DataLoader(TraceDataset(recorded[0], 16), batch_size=None, **options)
        return frames_of(loader), frames_of(loader)

    first, second = two_passes()
    assert first != second
    assert two_passes() == (first, second)


def test_a_transform_can_pad(recorded):
    path, frames, _ = recorded
    trace = Trace.load(path)
    padding = Padding(trace.obs_space, trace.action_space, {"Cherry": 6, "Player": 1})

    def pad(sample):
        padded = padding.pad(sample.obs)
        return padded_tensors(padded), padded.pad_actions(sample.actions)

    picked = []
    dataset = TraceDataset(trace, 16, transform=pad)
    for obs, actions in DataLoader(dataset, batch_size=None, num_workers=2):
        slots = actions["Pick Cherry"][:, 6:]
        picked += obs.features["Cherry"][..., 0].gather(1, slots).ravel().tolist()
    assert sorted(picked) == sorted(cherries[pick] for cherries, [pick], _ in frames.values())


def test_a_minibatch_moves_to_a_device(recorded):
    batch = next(iter(TraceDataset(recorded[0], 4))).to("meta")
    assert batch.obs.features["Cherry"].offsets.is_meta
    assert batch.actions["Pick Cherry"].values.is_meta


def test_a_wrong_size_is_refused_at_once(recorded):
    with pytest.raises(InvalidArgument, match="batch_size must be an integer of at least 1"):
        TraceDataset(recorded[0], 0)
