"""Training against other players, snapshots, and the wins in the metrics."""

import random
import shutil
from functools import partial

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import EnvList, ParallelEnvList
from entity_gym.errors import InvalidArgument
from entity_gym.learn import Config, Policy, PolicyAgent, _ppo, evaluate, load_policy, train
from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._checkpoint import Checkpoint
from tests.adapters.games import Knockout
from tests.learn.support import Hunt, metrics_of, same_weights, scrambled
from tests.play.test_players import GAME, answer, run
from tests.support.hands import HOME, Counting, Hands, Paper, Rock, Scissors

QUICK = partial(Config, hidden=16, rollout_steps=4, learning_rate=0.01)
SMALL = "--set hidden=16 --set num_envs=4 --set rollout_steps=2"


def untrained(vec):
    """A run that starts from it plays no extra rollout."""
    return Policy(vec.obs_space(), vec.action_space(), QUICK())


@pytest.mark.parametrize("vectorizer", [EnvList, partial(ParallelEnvList, num_processes=2)])
def test_it_learns_to_beat_a_bot_and_the_metrics_show_it(vectorizer, tmp_path):
    with vectorizer(Hands, 32) as vec:
        policy = train(vec, QUICK(steps=2560), tmp_path, opponent=Counting)
        assert evaluate(policy, vec, 50, seed=0, opponent=Rock).wins >= 48
    rows = metrics_of(tmp_path)
    assert rows[0]["steps"] == 32 * 4
    assert rows[0]["wins/Counting"] < 0.6 < 0.9 < rows[-1]["wins/Counting"]
    assert rows[0]["draws/Counting"] > 0.1


@pytest.mark.parametrize("autoreset", [True, False])
def test_only_the_learners_seat_is_learned_from_and_it_moves_on(monkeypatch, autoreset):
    def update(policy, optimizer, rollout, *rest):
        rollouts.append(rollout)
        return {}

    rollouts, vec = [], EnvList(partial(Hands, 3), 1, autoreset=autoreset)
    monkeypatch.setattr(_ppo, "update", update)
    train(vec, QUICK(steps=1, rollout_steps=30), init=untrained(vec), opponent=Scissors)
    (rollout,) = rollouts
    played = [(n % 3, hands) for n, game in enumerate(vec.envs[0].played) for hands in game]
    assert rollout.frames.global_features[:, 0].tolist() == [seat for seat, _ in played]
    assert rollout.actions["show"].tolist() == [hands.pop(seat) for seat, hands in played]
    assert all(others == [2, 2] for _, others in played)


def test_a_game_counts_once_all_its_players_are_out(tmp_path):
    # Whatever they do, the seats get 1, 6 and 10, and only the last two beat the others' mean.
    train(EnvList(Knockout, 1), QUICK(steps=12), tmp_path, opponent="random")
    found = [(row["mean_return"], row["wins/random"]) for row in metrics_of(tmp_path)]
    assert found == [(1, 0), (6, 1), (10, 1)]


def test_a_repeated_opponent_gets_more_games(tmp_path):
    vec = EnvList(Hands, 6)
    train(vec, QUICK(steps=240), tmp_path, init=untrained(vec), opponent=[Rock, Paper, Rock])
    assert {"wins/Rock", "wins/Paper"} <= metrics_of(tmp_path)[-1].keys()
    # In the first games, the learner starts in the first seat.
    met = [{hands[1] for game in env.played[::2] for hands in game} for env in vec.envs[:3]]
    assert met == [{0}, {0}, {1}]


def test_past_plays_snapshots_also_those_from_before_a_resume(monkeypatch, tmp_path):
    def decide(self, *given):
        met.append(self.policy)
        return usual(self, *given)

    usual, met, vec = PolicyPlayer.decide, [], EnvList(Hands, 4)
    monkeypatch.setattr(PolicyPlayer, "decide", decide)
    config = QUICK(steps=64, snapshot_steps=16, value_warmup=0)
    policy = train(vec, config, tmp_path, init=untrained(vec), opponent="past")
    kept = [load_policy(tmp_path / "snapshots" / str(steps)) for steps in (16, 32, 48, 64)]
    assert same_weights(kept[-1], policy)
    assert not same_weights(kept[0], kept[1])
    assert all(each is not policy for each in met)

    met.clear()
    train(vec, QUICK(steps=800, snapshot_steps=1000), tmp_path, resume=True)
    drawn = [[same_weights(each, snapshot) for snapshot in kept].index(True) for each in met]
    assert set(drawn) == {0, 1, 2, 3}
    assert drawn.count(3) > len(drawn) / 2


