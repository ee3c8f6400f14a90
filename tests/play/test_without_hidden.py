"""`Observation.without_hidden`, and the answers that are made from it."""

import io
import pickle
from math import nan

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import (
    CategoricalAction,
    CategoricalActionMask,
    ContinuousActionMask,
    EnvList,
    Observation,
    SelectEntityActionMask,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.env._internal import (
    completed,
    encode_actions,
    encode_probabilities,
    observations_of,
    whole_answer,
)
from entity_gym.env._observation import ObservationChecker
from entity_gym.errors import InvalidAction, InvalidObservation
from entity_gym.runner import Agent, CliRunner
from tests.serialization.support import Everything
from tests.support.batches import column, rows

SPACES = Everything().obs_space(), Everything().action_space()
A0, A1, A2, B0, B1 = ("A", 0), ("A", 1), ("A", 2), ("B/b", 0), ("B/b", 1)


def scene(by_types):
    """A0 and B0 are hidden, and A1 may aim only at B0."""
    a = {"actor_types": ["A"]} if by_types else {"actor_ids": [A0, A1, A2]}
    b = {"actee_types": ["B/b"]} if by_types else {"actee_ids": [B0, B1]}
    return Observation(
        global_features=[0],
        features={"A": [[0, 0], [1, 1], [2, 2]], "B/b": np.zeros((2, 0))},
        visible={"A": [False, True, True], "B/b": np.array([[False], [True]])},
        actions={
            "move": CategoricalActionMask(**a, mask=[[0, 1, 1], [1, 0, 0], [0, 0, 1]]),
            "aim": SelectEntityActionMask(**a, **b, mask=[[0, 1], [1, 0], [1, 1]]),
            "push": ContinuousActionMask(**a),
        },
        reward=0,
        done=False,
    )


class Fair(Agent):
    """Acts at random on what it sees, and gives its probabilities."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, obs):
        obs = completed(obs, *SPACES).without_hidden()
        drawn = random_actions(batch_obs([obs], *SPACES), SPACES[1], self.rng)
        actions = action_index_to_actions(*SPACES, drawn, obs)
        for name in ("move", "aim"):
            allowed = np.array(obs.actions[name].mask, bool)
            if allowed.size:
                actions[name].probs = allowed / allowed.sum(axis=1, keepdims=True)
        return actions, nan


@pytest.mark.parametrize("complete", [False, True])
@pytest.mark.parametrize("by_types", [False, True])
def test_hidden_entities_go_and_the_others_keep_their_ids(by_types, complete):
    obs = completed(scene(by_types), *SPACES) if complete else scene(by_types)
    before, fair = pickle.dumps(obs), obs.without_hidden()
    assert pickle.dumps(obs) == before
    ObservationChecker(*SPACES, thorough=True).check(fair)
    assert (fair.features["A"], len(fair.features["B/b"])) == ([[1, 1], [2, 2]], 1)
    assert fair.ids == {"A": [A1, A2], "B/b": [B1]}
    assert [flags.tolist() for flags in fair.visible.values()] == [[True, True], [True]]
    move, aim, push = map(completed(fair, *SPACES).actions.get, ["move", "aim", "push"])
    assert (move.actor_ids, move.mask) == ([A1, A2], [[1, 0, 0], [0, 0, 1]])
    assert (aim.actor_ids, aim.actee_ids, aim.mask.tolist()) == ([A2], [B1], [[True]])
    assert push.actor_ids == [A1, A2]


@pytest.mark.parametrize("by_types", [False, True])
def test_an_actor_that_the_bot_did_not_see_takes_its_first_legal_choice(by_types):
    obs = scene(by_types)
    actions, _ = Fair().act(obs)
    for answer in (actions, whole_answer(actions, obs, *SPACES)):
        buffers = encode_actions([(obs, answer)], *SPACES)
        assert (column(buffers["move"]), column(buffers["aim"])) == ([[1, 0, 2]], [[1, 0, 1]])
        assert rows(buffers["push"]) == [[[0, 0], *actions["push"].values.tolist()]]
        _, logits = encode_probabilities([(obs, answer)], *SPACES)
        assert np.exp(rows(logits["aim"])[0]).tolist() == [[0, 1], [1, 0], [0, 1]]
    with pytest.raises(InvalidAction, match=r"no value for the actors .*\('A', 2\)"):
        encode_actions([(obs, actions | {"move": CategoricalAction([A1], [0], [])})], *SPACES)


class Foggy(Everything):
    def observe(self):
        obs = super().observe()
        obs.visible = {n: [self.rng.random() < 0.6 for _ in v] for n, v in obs.features.items()}
        self.shown = obs
        return obs

    def act(self, actions):
        for name in ("move", "aim"):
            assert list(actions[name].actors) == [A0, A1][: self.shown.num_entities("A")]
        assert len(actions["push"].values) == self.shown.num_entities("B/b")
        return super().act(actions)


@pytest.mark.parametrize("own", [False, True])
def test_a_strict_vectorizer_takes_every_such_answer(own):
    vec, bot = EnvList(Foggy, 20, seed=0, strict=True), Fair()
    batch = vec.reset()
    for _ in range(5):
        shown = observations_of(batch, *SPACES, np.arange(20), vec.last_obs if own else None)
        answers = [(obs, bot.act(obs)[0]) for obs in shown]
        buffers = encode_actions(answers, *SPACES)
        log_probs, _ = encode_probabilities(answers, *SPACES)
        assert np.isfinite(log_probs["aim"].as_array()).all()
        batch = vec.act(buffers)


@pytest.mark.parametrize("interactive", [False, True])
def test_the_runner_takes_them_as_moves_and_as_advice(interactive, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 500))
    game = Foggy()
    game.reseed(0)
    for _ in range(6):
        CliRunner(game, Fair(), interactive).run()
    assert capsys.readouterr().out.count("The episode is") == 6


def test_a_mask_whose_order_is_unknown_is_refused():
    obs = scene(by_types=True)
    obs.actions = {"move": CategoricalActionMask(mask=np.ones((5, 3), bool))}
    with pytest.raises(InvalidObservation, match="give it actor_types"):
        obs.without_hidden()
    assert completed(obs, *SPACES).without_hidden().actions["move"].mask.shape == (3, 3)
