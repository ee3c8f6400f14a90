"""A policy remembers its own player's episode, all of it, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make_vec
from entity_gym.env import EnvList, batch_obs
from entity_gym.errors import InvalidArgument
from entity_gym.learn import Config, Policy, PolicyAgent, _ppo, evaluate, train
from entity_gym.learn._checkpoint import Checkpoint, write_checkpoint
from entity_gym.runner import CliRunner
from entity_gym.serialization import Trace
from tests.adapters.games import Jumble, Knockout
from tests.learn.support import ENCODERS, generator, rollout_of, scrambled, started
from tests.learn.test_commands import run

#: The steps that each player of Knockout plays.
STEPS = [1, 3, 4]


def remembering(game, encoder="views"):
    return scrambled(game, encoder=encoder, width=8, hidden=16, memory=6)


def one_game(policy):
    """The values and the memories after each of the five observations of a game of Knockout."""
    game, memory, values, states = Knockout(), policy.new_memory(3), [], []
    for game.step in range(5):
        batch = batch_obs(game.observe(), game.obs_space(), game.action_space())
        values.append(policy(batch, memory=memory)[1])
        states.append(memory.state)
    return torch.stack(values), torch.stack(states)


@pytest.fixture
def states(monkeypatch):
    """The memory after each call of any policy."""
    forward, found = Policy.forward, []

    def watched(self, batch, with_value=True, memory=None):
        result = forward(self, batch, with_value, memory)
        found.append(memory.state)
        return result

    monkeypatch.setattr(Policy, "forward", watched)
    return found


@pytest.mark.parametrize("encoder", ENCODERS)
def test_clearing_a_slot_makes_it_new_and_leaves_the_others(encoder):
    policy, batch = remembering(Knockout(), encoder), EnvList(Knockout, 1).reset()
    memory = policy.new_memory(3)
    _, first = policy(batch, memory=memory)
    second, before = policy.value(batch, memory), memory.state.clone()
    assert (first - second).abs().min() > 1e-3
    policy.value(batch, memory)
    assert torch.equal(memory.state, before)
    flags = np.array([False, True, False])
    flags.flags.writeable = False
    for given in flags, flags.tolist(), torch.tensor(flags):
        memory.state = before
        memory.clear(given)
        assert policy.value(batch, memory).tolist() == np.where(flags, first, second).tolist()


def test_a_missing_or_unfit_memory_is_refused():
    policy, batch = remembering(Knockout()), EnvList(Knockout, 1).reset()
    for call in policy, policy.act, policy.value:
        with pytest.raises(InvalidArgument, match=r"memory=6; make one with policy\.new_memory"):
            call(batch)
        with pytest.raises(InvalidArgument, match="has 2 slots of size 6; the batch has 3"):
            call(batch, memory=policy.new_memory(2))
        with pytest.raises(InvalidArgument, match="of size 0; .* the policy has memory=6"):
            call(batch, memory=scrambled(Knockout()).new_memory(3))
    for flags in [0, 1, 2], [True], True, [[True] * 3]:
        with pytest.raises(InvalidArgument, match="clear needs a bool for each of the 3 slots"):
            policy.new_memory(3).clear(flags)
    with pytest.raises(InvalidArgument, match="slots must be an integer of at least 0"):
        policy.new_memory(-1)


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_rollouts_carry_it_on_clear_it_and_bootstrap_with_it(encoder, autoreset):
    policy, vec = remembering(Knockout(), encoder), EnvList(Knockout, 1, autoreset=autoreset)
    expected, _ = one_game(policy)
    games, memory = started(vec, policy), policy.new_memory(3).state
    # Games of four steps in rollouts of three, so that a start falls on every step of a rollout.
    config = Config(rollout_steps=3, gamma=0.5, gae_lambda=0)
    rollouts = [_ppo.collect(policy, games, memory, config, generator()) for _ in range(4)]
    returns, advantages, starting = (
        torch.cat([getattr(each, name) for each in rollouts]).view(3, 4, 3)
        for name in ("returns", "advantages", "starting")
    )
    assert starting.tolist() == [[[True] * 3] + [[False] * 3] * 3] * 3
    for player, steps in enumerate(STEPS):
        values = expected[: steps + 1, player].clone()
        values[-1] *= player == 2  # Only this one is cut off.
        own = returns[:, :steps, player], advantages[:, :steps, player]
        torch.testing.assert_close(own[0] - own[1], values[:-1].expand(3, -1))
        targets = torch.arange(1, steps + 1) + 0.5 * values[1:]
        torch.testing.assert_close(own[0], targets.expand(3, -1))


@pytest.mark.parametrize("game", [Jumble, Knockout])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_update_first_sees_what_the_rollout_saw(encoder, game):
    policy, vec = remembering(game(), encoder).requires_grad_(), EnvList(game, 4)
    policy._recurrence.mix.weight.data[:, -6:] *= 20  # So that a wrong memory shows.
    config = replace(policy.config, rollout_steps=3, epochs=1, minibatch_size=5)
    games, memory, rng = started(vec, policy), policy.new_memory(len(vec)).state, generator()
    for _ in range(2):  # The second starts in the middle of some episodes.
        rollout = _ppo.collect(policy, games, memory, config, rng)
    assert rollout.memory.any()
    assert rollout.starting[len(vec) :].any()
    standing_still = torch.optim.SGD(policy.parameters(), 0)

    def kl(**changes):
        return _ppo.update(policy, standing_still, replace(rollout, **changes), config, 0, rng)[
            "kl"
        ]

    assert kl() < 1e-7
    assert kl(memory=-rollout.memory) > 1e-5
    assert kl(starting=torch.zeros_like(rollout.starting)) > 1e-5


def test_the_gradient_reaches_back_to_the_start_of_the_episode_and_no_further():
    policy = remembering(Knockout())
    rollout = rollout_of(policy, EnvList(Knockout, 1), rollout_steps=7)
    rows = rollout.frames.entities["Me"].values.requires_grad_()
    rollout.frames.sight = None
    policy._run(rollout.frames, rollout.memory, rollout.starting).values[-1].backward()
    assert rows.grad.any(1).view(7, 3).tolist() == [[False] * 3] * 4 + [[False, False, True]] * 3


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize("max_steps", [2, 100])
@pytest.mark.parametrize("with_opponent", [False, True])
def test_evaluate_clears_it_at_each_start(states, with_opponent, max_steps, autoreset):
    policy, vec = remembering(Knockout()), EnvList(Knockout, 1, autoreset=autoreset)
    _, expected = one_game(policy)
    states.clear()
    evaluate(
        policy, vec, 3, seed=0, max_steps=max_steps, opponent=policy if with_opponent else None
    )
    found = torch.cat(states).view(3, min(max_steps, 4), 3, 6)
    for player, steps in enumerate(STEPS):
        own = found[:, :steps, player]
        torch.testing.assert_close(own, expected[: own.shape[1], player].expand_as(own))


def test_one_agent_in_all_seats_of_a_runner_has_a_memory_for_each(states):
    policy = remembering(Knockout())
    _, expected = one_game(policy)
    states.clear()
    agent = PolicyAgent(policy, seed=0)
    runner = CliRunner(Knockout(), agent, player=2, opponent=agent, interactive=False)
    runner.run()
    runner.run()
    turns = [(step, player) for step in range(4) for player in (2, 0, 1) if step < STEPS[player]]
    torch.testing.assert_close(torch.cat(states), torch.stack([expected[t] for t in turns] * 2))


def test_record_clears_it_at_each_start(states, tmp_path):
    vec = make_vec("Recall", 1)
    policy = remembering(vec)
    delays = {"min_delay": 2, "max_delay": 2}
    write_checkpoint(Checkpoint(policy, "ppo", "Recall", delays).arrays(), tmp_path)
    run(f"record --agent '{tmp_path}' --steps 12 --num-envs 2 --seed 0 '{tmp_path}/trace'")
    recorded, memory = states.copy(), policy.new_memory(2)
    samples = Trace.load(tmp_path / "trace").samples[:12]
    assert sum(sample.obs.done.sum() for sample in samples) == 6
    for sample, state in zip(samples, recorded, strict=True):
        memory.clear(sample.obs.done)
        policy.act(sample.obs, memory=memory)
        torch.testing.assert_close(state, memory.state)


@pytest.mark.parametrize(("memory", "least", "most"), [(16, 0.95, 1), (0, 0.15, 0.35)])
def test_recall_is_solved_with_it_and_left_to_chance_without(memory, least, most):
    config = Config(
        width=16,
        hidden=32,
        layers=1,
        rollout_steps=8,
        learning_rate=0.01,
        steps=15_000,
        memory=memory,
    )
    vec = make_vec("Recall", 64)
    assert least <= evaluate(train(vec, config), vec, 400, seed=0).mean_return <= most
