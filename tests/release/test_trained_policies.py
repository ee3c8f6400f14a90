"""What the release trained acts as it did, and trains on."""

import pickle

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.learn import Config, PolicyAgent, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.learn._config import NETWORK_SETTINGS
from tests.learn.conftest import _one_torch_thread  # noqa: F401
from tests.release import probes

pytestmark = pytest.mark.parametrize("name", probes.TRAINED)


@pytest.fixture(scope="module")
def runs(in_release):
    return in_release(probes.trained_runs)


def assert_as_before(name, policy, agent, expected):
    torch.testing.assert_close(probes.judged(name, policy, agent), expected, atol=1e-4, rtol=1e-4)


def test_a_checkpoint_gives_the_same_probabilities_and_values(runs, name, tmp_path):
    checkpoint, _, expected = runs[name]
    (tmp_path / "checkpoint.npz").write_bytes(checkpoint)
    policy = load_policy(tmp_path, probes.foggy(name))
    assert_as_before(name, policy, PolicyAgent(policy, seed=0), expected)


def test_pickles_do_too(runs, name):
    _, pickled, expected = runs[name]
    config, policy, agent = pickle.loads(pickled)
    assert config == policy.config
    assert (config.encoder, config.memory, config.rollout_steps) == ("attention", 0, 4)
    assert_as_before(name, policy, agent, expected)


@pytest.mark.parametrize("made_by", ["for_env", "the constructor"])
def test_a_program_that_names_no_encoder_resumes(runs, name, made_by, tmp_path):
    (tmp_path / "checkpoint.npz").write_bytes(runs[name][0])
    before = load_policy(tmp_path).config
    config = Config.for_env(name, **probes.BRIEF, steps=48)
    if made_by == "the constructor":
        known = {n: getattr(before, n) for n in ("layers", "relative_to", "position_features")}
        config = Config(**probes.BRIEF, steps=48, **known)
    after = train(probes.foggy(name), config, tmp_path, resume=True).config
    assert all(getattr(after, each) == getattr(before, each) for each in NETWORK_SETTINGS)
    resumed = Checkpoint.load(tmp_path)
    assert (resumed.steps, resumed._moments["step/_value.weight"]) == (48, 3)