def test_a_run_that_was_killed_before_its_second_checkpoint_keeps_its_snapshots(tmp_path):
    def kill(policy, row):
        shutil.copytree(tmp_path / "run", killed)
        return True

    killed, vec = tmp_path / "killed", EnvList(Hands, 4)
    config = QUICK(steps=32, checkpoint_seconds=1e6)
    train(vec, config, tmp_path / "run", opponent="past", callback=kill)
    assert (Checkpoint.load(killed).steps, Checkpoint.load(killed / "snapshots/16").steps) == (
        0,
        16,
    )
    train(vec, out=killed, resume=True)
    assert Checkpoint.load(killed).steps == 32

    shutil.copytree(killed / "snapshots", tmp_path / "other" / "snapshots")
    with pytest.raises(InvalidArgument, match="snapshots of another run"):
        train(vec, config, tmp_path / "other", opponent="past")


def test_one_run_by_two_names_is_one_opponent(tmp_path):
    vec, rows, old = EnvList(Hands, 4), [], tmp_path / "old"
    train(vec, QUICK(steps=1), old)
    train(vec, QUICK(steps=1), opponent=[old, str(old)], callback=lambda _, row: rows.append(row))
    assert [name for name in rows[0] if "wins/" in name] == ["wins/old"]


def test_a_policy_agent_follows_the_seed_and_is_refused_for_other_spaces():
    vec = EnvList(Hands, 4)
    agent = PolicyAgent(untrained(vec))
    first, again = (evaluate(agent, vec, 12, seed=0, opponent=Rock) for _ in range(2))
    assert first == again
    with pytest.raises(InvalidArgument, match="made for other spaces"):
        evaluate(agent, EnvList(Hunt, 1), 1)


def test_tests_of_wins_do_not_change_the_training(tmp_path):
    class Careless(Hands):
        def reset(self):
            self.rng.seed(random.random())
            return super().reset()

    def trained(out, **options):
        random.seed(0)
        return train(EnvList(Careless, 4), QUICK(steps=320, win_tests=2), tmp_path / out, **options)

    tested = trained("tested", test_vec=EnvList(Careless, 8, seed=0), test_opponent=[Rock, Paper])
    assert same_weights(tested, trained("plain"))
    rows = [row for row in metrics_of(tmp_path / "tested") if "wins/test Rock" in row]
    assert [row["steps"] for row in rows] == [160, 320]
    assert all("draws/test Paper" in row for row in rows)


def test_the_command_remembers_its_opponents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "wins/test random" in run(f"train {GAME} {SMALL} --steps 16 --out self")
    rivals = f"--opponent self --opponent past --test-opponent {HOME}:Rock"
    run(f"train {GAME} {SMALL} --steps 32 --out next {rivals} --snapshot-steps 16")
    monkeypatch.chdir(tmp_path / "self")
    run("train --out ../next --resume --steps 160")
    columns = {name for row in metrics_of("../next")[4:] for name in row if "wins/" in name}
    assert columns == {"wins/self", "wins/past", "wins/test Rock"}
    result = answer(f"compare . ../next/snapshots/160 {HOME}:Rock --games 4")
    assert sum(map(sum, result["wins"])) + sum(map(sum, result["draws"])) / 2 == 12


def test_mistakes_are_refused_and_leave_no_run(tmp_path):
    vec, out = EnvList(Hands, 2), tmp_path / "run"
    for games, options, message in [
        (EnvList(Hunt, 2), {"opponent": "past"}, "this one has one player"),
        (vec, {"opponent": scrambled(Hunt())}, "made for other spaces"),
        (vec, {"opponent": [Rock, Paper, "past"]}, "3 opponents need as many games"),
        (vec, {"opponent": 3}, "a player is a name"),
        (vec, {"test_opponent": Rock}, "needs test_vec"),
        (vec, {"test_vec": vec}, "test_vec must be another"),
        (vec, {"test_vec": EnvList(Hands, 1), "test_opponent": "past"}, "a fixed opponent"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            train(games, QUICK(steps=1), out, **options)
        assert not out.exists()

    train(vec, QUICK(steps=1), out, opponent=Rock)
    with pytest.raises(InvalidArgument, match="give opponent again"):
        train(vec, QUICK(steps=20), out, resume=True)
    train(vec, QUICK(steps=20), out, resume=True, opponent=[])
    assert Checkpoint.load(out).opponents == []
