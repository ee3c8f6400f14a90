from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from click.testing import CliRunner

from entity_gym import make_vec, random_actions
from entity_gym.adapters.torch import ragged_actions
from entity_gym.cli.clone import clone as clone_command
from entity_gym.env import ContinuousActionSpace, EnvList
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.examples import ReachTarget
from entity_gym.learn import (
    Config,
    Policy,
    PolicyAgent,
    _cloning,
    _lessons,
    _ppo,
    clone,
    evaluate,
    load_policy,
    train,
)
from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.learn._imitation import losses
from entity_gym.ragged import RaggedBufferF32
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from tests.adapters.games import Jumble
from tests.learn.support import Fog, Hunt, Lottery, metrics_of, same_weights, scrambled

CONFIG = Config(layers=1, minibatch_size=64, learning_rate=0.01)
OLD_TRACES = Path(__file__).parents[1] / "serialization" / "data"


def record(path, vec, steps, answer=None, **settings):
    """`answer` gives the actions, or those and the other arguments of the recorder's `act`."""
    rng = np.random.default_rng(0)
    with SampleRecordingVecEnv(vec, path, **settings) as recorder:
        batch = recorder.reset()
        for _ in range(steps):
            given = answer(batch) if answer else random_actions(batch, vec.action_space(), rng)
            actions, *rest = given if isinstance(given, tuple) else (given,)
            batch = recorder.act(actions, None, *rest)
    return path


def hunt(batch):
    hunters, prey = batch.features["Hunter"], batch.features["Prey"]
    picks = [
        prey[slot].as_array().ravel().tolist().index(colour)
        for slot in range(len(batch))
        for colour in hunters[slot].as_array().ravel()
    ]
    return ragged_actions(batch, {"aim": torch.tensor(picks)})


def test_it_learns_select_entity_actions_without_logits(tmp_path):
    path = record(tmp_path / "t", EnvList(Hunt, 50, seed=0), 20, hunt)
    policy, metrics = clone(path, CONFIG, tmp_path / "run", epochs=10)
    assert metrics["held_out_episodes"] == 100
    assert metrics["held_out_accuracy"] == metrics["held_out_accuracy/aim"] > 0.98
    assert evaluate(policy, EnvList(Hunt, 50), 200, seed=0).mean_return > 0.95
    assert same_weights(load_policy(tmp_path / "run"), policy)
    assert metrics_of(tmp_path / "run")[-1]["steps"] == 10 * 900
    assert np.isnan(PolicyAgent(policy).act(Hunt().reset())[1])
    with pytest.raises(InvalidArgument, match="only a PPO run can resume"):
        train(EnvList(Hunt, 1), out=tmp_path / "run", resume=True)


@pytest.mark.parametrize(("with_logits", "chance"), [([1], 0.25), ([0], 1), ([0, 1], 0.625)])
def test_it_learns_the_logits_where_there_are_any(tmp_path, with_logits, chance):
    def always_a(batch):
        actions = ragged_actions(batch, {"wait": torch.zeros(len(batch), dtype=torch.int64)})
        rows = np.log(np.full((len(batch), 1, 2), [1, 3], np.float32))
        return actions, None, {"wait": RaggedBufferF32.from_array(rows)} if given else None

    for given in with_logits:  # noqa: B007
        record(tmp_path / "t", EnvList(Lottery, 20, seed=0), 20, always_a, append=True)
    policy, _ = clone(tmp_path / "t", CONFIG, epochs=8, held_out=0)
    advice, _ = PolicyAgent(policy).act(Lottery().reset())
    assert advice["wait"].probs[0] == pytest.approx(chance, abs=0.03)


