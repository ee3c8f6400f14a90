import numpy as np
import pytest

pytest.importorskip("pettingzoo")

from pettingzoo.utils import parallel_to_aec

from entity_gym import make, make_vec
from entity_gym.adapters.pettingzoo import to_pettingzoo
from entity_gym.env import TimeLimit
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from tests.adapters.games import Jumble, Knockout
from tests.adapters.pettingzoo_checkers import api_test, parallel_api_test, parallel_seed_test

SNAKE_SLOTS = {"SnakeHead": 2, "SnakeBody": 20, "Food": 2}
GAMES = {
    "SnakeDuel": lambda: to_pettingzoo(make("SnakeDuel"), SNAKE_SLOTS, strict=True),
    "wrapped": lambda: to_pettingzoo(TimeLimit(make("SnakeDuel"), 2), SNAKE_SLOTS),
    "players drop out": lambda: to_pettingzoo(Knockout(), 1),
    "every kind of action": lambda: to_pettingzoo(Jumble(), 4, strict=True),
}


@pytest.mark.parametrize("game", GAMES)
def test_pettingzoos_checkers_pass(game, capsys):
    parallel_api_test(GAMES[game]())
    assert "Passed" in capsys.readouterr().out
    parallel_seed_test(GAMES[game])


# The checker advises against any observation that is not one array, and against MultiDiscrete.
@pytest.mark.filterwarnings("ignore:Action space for each agent probably should be")
@pytest.mark.filterwarnings("ignore:Observation (is not a NumPy array|space for each agent)")
def test_it_also_passes_as_a_turn_based_environment(capsys):
    api_test(parallel_to_aec(GAMES["SnakeDuel"]()))
    assert "Passed" in capsys.readouterr().out


def test_players_drop_out_one_by_one():
    game = Knockout()
    env = to_pettingzoo(game, 1)
    a, b, c = env.possible_agents
    observations, _ = env.reset()
    assert [observations[agent]["actors/say"].tolist() for agent in env.agents] == [[1], [0], [1]]

    observations, *results, _ = env.step({a: [1], c: [2]})
    assert game.said == ["b", "", "c"]
    assert results == [
        {a: 1, b: 1, c: 1},
        {a: True, b: False, c: False},
        dict.fromkeys((a, b, c), False),
    ]
    assert observations[a]["features/Me"].tolist() == [[0, 1]]
    assert env.agents == [b, c]

    assert env.step({a: None, b: [2], c: [0]})[1] == {b: 2, c: 2}
    assert game.said == ["", "c", "a"]
    observations = env.step({b: [0], c: [0]})[0]
    assert observations[b]["features/Me"].tolist() == [[1, 3]]
    observations, *results, _ = env.step({c: [0]})
    assert results == [{c: 4}, {c: False}, {c: True}]
    assert observations[c]["features/Me"].tolist() == [[2, 4]]
    assert env.agents == []
    with pytest.raises(InvalidState, match="call reset"):
        env.step({})
    env.close()
    assert game.closed


def test_a_duel_plays_as_it_does_without_the_adapter():
    env = to_pettingzoo(make("SnakeDuel"), SNAKE_SLOTS, render_mode="rgb_array")
    game = make("SnakeDuel")
    game.reseed(4)
    observations, _ = env.reset(seed=4)
    for agent, obs in zip(env.agents, game.reset(), strict=True):
        assert observations[agent] in env.observation_space(agent)
        np.testing.assert_equal(
            observations[agent]["features/SnakeHead"], np.float32(obs.features["SnakeHead"])
        )
    np.testing.assert_equal(env.render(), game.render())


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_0": [0]}, '"player_2" has actors but got no action'),
        ({"player_0": [0], "player_2": [0], "player_3": [0]}, "expected a dict by the agents"),
        ([[0], [0], [0]], "got list"),
        ({"player_0": [0], "player_2": [0, 0]}, r'"player_2": action "say" needs shape \(1,\)'),
        ({"player_0": [0], "player_2": [0.5]}, "needs integers"),
        ({"player_0": [0], "player_2": [3]}, "chose 3"),
    ],
)
def test_wrong_actions_are_refused_and_the_game_goes_on(actions, message):
    env = to_pettingzoo(Knockout(), 1)
    env.reset()
    with pytest.raises(InvalidAction, match=message):
        env.step(actions)
    assert set(env.step({"player_0": [0], "player_2": [0]})[1].values()) == {1}


def test_a_vectorizer_is_refused():
    with pytest.raises(InvalidArgument, match="takes a MultiAgentEnvironment"):
        to_pettingzoo(make_vec("SnakeDuel", 1), 20)
