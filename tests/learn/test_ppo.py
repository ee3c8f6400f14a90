from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from torch.utils._python_dispatch import TorchDispatchMode

from entity_gym import make_vec, random_actions
from entity_gym.env import (
    EnvList,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    ParallelEnvList,
    VecEnv,
    VecEnvWrapper,
    batch_obs,
)
from entity_gym.errors import InvalidObservation, InvalidState
from entity_gym.learn import Config, _ppo, evaluate, load_policy, train
from entity_gym.learn._heads import draw
from entity_gym.learn._ppo import descend
from entity_gym.registry import backends_of, registered_names
from tests.adapters.games import Countdown, Jumble, Knockout
from tests.learn.support import (
    ENCODERS,
    TINY,
    Fog,
    Hunt,
    Lottery,
    Nim,
    generator,
    metrics_of,
    rollout_of,
    same_weights,
    scrambled,
    started,
)
from tests.support.games import Game, obs


def test_advantages_against_a_calculation_by_hand():
    rewards, values = torch.tensor([[1, 2, 3, 4.0], [0.5, 1, 2, 4]])[:, :, None]
    next_values = torch.tensor([[1], [0], [4], [8.0]])
    ended = torch.tensor([[False], [True], [False], [False]])
    # The errors are 1 + 0.5 - 0.5, 2 + 0 - 1, 3 + 2 - 2 and 4 + 4 - 4; gamma * lambda is 0.25.
    advantages = _ppo.gae(rewards, values, next_values, ended, 0.5, 0.5)
    assert advantages.ravel().tolist() == [1 + 0.25 * 1, 1, 3 + 0.25 * 4, 4]


class Endless(Countdown):
    """Only the limit ends it."""

    def observe(self, stopped):
        self.draw = 0.0
        return super().observe(False)


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_truncated_episode_bootstraps_from_its_last_observation(autoreset):
    game = Endless(2)
    policy = scrambled(game)
    seen = [game.reset()]
    for game.step in (1, 2):
        seen.append(game.observe(False))
    v0, v1, v2 = policy.value(batch_obs(seen, game.obs_space(), game.action_space())).tolist()
    assert min(abs(v2), abs(v2 - v0), abs(v2 - v1)) > 0.01

    vec = EnvList(lambda: Endless(2), 1, autoreset=autoreset)
    games = started(vec, policy)
    rollout = rollout_of(policy, vec, games, rollout_steps=3, gamma=0.5, gae_lambda=0.8)
    first, second = 1 + 0.5 * v1 - v0, 2 + 0.5 * v2 - v1
    advantages, returns = rollout.advantages.numpy(), rollout.returns.numpy()
    assert advantages == pytest.approx([first + 0.4 * second, second, first], abs=1e-5)
    assert returns == pytest.approx(advantages + np.array([v0, v1, v0]), abs=1e-5)
    assert games.report()["mean_return"] == 3


@pytest.mark.parametrize("autoreset", [True, False])
def test_each_player_has_its_own_episode(autoreset):
    game = Knockout()
    policy = scrambled(game)
    game.step = 4
    last = float(policy.value(batch_obs(game.observe(), game.obs_space(), game.action_space()))[2])
    vec = EnvList(Knockout, 2, autoreset=autoreset)
    games = started(vec, policy)
    rollout = rollout_of(policy, vec, games, rollout_steps=8, gamma=0.5, gae_lambda=1)

    played = rollout.played.numpy().reshape(2, 4, 2, 3)
    assert (played == np.array([[1, 1, 1], [0, 1, 1], [0, 1, 1], [0, 0, 1]])[:, None]).all()
    for returns in (
        rollout.returns.numpy().reshape(2, 4, 2, 3).transpose(0, 2, 3, 1).reshape(4, 3, 4)
    ):
        assert returns[0, 0] == pytest.approx(1)
        # Player 1 is paid for the first step, in which it has no actor.
        assert returns[1, :3] == pytest.approx([1 + 2 / 2 + 3 / 4, 2 + 3 / 2, 3])
        end = 4 + last / 2
        expected = [1 + 2 / 2 + 3 / 4 + end / 8, 2 + 3 / 2 + end / 4, 3 + end / 2, end]
        assert returns[2] == pytest.approx(expected)
    statistics = games.report()
    assert statistics["episodes"] == 12
    assert statistics["mean_return"] == pytest.approx((1 + 6 + 10) / 3)


