import pytest

from entity_gym.env import (
    AddMetricsWrapper,
    Entity,
    EnvList,
    EnvWrapper,
    Metric,
    ObsSpace,
    TimeLimit,
    ValidatingEnv,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import SnakeDuel
from entity_gym.testing import check_vec_env
from tests.support.batches import choices, column, rollout, rows
from tests.support.games import (
    Relay,
    obs,
)


def steps(batch):
    return [sequence[0][0] for sequence in rows(batch.features["A"])]


def test_a_game_takes_adjacent_slots_and_each_player_gets_its_own_actions(vectorize):
    vec = vectorize(Relay, 3)
    batch = vec.reset()
    assert (len(vec), vec.num_players, batch.env_ids.tolist()) == (9, 3, list(range(9)))
    assert [sequence[0][1] for sequence in rows(batch.features["A"])] == [0, 1, 2] * 3
    batch = vec.act({"Move": choices([2], [], [], [0], [], [], [1], [], [])})
    assert batch.reward.tolist() == [3, 1, 1, 1, 1, 1, 2, 1, 1]
    assert column(batch.action_masks["Move"].actors) == [[], [0], []] * 3
    assert vec.render()[:, 0, 0, 0].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_a_player_who_is_out_waits_for_the_others(vectorize):
    batches = [batch[:3] for batch in rollout(vectorize(Relay, 2), 5)]
    assert [batch.done.tolist() for batch in batches[2:]] == [
        [1, 0, 0],
        [1, 1, 0],
        [1, 1, 1],
        [0] * 3,
    ]
    assert [batch.final.env_ids.tolist() for batch in batches[2:5]] == [[0], [1], [2]]
    assert [steps(batch.final) for batch in batches[2:5]] == [[2], [3], [4]]
    assert column(batches[3].action_masks["Move"].actors) == [[], [], []]
    assert (batches[4].reward.tolist(), steps(batches[4])) == ([0, 0, 1], [0, 0, 0])


def test_each_players_episode_is_counted_once(vectorize):
    batches = rollout(AddMetricsWrapper(vectorize(Relay, 1)), 8)
    lengths = sum((batch.metrics["episode_length"] for batch in batches), Metric())
    assert lengths == Metric(6, 2 * (2 + 3 + 4), 2, 4)


def test_games_restart_and_resize_whole(vectorize):
    vec = vectorize(Relay, 2, autoreset=False)
    assert steps(rollout(vec, 6)[-1]) == [4, 4, 4, 5, 5, 5]
    with pytest.raises(InvalidArgument, match="all of slots 3 to 5"):
        vec.reset_where([3])
    assert steps(vec.reset_where([3, 4, 5])) == [4, 4, 4, 0, 0, 0]
    assert vec.resize(3).done.tolist() == [True] * 3 + [False] * 6
    assert len(vec.resize(1)) == len(vec) == 3


@pytest.mark.parametrize("wrap", [ValidatingEnv, lambda env: EnvWrapper(ValidatingEnv(env))])
def test_wrappers_and_filters_apply_to_every_player(vectorize, wrap):
    vec = vectorize(lambda: wrap(TimeLimit(Relay(), 2)), 1)
    vec.reset(ObsSpace(entities={"A": Entity(["y"])}))
    vec.act({"Move": choices([0], [], [])})
    batch = vec.act({"Move": choices([], [0], [])})
    assert (batch.done.all(), batch.truncated.tolist()) == (True, [False, True, True])
    assert column(batch.final.features["A"]) == [[0], [1], [2]]


class Forgetful(Relay):
    def observe(self, rewards):
        return super().observe(rewards)[: 3 - self.step]


class Undead(Relay):
    def observe(self, rewards):
        return [obs(done=self.step == 1 and player == 0) for player in range(3)]


@pytest.mark.parametrize(
    ("game", "message"),
    [
        pytest.param(
            Forgetful,
            "a list of 3 observations, got 2",
            marks=pytest.mark.not_in("numpy", reason="arrays have a row for every player"),
        ),
        (Undead, "player 0 was done"),
    ],
)
@pytest.mark.not_in("c", reason="the header asks for each player, and keeps one out by itself")
def test_games_that_break_the_rules(vectorize, game, message):
    with pytest.raises(InvalidObservation, match=f"env 0: .*{message}"):
        rollout(vectorize(game, 1), 2)


@pytest.mark.parametrize("game", [Relay, SnakeDuel])
def test_conformance(vectorize, game):
    vec = vectorize(game, 3)
    assert rollout(vec, 20) == rollout(EnvList(game, 3, seed=0), 20)
    check_vec_env(vec, max_steps=30)
