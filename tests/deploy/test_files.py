"""What an exported file holds, and what is refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")
pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

import onnx
from click.testing import CliRunner

import entity_gym
from entity_gym import make_vec
from entity_gym.cli import main
from entity_gym.deploy import OnnxAgent
from entity_gym.env import EnvList, GlobalCategoricalActionMask, Observation
from entity_gym.errors import CheckpointError, InvalidArgument, InvalidObservation, InvalidState
from entity_gym.learn import PolicyAgent, evaluate, export, load_policy
from entity_gym.learn._checkpoint import Checkpoint, write_checkpoint
from entity_gym.learn._export_check import require_same_decisions
from tests.adapters.games import Jumble
from tests.deploy.conftest import RELEASED_RUN
from tests.deploy.support import Field, assert_same_decision, observations
from tests.learn.support import Lottery, scrambled


def with_metadata(path, folder, **changes):
    """A copy of the file. None removes an entry."""
    model = onnx.load(path)
    entries = {each.key: each.value for each in model.metadata_props} | changes
    onnx.helper.set_model_props(model, {k: v for k, v in entries.items() if v is not None})
    onnx.save(model, folder / "changed.onnx")
    return folder / "changed.onnx"


@pytest.mark.parametrize("encoder", ["views", "attention"])
def test_it_is_one_valid_model_without_a_path_of_this_machine(request, encoder):
    _, path = request.getfixturevalue(encoder)
    onnx.checker.check_model(path, full_check=True)
    assert list(path.parent.iterdir()) == [path]
    for text in Path(entity_gym.__file__).parent, Path(torch.__file__).parent, path.parent:
        assert str(text).encode() not in path.read_bytes()


def test_it_holds_the_spaces_with_their_hints(views):
    agent = OnnxAgent(views[1], env=Field())
    assert (agent.obs_space, agent.action_space) == (Field().obs_space(), Field().action_space())
    assert agent.obs_space.entities["Wall"].anchor == "Unit"
    assert (agent.env_name, agent.env_kwargs) == (None, {})


def test_a_clone_names_its_game_and_predicts_no_return(tmp_path):
    policy, path = scrambled(Lottery()), tmp_path / "agent.onnx"
    write_checkpoint(Checkpoint(policy, "cloning", "Lottery", {"long": 5}).arrays(), tmp_path)
    export(tmp_path, path)
    agent, obs = OnnxAgent(path, seed=1, env=EnvList(Lottery, 1)), Lottery().reset()
    assert (agent.env_name, agent.env_kwargs) == ("Lottery", {"long": 5})
    decision = agent.act(obs)
    assert np.isnan(decision[1])
    assert_same_decision(decision, PolicyAgent(policy, seed=1).act(obs))


def test_other_spaces_are_refused_with_the_difference(attention):
    class Wider(Jumble):
        def obs_space(self):
            return replace(super().obs_space(), global_features=["g", "h"])

    with pytest.raises(InvalidArgument, match=r"\['g'\] in the policy, \['g', 'h'\] here"):
        OnnxAgent(attention[1], env=Wider())
    with pytest.raises(InvalidArgument, match='type "A": .* in the policy, absent here'):
        OnnxAgent(attention[1], env=make_vec("Xor", 1))
    with pytest.raises(InvalidArgument, match=r"\['g'\] in the policy, \['g', 'h'\] here"):
        evaluate(OnnxAgent(attention[1]), EnvList(Wider, 1), 1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"features": {"Ghost": [[1]]}}, 'does not fit the policy: .*"Ghost" is not declared'),
        ({"features": {"Card": [[1, 2]]}}, "does not fit the policy: .*2 values for 1 feature"),
        ({"grids": {}}, '"map" is missing'),
        ({"features": {"Card": [[np.inf]]}}, '"Card" holds NaN or infinity'),
        ({"global_features": [np.nan]}, "global_features holds NaN"),
        ({"grids": {"map": np.full((4, 5, 2), np.nan)}}, '"map" holds NaN'),
        ({"actions": {"vote": GlobalCategoricalActionMask([0, 0])}}, '"vote" .* allows no choice'),
    ],
)
def test_a_bad_observation_is_refused(views, fields, message):
    sound = {"global_features": [0], "grids": {"map": np.zeros((4, 5, 2))}}
    with pytest.raises(InvalidObservation, match=message):
        OnnxAgent(views[1]).act(Observation(**sound | fields, reward=0, done=False))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "not one from `entity-gym export`"),
        ({"version": "2"}, "it is version 2 .* reads version 1"),
        ({"env_name": '"Xor"'}, "its checksum is wrong"),
        ({"checksum": None, "obs_space": None}, "it lacks 'obs_space'"),
        ({"checksum": None, "action_space": "[{}]"}, "'name'"),
    ],
)
def test_a_foreign_a_newer_and_a_changed_file_are_refused(attention, tmp_path, changes, message):
    with pytest.raises(CheckpointError, match=f"cannot load .*changed.onnx.*{message}"):
        OnnxAgent(with_metadata(attention[1], tmp_path, **changes))


def test_a_file_that_was_changed_on_purpose_runs_without_its_checksum(attention, tmp_path):
    changed = OnnxAgent(with_metadata(attention[1], tmp_path, checksum=None), greedy=True)
    [obs] = observations(Jumble(), 1)
    assert changed.act(obs) == OnnxAgent(attention[1], greedy=True).act(obs)


def test_a_damaged_or_missing_file_is_refused(attention, tmp_path):
    policy, data = attention[0], attention[1].read_bytes()
    weights = policy._encoder.norm.weight.detach().numpy().tobytes()
    assert weights in data
    path = tmp_path / "agent.onnx"
    with pytest.raises(InvalidArgument, match="there is no file"):
        OnnxAgent(path)
    for damaged in b"", b"text", data[: len(data) // 2], data.replace(weights, weights[::-1]):
        path.write_bytes(damaged)
        with pytest.raises(CheckpointError, match="it is damaged"):
            OnnxAgent(path)


@pytest.mark.parametrize(
    ("folder", "name", "message"),
    [
        ("nowhere", "agent.onnx", "there is no run in"),
        (RELEASED_RUN, "agent.npz", 'ends in ".onnx"'),
        (RELEASED_RUN, "missing/agent.onnx", "cannot write"),
    ],
)
def test_the_command_refuses_a_wrong_path_and_writes_nothing(tmp_path, folder, name, message):
    result = CliRunner().invoke(main, ["export", str(folder), str(tmp_path / name)])
    assert result.exit_code == 2
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_the_trial_of_a_new_file_notices_other_decisions(attention):
    policy = load_policy(RELEASED_RUN)
    policy._heads[0].logits.bias.data[0] += 1
    with pytest.raises(InvalidState, match='the export gives (.|\n)* for the action "move"'):
        require_same_decisions(policy, attention[1])


def test_a_policy_that_has_diverged_is_refused(tmp_path):
    policy = load_policy(RELEASED_RUN)
    policy._value.bias.data.fill_(np.nan)
    with pytest.raises(InvalidArgument, match="NaN or infinite"):
        export(policy, tmp_path / "agent.onnx")