def updated(game, spoil=lambda rollout: None, **settings):
    """One step of plain gradient descent, which unlike Adam shows the gradient's size."""
    policy = scrambled(game(), **settings).requires_grad_()
    rollout = rollout_of(policy, EnvList(game, 4), rollout_steps=8)
    spoil(rollout)
    optimizer = torch.optim.SGD(policy.parameters(), 0.1)
    config = replace(policy.config, epochs=1, max_grad_norm=1000)
    return policy, _ppo.update(policy, optimizer, rollout, config, 1, generator())


@pytest.mark.parametrize("memory", [0, 4])
def test_a_player_who_is_out_plays_no_part_in_the_loss(memory):
    def spoil(rollout):
        rollout.returns[~rollout.played] = rollout.advantages[~rollout.played] = 1000

    assert same_weights(*(updated(Knockout, *how, memory=memory)[0] for how in ([], [spoil])))


@pytest.mark.parametrize("memory", [0, 4])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_minibatch_in_pieces_gives_the_same_update(monkeypatch, encoder, memory):
    whole, losses = updated(Jumble, encoder=encoder, memory=memory)
    # The first pass sees the probabilities that the actions were drawn with.
    assert (losses["kl"], losses["clip_fraction"]) == pytest.approx((0, 0), abs=1e-6)
    loss_terms, calls = _ppo.loss_terms, []
    monkeypatch.setattr(_ppo, "loss_terms", lambda *given: calls.append(1) or loss_terms(*given))
    monkeypatch.setitem(_ppo._ROWS_PER_PIECE, "cpu", 20)
    in_pieces, _ = updated(Jumble, encoder=encoder, memory=memory)
    assert len(calls) >= 4
    torch.testing.assert_close(in_pieces.state_dict(), whole.state_dict())


def test_views_that_are_too_large_to_keep_give_the_same_update(monkeypatch):
    kept = []

    def note(rollout):
        kept.append(rollout.frames.sight is not None)

    expected, _ = updated(Jumble, note, neighbors=2)
    monkeypatch.setitem(_ppo._KEPT_BYTES, "cpu", 100)
    found, _ = updated(Jumble, note, neighbors=2)
    assert kept == [True, False]
    torch.testing.assert_close(found.state_dict(), expected.state_dict())


def test_a_game_without_entities_trains_with_layers_narrower_than_the_embeddings():
    config = Config(**TINY, hidden=4, steps=64)
    policy = train(EnvList(Lottery, 8), config)
    assert not same_weights(policy, train(EnvList(Lottery, 8), replace(config, steps=1)))


