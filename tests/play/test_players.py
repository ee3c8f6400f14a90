"""Players that need no torch, in `eval`, `compare`, `record` and `play`."""

import json
import shlex
import threading
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from entity_gym._play import Tournament, evaluate_player, load_player
from entity_gym._play.tournament import ratings
from entity_gym.cli import main
from entity_gym.env import EnvList, VecEnvWrapper
from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.examples import Count
from entity_gym.ragged import RaggedBufferI64
from entity_gym.serialization import Trace
from tests.native.support import HAS_COMPILER
from tests.support.hands import HOME, Counting, Hands, Paper, Rock

GAME = f"--env {HOME}:Hands"


def run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def answer(command):
    return json.loads(run(f"{command} --json").splitlines()[-1])


def evaluation(player, opponent, vec, episodes=20, max_steps=100):
    return evaluate_player(load_player(player), vec, episodes, 0, max_steps, load_player(opponent))


@pytest.mark.parametrize("options", ["", "--processes 2", "--kwargs '{\"players\": 3}'"])
def test_eval_tells_a_bot_of_each_start_and_counts_wins(options):
    result = answer(f"eval {HOME}:Paper --opponent {HOME}:Counting {GAME} --episodes 300 {options}")
    assert (result["wins"], result["draws"]) == (300, 0)
    assert result["mean_return"] == pytest.approx(-sum(result["player_returns"][1:]))
    # Games that are done early would add more short episodes, if they went on.
    assert result["metrics"] == {"rounds": pytest.approx(result["mean_length"], abs=1e-9)}


def test_eval_prints_the_results_and_the_metrics():
    output = run(f"eval {HOME}:Rock --opponent {HOME}:Paper {GAME} --episodes 5")
    assert "wins 0, draws 0, losses 5\nenv/rounds " in output


@pytest.mark.parametrize("backend", ["python", *["c"] * HAS_COMPILER])
def test_the_shipped_bot_plays_on_each_backend(backend):
    bot = "entity_gym.examples:SkirmishBot"
    result = answer(f"compare {bot} random --env Skirmish --games 4 --seed 0 --backend {backend}")
    assert result["wins"] == [[0, 4], [0, 0]]


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("opponent", [Counting, Counting(), lambda: Counting()])
def test_each_slot_has_its_own_agent(opponent, autoreset):
    vec = EnvList(partial(Hands, 3), 4, autoreset=autoreset)
    assert evaluation(Paper, opponent, vec).wins == 20
    assert vec.autoreset == autoreset


@pytest.mark.parametrize("max_steps", [2, 100])
@pytest.mark.parametrize("wrap", [lambda vec: vec, VecEnvWrapper], ids=["own", "from batches"])
def test_a_bot_sees_each_reward_of_its_episode_and_none_of_the_last(wrap, max_steps):
    class Winning(Paper):
        def act(self, obs):
            seen.add((obs.global_features[1] > 0, obs.reward, obs.done))
            return super().act(obs)

    seen = set()
    evaluation(Winning, Rock, wrap(EnvList(Hands, 4)), 40, max_steps)
    assert seen == {(False, 0, False), (True, 1, False)}


class Older(Paper):
    """It has no `start_episode`, and notes its first observations."""

    def act(self, obs):
        if not obs.global_features[1]:
            self.firsts.append((obs.reward, obs.done))
        return super().act(obs)


class Newer(Older):
    def start_episode(self):
        pass


@pytest.mark.parametrize(("bot", "later"), [("Older", (1, True)), ("Newer", (0, False))])
def test_in_record_only_an_older_bot_is_shown_the_last_ending(bot, later, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Older, "firsts", [], raising=False)
    run(f"record t {GAME} --agent {__name__}:{bot} --opponent {HOME}:Rock --steps 9")
    assert Older.firsts[0] == (0, False)
    assert set(Older.firsts[1:]) == {later}


def test_spare_games_do_not_add_only_their_short_episodes_to_the_metrics():
    vec = EnvList(Hands, 30)
    results = [evaluation(Paper, Rock, vec, episodes) for episodes in (1, 30)]
    assert (results[0].wins, results[0].episodes) == (1, 1)
    assert results[0].mean_length < 3  # So some spare games outlast it.
    assert results[0].metrics == {"rounds": pytest.approx(results[1].mean_length)}


@pytest.mark.parametrize("as_object", [False, True])
def test_a_function_gets_whole_batches_that_show_where_episodes_end(as_object):
    def rock(batch):
        ends.append(batch.done.sum())
        actors = batch.action_masks["show"].actors.size1()
        return {"show": RaggedBufferI64.from_flattened(np.zeros((actors.sum(), 1), "i8"), actors)}

    class Scripted:
        def act(self, batch):
            return rock(batch)

        __call__ = act

    ends = []
    assert evaluation(Paper, Scripted() if as_object else rock, EnvList(Hands, 1), 6).wins == 6
    assert sum(ends) == 2 * 5


