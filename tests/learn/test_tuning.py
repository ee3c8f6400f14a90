"""PPO that starts from a trained policy."""

from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make_vec
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument
from entity_gym.learn import Config, evaluate, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint
from tests.learn.support import Hunt, metrics_of, numbers, same_weights, scrambled
from tests.play.test_players import answer, run


@pytest.mark.parametrize("settings", [{}, {"encoder": "attention"}, {"memory": 4}])
def test_the_warm_up_teaches_the_value_and_leaves_the_actions(settings):
    vec = make_vec("RockPaperScissors", 8, seed=0)  # It has a hidden entity.
    start = scrambled(vec, **settings).requires_grad_(True)
    policy = train(vec, Config(steps=256, value_warmup=1), init=start)
    batch = vec.reset()
    with torch.no_grad():
        before, after = (each(batch, memory=each.new_memory(8)) for each in (start, policy))
    torch.testing.assert_close(numbers(after[0]), numbers(before[0]), atol=0, rtol=0)
    assert not torch.equal(policy._value.weight, start._value.weight)
    assert all(each.requires_grad for each in policy.parameters())


def test_a_clone_keeps_its_skill_at_a_learning_rate_that_would_wreck_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("train --env CherryPick --kwargs '{\"num_cherries\": 8}' --steps 10000 --out teacher")
    run("record --agent teacher --steps 20 --num-envs 64 --seed 0 trace")
    run("clone trace --out clone --epochs 20")
    skill = answer("eval clone --seed 0")["mean_return"]
    assert (
        skill
        > answer("eval random --env CherryPick --kwargs '{\"num_cherries\": 8}'")["mean_return"]
        + 0.2
    )

    run("train --init clone --out tuned --steps 5000 --set learning_rate=0.3")
    assert answer("eval tuned --seed 0")["mean_return"] > skill - 0.03
    rows = metrics_of("tuned")
    assert rows[0]["kl"] == pytest.approx(0, abs=1e-6)
    assert max(row["kl"] for row in rows) < 0.05

    run("train --out tuned --resume --steps 6000")
    assert metrics_of("tuned")[-1]["learning_rate"] < 0.001
    run("train --init tuned --out larger --steps 1000 --kwargs '{\"num_cherries\": 12}'")
    assert Checkpoint.load("larger").env_kwargs == {"num_cherries": 12}
    assert "hidden=64, which cannot become 128" in run(
        "train --init tuned --out x --set hidden=128", 2
    )
    assert "leave it out with --resume" in run("train --init tuned --out tuned --resume", 2)
    assert "other spaces" in run("train --init tuned --out x --env Count", 2)


def test_it_goes_on_learning_and_leaves_the_first_run_alone(tmp_path):
    vec, config = EnvList(Hunt, 64), Config(hidden=32, rollout_steps=2, steps=128)
    start = train(vec, config, tmp_path)
    policy = train(vec, replace(config, steps=12_000, hidden=Config.hidden), init=tmp_path)
    assert policy.config.hidden == 32
    before, after = (evaluate(each, vec, 500, seed=0).mean_return for each in (start, policy))
    assert after > before + 0.2
    assert same_weights(load_policy(tmp_path), start)
    with pytest.raises(InvalidArgument, match="memory=0, which cannot become 8"):
        train(vec, Config(memory=8), init=start)