class NothingOnMeta(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert not getattr(result, "is_meta", False), function
        return result


@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_tensor_of_the_loss_follows_the_policy_to_its_device(encoder):
    policy = scrambled(Jumble(), encoder=encoder, relative_to="A", neighbors=2, memory=4)
    vec, config = EnvList(Jumble, 8, seed=0), replace(policy.config, rollout_steps=2, epochs=1)
    batch = vec.reset()
    games, rng = started(vec, policy.requires_grad_()), generator()
    # Ragged frames cannot run on "meta", which has no values. But a tensor that is made without
    # naming the policy's device lands there once it is the default.
    step = games.step

    def step_on_the_host(actions):
        with torch.device("cpu"):
            return step(actions)

    games.step = step_on_the_host
    with torch.device("meta"), NothingOnMeta():
        rollout = _ppo.collect(policy, games, policy.new_memory(8).state, config, rng)
        losses = _ppo.update(policy, torch.optim.SGD(policy.parameters()), rollout, config, 1, rng)
        _ppo._rescale(policy, rollout.frames, rng)
        draws = [
            draw(each, np.random.default_rng(0))
            for each in policy(batch, memory=policy.new_memory(8))[0].values()
        ]
    assert [each.device.type for each in [*losses.values(), *draws]] == ["cpu"] * 11


def test_the_loss_against_a_calculation_by_hand():
    policy = scrambled(Hunt())
    rollout = rollout_of(policy, EnvList(Hunt, 2), rollout_steps=1)
    rollout.advantages = torch.tensor([2.0, -1.0])
    rollout.returns = policy.value(EnvList(Hunt, 2, seed=0).reset()) + torch.tensor([3, -4])
    rollout.log_probs["aim"] -= torch.tensor([1.5, 0.5, 1.5, 0.5]).log()
    value_loss, sums = _ppo.loss_terms(policy, rollout, torch.tensor([[1, 0]]), clip=0.2)
    assert float(value_loss) == pytest.approx(9 + 16)
    assert float(sums["policy_loss"]) == pytest.approx(-(1.2 * 2 + 0.5 * 2 - 1.5 - 0.8))


@pytest.mark.parametrize(
    ("name", "kwargs", "least", "most"),
    [
        ("MultiArmedBandit", {}, 0.95, 1.0001),
        ("NotHotdog", {}, 0.95, 1),
        ("FloorIsLava", {}, 0.95, 1),
        ("RockPaperScissors", {}, 0.9, 1.1),
        ("RockPaperScissors", {"cheat": True}, 1.9, 2),
        ("CherryPick", {"num_cherries": 8}, 0.95, 1.0001),
        ("ReachTarget", {}, 0.85, 1),
    ],
)
def test_it_learns_the_examples(name, kwargs, least, most):
    config = Config.for_env(name)
    vec = make_vec(name, config.num_envs, **kwargs)
    policy = train(vec, replace(config, steps=min(config.steps, 20_000)))
    episodes = 2000 if name == "RockPaperScissors" else 256
    assert least <= evaluate(policy, vec, episodes, seed=0).mean_return <= most


def test_each_actor_learns_its_own_target_whatever_the_scale_of_the_reward():
    vec = EnvList(lambda: Hunt(pay=1000), 64, strict=True)
    policy = train(vec, Config(steps=20_000, layers=1, rollout_steps=4, learning_rate=0.01))
    assert evaluate(policy, vec, 256, seed=0).mean_return > 900
    assert float(policy.value(vec.reset()).detach().mean()) == pytest.approx(1000, rel=0.15)


def test_self_play_learns_a_game_of_turns():
    vec, rng = EnvList(Nim, 64), np.random.default_rng(0)
    policy = train(vec, Config(steps=30_000, layers=1, rollout_steps=8, learning_rate=0.01))
    # The first player can always win, and against itself it must make no mistake.
    assert evaluate(policy, vec, 256, seed=0, greedy=True).player_returns == [1, 0]
    result = evaluate(
        policy, vec, 256, seed=0, opponent=lambda b: random_actions(b, vec.action_space(), rng)
    )
    assert result.mean_return > 0.95


@pytest.mark.parametrize("name", registered_names())
def test_every_example_trains_on_every_backend(name):
    for backend in backends_of(name):
        with make_vec(name, 2, backend=backend, strict=True) as vec:
            config = Config.for_env(name, **TINY, steps=len(vec) * 8)
            assert not same_weights(train(vec, config), train(vec, replace(config, steps=1)))


def test_a_seed_gives_the_same_policy_in_one_process_or_two():
    config = Config(**TINY, steps=128, seed=3)
    here = train(EnvList(Jumble, 8), config)
    with ParallelEnvList(Jumble, 8, 2) as vec:
        assert same_weights(train(vec, config), here)
    assert not same_weights(train(EnvList(Jumble, 8), replace(config, seed=4)), here)


def test_hidden_entities_do_not_set_the_scale_of_the_visible_ones():
    """A scale that fits 40 distant things would clip or flatten all that the policy sees."""
    encoder = train(EnvList(Fog, 64), Config(**TINY, encoder="attention", steps=1))._encoder
    scale = {name: each.normalizer for name, each in encoder.embedding_of.items()}
    assert scale["Thing"].mean.tolist() == pytest.approx([1], abs=0.2)
    assert scale["__global__"].mean.tolist() == pytest.approx([2.5, 0], abs=0.3)
    assert scale["Ghost"].mean.tolist() == [1000]  # Only the value function reads this type.

    encoder = train(EnvList(Fog, 64), Config(**TINY, steps=1))._encoder
    scale = {name: each.normalizer for name, each in encoder.describer.kinds.items()}
    assert scale["Thing"].mean.tolist() == pytest.approx([1], abs=0.2)
    assert encoder.counts.mean.tolist() == pytest.approx([2.5, 0], abs=0.3)
    assert scale["Ghost"].mean.tolist() == [1000]


def test_a_vectorizer_written_for_the_old_release_trains_like_any_other():
    class Old(VecEnv):
        def __init__(self):
            self.inner = EnvList(Hunt, 8)
            self.reseed = self.inner.reseed

        def obs_space(self):
            return self.inner.obs_space()

        def action_space(self):
            return self.inner.action_space()

        def reset(self, obs_config):
            return self.inner.reset(obs_config)

        def act(self, actions, obs_filter):
            return self.inner.act(actions, obs_filter)

        def render(self):
            raise NotImplementedError

        def __len__(self):
            return 8

    config = Config(**TINY, steps=64)
    policy, usual = train(Old(), config), EnvList(Hunt, 8)
    assert same_weights(policy, train(usual, config))
    assert evaluate(policy, Old(), 16, seed=0) == evaluate(policy, usual, 16, seed=0)


class Spoiled(VecEnvWrapper):
    def __init__(self, env, **fields):
        super().__init__(env)
        self.fields = fields

    def after_step(self, batch, slots):
        vars(batch).update(self.fields)
        return batch


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"final": None}, "truncated, but the batch's `final` lacks"),
        ({"reward": np.array([0, np.inf], np.float32)}, "env 1: the reward is inf"),
    ],
)
def test_a_batch_that_would_teach_wrong_values_is_refused(fields, message):
    with pytest.raises(InvalidObservation, match=message):
        train(Spoiled(EnvList(Endless, 2), **fields), Config(**TINY))