@pytest.mark.parametrize("answer", [({}, 0), {}])
def test_a_wrong_answer_names_its_bot(answer):
    class Careless(Rock):
        def act(self, obs):
            return answer

    with pytest.raises(InvalidAction, match=r"^Careless: act"):
        evaluation(Paper, Careless, EnvList(Hands, 1))


def test_an_agent_that_cannot_be_copied_is_refused():
    locked = Rock()
    locked.lock = threading.Lock()
    with pytest.raises(InvalidArgument, match="its own copy of the agent Rock.*give its class"):
        evaluation(Paper, locked, EnvList(Hands, 1))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"eval nothing {GAME}", 'there is no run in "nothing". A player is "random", the'),
        (f"eval {HOME}:Rock", "Missing option '--env'"),
        (f"eval {HOME}:Hands {GAME}", "must give an Agent"),
        (f"eval entity_gym.runner:Agent {GAME}", "must define act"),
        (f"compare random {GAME}", "at least two players"),
        ("eval random --opponent random --env Count", "this one has one player"),
    ],
)
def test_mistakes_are_named(command, message):
    assert message in " ".join(run(command, 2).split())


def test_compare_counts_each_pair_and_ranks_the_players():
    players = f"{HOME}:Rock {HOME}:Paper {HOME}:Counting"
    result = answer(f"compare {players} {GAME} --games 7")
    assert result["players"] == players.split()
    assert result["wins"] == [[0, 0, 0], [7, 0, 7], [0, 0, 0]]
    assert result["draws"] == [[0, 0, 7], [0, 0, 0], [7, 0, 0]]
    rock, paper, same = result["ratings"]
    assert (rock, paper) == pytest.approx((same, -2 * rock))
    first_row = run(f"compare {players} {GAME} --games 7").splitlines()[1].split()
    assert first_row[:3] + first_row[-2:] == ["1", f"{HOME}:Paper", f"{paper:+.0f}", *["7-0-0"] * 2]


def test_swapped_seats_cancel_a_head_start():
    result = answer(f"compare {HOME}:Rock {HOME}:Rock {GAME} --kwargs '{{\"head_start\": 1}}'")
    assert (result["wins"], result["ratings"]) == ([[0, 100], [100, 0]], [0, 0])


def test_both_seatings_get_the_same_games_and_no_seed_comes_twice():
    class Watching(Rock):
        def act(self, obs):
            seat, _, luck = obs.global_features
            seen[int(seat)].add(luck)
            return super().act(obs)

    seen = [set(), set()]
    Tournament(EnvList(Hands, 3), 0, 10).match(load_player(Watching), load_player("random"), 18)
    assert seen[0] == seen[1]
    assert len(seen[0]) == 9


def test_players_of_a_game_for_one_are_compared_on_the_same_episodes():
    players = [load_player("random"), load_player("random")]
    assert Tournament(EnvList(Count, 4), 0, 10).standings(players, 9).draws == [[0, 9], [9, 0]]


def test_ratings_follow_the_odds_and_their_errors_the_number_of_games():
    # With the added draw, the score is 100 to 10.
    elo, errors = ratings(np.array([[0, 99], [9, 0]]), np.array([[0, 1], [1, 0]]))
    assert elo == pytest.approx([200, -200])
    of_difference = 400 / np.log(10) * (1 / 100 + 1 / 10) ** 0.5
    assert errors == pytest.approx([of_difference / 2] * 2)

    ladder = np.triu(np.full((8, 8), 100_000), 1)
    elo, errors = ratings(ladder, 0 * ladder)
    assert (np.diff(elo) < -1000).all()
    assert elo.mean() == pytest.approx(0, abs=1e-3)


def test_record_seats_an_opponent(tmp_path):
    path = (tmp_path / "t").as_posix()
    run(f"record '{path}' {GAME} --agent {HOME}:Paper --opponent {HOME}:Counting --steps 9")
    shown = [each.actions["show"].as_array().ravel().tolist() for each in Trace.load(path).samples]
    assert shown[:9] == [[1, 0]] * 9


def test_play_takes_random_players_and_a_bot_for_each_seat():
    three = "--kwargs '{\"players\": 3}' --seed 1"
    assert "Total reward" in run(f"play {GAME} {three} --agent random --opponent {HOME}:Counting")


class Hopeful(Paper):
    def act(self, obs):
        return super().act(obs)[0], 1.5


def test_record_stores_the_values_of_the_seats_that_predict_one(tmp_path):
    path = (tmp_path / "t").as_posix()
    run(f"record '{path}' {GAME} --agent {__name__}:Hopeful --opponent random --steps 3")
    values = [each.values for each in Trace.load(path).samples[:3]]
    np.testing.assert_equal(values, [[1.5, np.nan]] * 3)