def test_it_learns_continuous_actions(tmp_path):
    def fly(batch):
        gap = batch.features["Target"].as_array() - batch.features["Drone"].as_array()
        # A teacher that never strays would not show how to get back on course.
        velocity = rng.normal(gap / np.hypot(*gap.T)[:, None], 0.5)
        return ragged_actions(batch, {"velocity": torch.tensor(velocity)})

    rng = np.random.default_rng(0)
    path = record(tmp_path / "t", make_vec("ReachTarget", 50, seed=0), 60, fly)
    policy, metrics = clone(path, Config.for_env("ReachTarget", minibatch_size=64), epochs=8)
    noise = 0.5 * (2 / np.pi) ** 0.5
    assert metrics["held_out_error/velocity"] == pytest.approx(noise, abs=0.06)
    assert "held_out_accuracy" not in metrics
    assert evaluate(policy, make_vec("ReachTarget", 50), 50, seed=0).mean_return > 0.85


def test_values_too_large_to_learn_are_named(tmp_path):
    class Unbounded(ReachTarget):
        def action_space(self):
            return {"velocity": ContinuousActionSpace(["x", "y"], [-1e20] * 2, [1e20] * 2)}

    with pytest.raises(InvalidArgument, match=r'"velocity" of size .*e\+[12].*, too large'):
        clone(record(tmp_path / "t", EnvList(Unbounded, 50, seed=0), 1), CONFIG)


def test_the_loss_of_a_teacher_on_its_own_trace_is_its_entropy(tmp_path):
    teacher, rng = scrambled(Jumble()), np.random.default_rng(0)
    vec = EnvList(Jumble, 3, seed=0)
    player = PolicyPlayer(teacher, rng)
    player.for_trace = True
    record(
        tmp_path / "t", vec, 40, lambda batch: player.decide(batch, batch.done, np.arange(3))[:3]
    )
    for sample in Trace.load(tmp_path / "t").batches(30, seed=0):
        distributions, _ = teacher(sample.obs)
        assert len(distributions) == 5
        for name, each in distributions.items():
            log_probs = torch.tensor(sample.probs[name].as_array().ravel())
            expected = each.entropy() if hasattr(each, "probs") else -log_probs
            torch.testing.assert_close(losses(sample, name, each), expected)


def test_held_out_episodes_are_not_learned(tmp_path):
    """Random actions can only be memorized."""
    path = record(tmp_path / "t", make_vec("MoveToOrigin", 10, seed=0), 8)
    training, testing = _lessons.split(Trace.load(path), 0.3, None, 0, np.random.default_rng(0))
    seen = [[e for s in part.read(16) for e in s["episode"]] for part in (training, testing)]
    assert [len(each) for each in seen] == [56, 24]
    assert not set(seen[0]) & set(seen[1])
    _, metrics = clone(path, CONFIG, epochs=150, held_out=0.3)
    assert metrics["loss"] < 0.8 < np.log(5) < metrics["held_out_loss"]
    assert metrics["held_out_accuracy"] < 0.45


def test_a_clone_is_the_same_whatever_was_hidden(tmp_path):
    near = record(tmp_path / "near", EnvList(lambda: Fog(1, 0), 8, seed=0), 8)
    far = record(tmp_path / "far", EnvList(lambda: Fog(40, np.inf), 8, seed=0), 8)
    assert same_weights(clone(near, CONFIG, epochs=2)[0], clone(far, CONFIG, epochs=2)[0])


@pytest.mark.parametrize(
    ("game", "name", "columns"), [(Lottery, "wait", 1), (Lottery, "wait", 3), (Hunt, "aim", 2)]
)
def test_logits_of_other_choices_are_refused_and_leave_no_run(tmp_path, game, name, columns):
    def answer(batch):
        actors = batch.action_masks[name].actors.size1()
        logits = np.zeros((actors.sum(), columns), np.float32)
        actions = random_actions(batch, game().action_space(), np.random.default_rng(0))
        return actions, None, {name: RaggedBufferF32.from_flattened(logits, actors)}

    path = record(tmp_path / "t", EnvList(game, 8, seed=0), 4, answer)
    with pytest.raises(InvalidArgument, match=f'has {columns} logits for "{name}", which has'):
        clone(path, CONFIG, tmp_path / "run")
    assert not list((tmp_path / "run").iterdir())