def test_a_run_that_diverges_stops_and_keeps_finite_weights(tmp_path):
    config = Config(**TINY, minibatch_size=8, learning_rate=1e30)
    with pytest.raises(InvalidState, match="diverged"):
        train(EnvList(Hunt, 8), config, tmp_path)
    assert all(each.isfinite().all() for each in load_policy(tmp_path).parameters())


def test_the_metrics_have_the_returns_and_the_games_own(tmp_path):
    train(EnvList(lambda: Endless(6), 8), Config(**TINY, steps=90), tmp_path)
    rows = metrics_of(tmp_path)
    assert [row["steps"] for row in rows] == [32, 64, 96]
    assert [row.get("mean_return") for row in rows] == [None, 21, 21]
    assert [row.get("mean_length") for row in rows] == [None, 6, 6]
    assert rows[0]["env/step"] == 2.5
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("low", "high"), [(0, np.finfo(np.float32).max), (-1e20, 1e20)])
def test_bounds_that_stand_for_infinity_train(low, high):
    class Dial(Game):
        def action_space(self):
            return {"turn": GlobalContinuousActionSpace(["to"], [low], [high])}

        def reset(self):
            return obs(actions={"turn": GlobalContinuousActionMask()})

        def act(self, actions):
            return obs(reward=-abs(float(actions["turn"].values[0]) - 1), done=True)

    vec = EnvList(Dial, 32)
    policy = train(vec, Config(**TINY, steps=6000, learning_rate=0.02))
    assert policy.act(vec.reset())["turn"].as_array() == pytest.approx(1, abs=0.2)


def test_a_step_forces_nothing_that_a_device_may_lack():
    weight = torch.nn.Parameter(torch.ones(2, device="meta"))  # Like mps, it has no `foreach`.
    weight.grad = torch.ones_like(weight)
    assert descend(torch.optim.SGD([weight]), 1.0).device.type == "meta"
