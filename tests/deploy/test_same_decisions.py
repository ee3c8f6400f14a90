"""An exported policy decides as the policy does."""

import json
import pickle
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")
pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

import onnxruntime
from click.testing import CliRunner

from entity_gym.cli import main
from entity_gym.deploy import OnnxAgent
from entity_gym.env import CategoricalActionMask, Observation, SelectEntityActionMask
from entity_gym.learn import PolicyAgent
from tests.adapters.games import Jumble
from tests.deploy.support import Field, assert_same_decision, observations

GAMES = {"views": Field, "attention": Jumble}
SCENES = {
    "as in training": {},
    "no entities": {"most": 0},
    "one or none of a type": {"most": 1},
    "all hidden": {"hide": 1},
    "none hidden": {"hide": 0},
    "crowds": {"most": 90},
}


@pytest.fixture(params=GAMES)
def exported(request):
    return *request.getfixturevalue(request.param), GAMES[request.param]


@pytest.mark.parametrize("scene", SCENES)
def test_with_the_same_seed_it_draws_the_same_actions_step_after_step(exported, scene):
    policy, path, game = exported
    agent, original = OnnxAgent(path, seed=1), PolicyAgent(policy, seed=1)
    for obs in observations(game(**SCENES[scene]), 12):
        assert_same_decision(agent.act(obs), original.act(obs))


def test_a_greedy_one_takes_the_same_actions(exported):
    policy, path, game = exported
    agent, original = OnnxAgent(path, greedy=True), PolicyAgent(policy, greedy=True)
    for obs in observations(game(hide=0), 12):
        assert_same_decision(agent.act(obs), original.act(obs))


def test_hidden_entities_change_the_value_and_no_bit_of_an_action(exported):
    _, path, game = exported
    one, other = OnnxAgent(path, seed=1), OnnxAgent(path, seed=1)
    for obs in observations(game(), 6):
        haunted = deepcopy(obs)
        # A type that acts only by id. Its rows come last, so no id changes.
        name = "B" if game is Jumble else "Wall"
        width = len(game().obs_space().entities[name].features)
        haunted.features[name] = [*obs.features[name], *[[2] * width] * 40]
        haunted.visible[name] = [*obs.visible[name], *[False] * 40]
        if name in obs.ids:
            haunted.ids[name] = [*obs.ids[name], *range(40)]
        (actions, value), (same_actions, other_value) = one.act(obs), other.act(haunted)
        assert actions == same_actions
        assert value != other_value


def test_the_memory_is_cleared_by_a_new_episode_and_not_shared_with_another_player(views):
    agent, [obs] = OnnxAgent(views[1], greedy=True), observations(Field(), 1)
    first, second = agent.act(obs), agent.act(obs)
    assert first[1] != second[1]
    agent.start_episode()
    assert agent.act(obs) == first
    assert agent._for_another_player().act(obs) == first
    assert pickle.loads(pickle.dumps(agent)).act(obs) == second
    assert agent.act(obs) == second


def test_another_player_draws_from_the_same_generator(attention):
    agent, alone = OnnxAgent(attention[1], seed=1), OnnxAgent(attention[1], seed=1)
    for obs, player in zip(
        observations(Jumble(), 6), [agent, agent._for_another_player()] * 3, strict=True
    ):
        assert player.act(obs) == alone.act(obs)


def test_as_a_player_of_a_command_it_follows_the_seed(attention):
    def mean_return(seed):
        options = ["--env", "tests.deploy.support:PaidByVote", "--episodes", "20", "--json"]
        result = CliRunner().invoke(main, ["eval", str(attention[1]), *options, "--seed", seed])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["mean_return"]

    assert mean_return("1") == mean_return("1") != mean_return("2")


def test_another_engine_gets_the_same_from_the_documented_inputs(attention):
    policy, path = attention
    obs = Observation(
        global_features=[0.5],
        features={"A": [[100, 0.1, 0.2], [101, 0.7, 0.4]], "B": [[200]]},
        visible={"A": [False, True]},
        actions={
            "move": CategoricalActionMask([("B", 0), ("A", 1)], mask=[[1, 0, 1], [1, 1, 1]]),
            "pick": SelectEntityActionMask(actor_types=["B"], actee_types=["B", "A"]),
        },
        reward=0,
        done=False,
    )
    inputs = {
        "global_features": np.float32([0.5]),
        "features/A": np.float32(obs.features["A"]),
        "visible/A": np.array([False, True]),
        "features/B": np.float32([[200]]),
        "visible/B": np.array([True]),
        "actors/move": np.int64([2, 1]),
        "mask/move": np.array([[1, 0, 1], [1, 1, 1]], bool),
        "actors/pick": np.int64([2]),
        "actees/pick": np.int64([2, 0, 1]),
        "mask/pick": np.ones((1, 3), bool),
        "actors/push": np.int64([]),
        "mask/vote": np.ones((1, 2), bool),
    }
    names = ["probs/move", "probs/pick", "mean/push", "value"]
    move, pick, push, value = onnxruntime.InferenceSession(path).run(names, inputs)
    actions, expected = PolicyAgent(policy).act(obs)
    np.testing.assert_allclose(move, actions["move"].probs, atol=1e-4)
    np.testing.assert_allclose(pick, actions["pick"].probs, atol=1e-4)
    np.testing.assert_allclose(value, [expected], atol=1e-4)
    assert (move[0, 1], push.shape) == (0, (0, 2))


def test_it_plays_without_importing_torch(views):
    code = """
import pickle, sys
from entity_gym.deploy import OnnxAgent
decision = OnnxAgent(sys.argv[1], seed=1).act(pickle.load(sys.stdin.buffer))
assert not {"torch", "onnx", "onnxscript"} & set(sys.modules)
pickle.dump(decision, sys.stdout.buffer)
"""
    (policy, path), [obs] = views, observations(Field(), 1)
    reply = subprocess.check_output([sys.executable, "-c", code, path], input=pickle.dumps(obs))
    assert_same_decision(pickle.loads(reply), PolicyAgent(policy, seed=1).act(obs))