@pytest.mark.parametrize("name", ["game.c", "game.py:Game"])
def test_a_clone_knows_where_the_file_of_its_game_is(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name.partition(":")[0]).touch()
    clone(record("t", EnvList(Hunt, 2, seed=0), 1, env_name=name), CONFIG, "run", epochs=1)
    assert Checkpoint.load("run").env_name == str(tmp_path.resolve() / name)


def test_min_return_turns_random_play_into_a_teacher(tmp_path):
    path = record(tmp_path / "t", make_vec("NotHotdog", 50, seed=0), 20)
    assert clone(path, CONFIG, epochs=5, min_return=1)[1]["held_out_accuracy"] == 1
    with pytest.raises(InvalidArgument, match="no actions of episodes with a return of 2 or more"):
        clone(path, CONFIG, tmp_path / "run", min_return=2)
    assert not (tmp_path / "run").exists()


def test_one_episode_with_forbidden_choices_is_learned_and_not_tested(tmp_path):
    def always_up(batch):
        robots = batch.action_masks["Move"].actors.items()
        return ragged_actions(batch, {"Move": torch.zeros(robots, dtype=torch.int64)})

    path = record(
        tmp_path / "t", make_vec("MineSweeper", 1, seed=0, height=1, width=9), 5, always_up
    )
    assert clone(path, CONFIG, epochs=2)[1] == {"loss": 0, "held_out_episodes": 0}


@pytest.mark.parametrize("name", ["cherry_pick", "minesweeper_subsampled", "rock_paper_scissors"])
def test_traces_of_the_old_release_can_be_cloned(name):
    untrained, trained = (clone(OLD_TRACES / f"{name}.trace", CONFIG, epochs=n) for n in (1, 30))
    assert trained[1]["loss"] < untrained[1]["loss"]


def record_recall(path, games, steps, **delays):
    cues = np.zeros(games, np.int64)

    def name_the_cue(batch):
        cues[batch.features["Cue"].size1() > 0] = batch.features["Cue"].as_array().ravel()
        asked = batch.action_masks["answer"].actors.size1() > 0
        return ragged_actions(batch, {"answer": torch.tensor(cues[asked])})

    return record(path, make_vec("Recall", games, seed=0, **delays), steps, name_the_cue)


@pytest.mark.parametrize(
    ("encoder", "memory", "right"), [("views", 16, 1), ("attention", 16, 1), ("views", 0, 0.25)]
)
def test_only_a_clone_with_memory_recalls_the_cue(tmp_path, encoder, memory, right):
    path = record_recall(tmp_path / "t", 50, 60)
    config = replace(CONFIG, encoder=encoder, memory=memory, hidden=32)
    policy, metrics = clone(path, config, epochs=8, held_out=0.4)
    expected = pytest.approx(right, abs=0.01 if memory else 0.1)
    assert metrics["held_out_accuracy"] == expected
    played = evaluate(policy, make_vec("Recall", 100), 300, seed=0, greedy=True)
    assert played.mean_return == expected


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize("game", ["Recall", "MineSweeper", "SnakeDuel"])
def test_pieces_of_episodes_give_what_playing_step_by_step_does(
    tmp_path, monkeypatch, game, size, renumbered
):
    """Episodes are cut by the span, by the reads and by the bound on work, and then mixed."""
    monkeypatch.setattr(_lessons, "_FRAMES_TO_MIX", 37)
    monkeypatch.setitem(_ppo._ROWS_PER_PIECE, "cpu", 200)
    vec = make_vec(game, 2, seed=0)
    teacher = scrambled(vec, memory=4, width=8, hidden=8, layers=1)
    trace = Trace.load(record(tmp_path / "t", vec, 24))
    trace.samples = list(trace.samples)
    assert all(len(sample.obs) == len(vec) for sample in trace.samples)
    memory, expected = teacher.new_memory(len(vec)), []
    for sample in trace.samples:
        memory.clear(np.array(sample.step) == 0)
        distributions, _ = teacher(sample.obs, memory=memory)
        expected += [losses(sample, *each) for each in distributions.items()]
        if renumbered:  # As 0.1.10 does through a reset.
            sample.episode = list(range(len(vec)))

    rng, found, memories = np.random.default_rng(0), [], {}
    part, _ = _lessons.split(trace, 0, None, 3, rng)
    for lessons in part.minibatches(size, rng):
        assert all(len(lesson.counted) <= 3 for lesson in lessons)
        for sample, distributions, counted in _cloning._predictions(teacher, lessons, memories):
            found += [losses(sample, n, each)[counted[n]] for n, each in distributions.items()]
    torch.testing.assert_close(torch.cat(found).sort()[0], torch.cat(expected).sort()[0])
    assert renumbered or not memories  # Only a new number tells that an episode is over.
    mean = float(torch.cat(expected).mean())
    assert _cloning._test(teacher, part)["held_out_loss"] == pytest.approx(mean, rel=1e-4)


def test_an_episode_longer_than_a_minibatch_may_end_without_an_action(tmp_path):
    path = record_recall(tmp_path / "t", 1, 200, min_delay=150, max_delay=150)
    _, metrics = clone(path, replace(CONFIG, memory=4), tmp_path / "run", epochs=2)
    assert metrics["loss"] < metrics_of(tmp_path / "run")[0]["loss"]


def test_memory_needs_every_frame():
    with pytest.raises(InvalidArgument, match="memory=4 needs every frame of an episode, but"):
        clone(OLD_TRACES / "minesweeper_subsampled.trace", Config(memory=4))


def test_it_stops_when_the_held_out_loss_rises_and_keeps_the_best(tmp_path, monkeypatch):
    """Random actions can only be memorized."""
    monkeypatch.setattr(_cloning, "_UPDATES", 200)
    path = record(tmp_path / "t", make_vec("MoveToOrigin", 10, seed=0), 8)
    policy, metrics = clone(path, CONFIG, tmp_path / "run", held_out=0.3)
    rows = metrics_of(tmp_path / "run")
    best = min(rows, key=lambda row: row["held_out_loss"])
    assert best["steps"] == metrics["best_steps"] == rows[-1]["best_steps"]
    assert best["steps"] < rows[-1]["steps"] < 100 * 56
    assert metrics == pytest.approx({name: best[name] for name in metrics}, rel=1e-4)
    assert same_weights(load_policy(tmp_path / "run"), policy)
    rng = np.random.default_rng(derive_seed(CONFIG.seed, "cloning"))
    _, testing = _lessons.split(Trace.load(path), 0.3, None, 0, rng)
    assert _cloning._test(policy, testing)["held_out_loss"] == metrics["held_out_loss"]


@pytest.mark.parametrize(("held_out", "frames"), [(0, 200), (0.5, 100)])
def test_it_goes_on_while_the_loss_falls_or_is_unknown(tmp_path, monkeypatch, held_out, frames):
    def always_a(batch):
        return ragged_actions(batch, {"wait": torch.zeros(len(batch), dtype=torch.int64)})

    monkeypatch.setattr(_cloning, "_UPDATES", 5)
    path = record(tmp_path / "t", EnvList(Lottery, 200, seed=0), 1, always_a)
    arguments = [str(path), "--out", str(tmp_path / "run"), "--held-out", str(held_out)]
    output = CliRunner().invoke(clone_command, arguments).output
    assert metrics_of(tmp_path / "run")[-1]["steps"] == 5 * frames
    assert ("Kept the policy with the lowest held-out loss" in output) == bool(held_out)


@pytest.mark.parametrize("memory", [0, 4])
def test_a_minibatch_in_several_passes_teaches_the_same(tmp_path, monkeypatch, memory):
    path, config = record_recall(tmp_path / "t", 8, 12), replace(CONFIG, memory=memory)
    whole, run, sizes = clone(path, config, epochs=3)[1], Policy._run, []

    def measured(policy, frames, *arguments, **options):
        sizes.append(len(frames))
        return run(policy, frames, *arguments, **options)

    monkeypatch.setitem(_ppo._ROWS_PER_PIECE, "cpu", 20)
    monkeypatch.setattr(Policy, "_run", measured)
    assert clone(path, config, epochs=3)[1] == pytest.approx(whole, rel=1e-3)
    assert max(sizes) <= 7
