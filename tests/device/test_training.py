"""PPO learns the same from games on a device as from the same games on the host."""

from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make_vec
from entity_gym.device import DeviceEnv
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import SkirmishBot
from entity_gym.learn import Config, _ppo, evaluate, load_policy, train
from entity_gym.learn._device_games import DeviceGames
from entity_gym.learn._graphs import Replayed
from entity_gym.learn._reading_dense import DenseReader
from tests.device.support import MOTLEY
from tests.learn.support import ENCODERS, TINY, numbers, same_weights, scrambled, started

GAMES = [
    (MOTLEY, {}),
    ("MineSweeper", {"orbital_cannon": True}),
    ("MultiSnake", {"board_size": 4, "max_snake_length": 5, "max_steps": 2}),
    ("DroneArena", {"max_steps": 25}),
    ("Skirmish", {}),
]
IDS = ["Motley", *(name for name, _ in GAMES[1:])]
SMALL = {"width": 8, "hidden": 16, "neighbors": 2, "memory": 4}


def assert_close(actual, expected, device):
    # A GPU may convolve with fewer bits.
    tolerance = 1e-4 if device == "cpu" else 1e-2
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance, check_device=False)


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize(("name", "options"), GAMES, ids=IDS)
def test_dense_frames_give_the_outputs_of_ragged_ones(name, options, encoder, device):
    with DeviceEnv(name, 6, device=device, seed=0, **options) as env:
        origin = "Unit" if name == MOTLEY else None
        policy = scrambled(env, encoder=encoder, relative_to=origin, **SMALL).to(device)
        reader, batch, compared = DenseReader(env, policy.obs_space), env.reset(), set()
        memory = policy.new_memory(len(env))
        policy.update_normalization(env.layout.to_vec_obs(batch))
        for step in range(300):
            asked = {action for action, flags in batch.actors.items() if flags.any()}
            if step >= 8 and asked <= compared:  # Some actions come only late in a game.
                batch = env.act(env.random_actions())
                continue
            dense = policy._run(reader.read(batch), memory.state)
            ragged, values = policy(env.layout.to_vec_obs(batch), memory=memory)
            assert_close((dense.values, dense.state), (values, memory.state), device)
            for action, expected in numbers(ragged).items():
                order = batch.actor_order[action].long()
                slots, ranks = (order >= 0).nonzero(as_tuple=True)
                found = numbers(dense.distributions)[action].unflatten(0, (len(env), -1))
                found = found[slots, order[slots, ranks]]
                if action in batch.actees:
                    places = batch.actee_order[action][slots, : expected.shape[1]].long()
                    found = found.gather(1, places.clamp(min=0)) * (places >= 0)
                assert_close(found, expected, device)
                compared.add(action)
            batch = env.act(env.random_actions())
        assert compared == set(env.action_space())


@pytest.mark.parametrize(
    ("name", "options", "encoder", "autoreset"),
    [
        (*GAMES[0], "views", True),
        (*GAMES[0], "views", False),
        (*GAMES[0], "attention", True),
        (*GAMES[2], "views", False),
    ],
    ids=["Motley", "Motley without autoreset", "Motley with attention", "MultiSnake"],
)
def test_rollouts_reports_and_updates_are_those_of_the_host(
    name, options, encoder, autoreset, monkeypatch
):
    # The two layouts would use the random numbers for other actors.
    monkeypatch.setattr(_ppo, "draw", lambda distribution, rng: distribution.mode)

    def learned(vec):
        policy = scrambled(vec, encoder=encoder, **SMALL).requires_grad_()
        config = replace(policy.config, rollout_steps=4, epochs=1, minibatch_size=32, gamma=0.9)
        is_dense = isinstance(vec, DeviceEnv)
        games = DeviceGames(vec, policy.obs_space) if is_dense else started(vec, policy)
        games.reset(0)
        memory, rng = policy.new_memory(len(vec)).state, torch.Generator().manual_seed(0)
        optimizer, step, cut_off, found = (
            torch.optim.SGD(policy.parameters(), 0.01),
            games.step,
            [],
            [],
        )
        games.step = lambda actions: cut_off.append((done := step(actions)).cut_off.any()) or done
        for _ in range(3):
            rollout = _ppo.collect(policy, games, memory, config, rng)
            found += [rollout.played, rollout.starting, games.report()]
            found += [each * rollout.played for each in (rollout.returns, rollout.advantages)]
            found.append(_ppo.update(policy, optimizer, rollout, config, 0.1, rng))
            _ppo._rescale(policy, rollout.frames, rng)
        assert any(cut_off)
        return found, policy.state_dict()

    with (
        DeviceEnv(name, 8, device="cpu", autoreset=autoreset, strict=True, **options) as env,
        make_vec(name, 8, backend="c", autoreset=autoreset, **options) as vec,
    ):
        assert_close(learned(env), learned(vec), "cpu")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "reward"),
        (2, 'a feature of "(Unit|Coin)" is NaN'),
        (3, 'a feature of "(Unit|Coin)" is NaN'),
        (4, 'a feature of "__global__" is NaN'),
        (5, 'the grid "Map" is NaN'),
        (6, 'a feature of "(Unit|Coin)" is NaN'),
        (7, '"move".* mask row'),
    ],
)
@pytest.mark.parametrize("rollout_steps", [1, 6])
def test_a_bad_number_is_reported_before_it_is_saved(rollout_steps, fault, message, device):
    env = DeviceEnv(MOTLEY, 8, device=device, fault=fault)
    config = Config(**TINY | {"rollout_steps": rollout_steps}, hidden=16, steps=200)

    def is_sound(policy, row):  # It is called with what a checkpoint would hold.
        assert all(each.isfinite().all() for each in policy.state_dict().values())

    with pytest.raises(InvalidObservation, match=message):
        train(env, config, callback=is_sound)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_seed_repeats_a_run_and_the_host_can_resume_it(encoder, tmp_path):
    config = Config(**TINY | SMALL, encoder=encoder, bfloat16=True, steps=128)
    with DeviceEnv(MOTLEY, 8, device="cpu", strict=True) as env:
        policy = train(env, config, tmp_path)
        assert same_weights(policy, train(env, config))
        later = train(env.on_host(), replace(config, steps=192), tmp_path, resume=True)
        assert not same_weights(policy, later)


def test_opponents_tests_and_evaluations_are_those_of_the_host():
    def trained(games, others):
        rows, config = [], Config(**SMALL, steps=32, rollout_steps=4, win_tests=1)
        options = {"opponent": [SkirmishBot, "past"], "test_vec": others, "test_opponent": "random"}
        policy = train(games, config, callback=lambda _, row: rows.append(row), **options)
        result = evaluate(policy, games, 6, seed=0, opponent=SkirmishBot)
        assert games.autoreset
        assert others.autoreset
        return policy, result, [row | {"seconds": 0} for row in rows]

    on_device = [DeviceEnv("Skirmish", n, device="cpu", max_steps=3) for n in (4, 1)]
    on_host = [make_vec("Skirmish", n, backend="c", max_steps=3) for n in (4, 1)]
    (policy, *found), (expected_policy, *expected) = trained(*on_device), trained(*on_host)
    assert same_weights(policy, expected_policy)
    assert found == expected
    assert {"wins/SkirmishBot", "wins/past", "wins/test random"} <= found[1][-1].keys()


def test_a_device_that_cannot_be_used_is_refused():
    with DeviceEnv(MOTLEY, 1, device="cpu") as env, pytest.raises(InvalidArgument, match="meta"):
        train(env, device="meta")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "settings", [{}, {"memory": 16, "bfloat16": True}, {"encoder": "attention"}]
)
def test_a_cuda_graph_learns(settings, monkeypatch, tmp_path):
    made, rows = [], []
    monkeypatch.setattr(_ppo, "Replayed", lambda *given: made.append(Replayed(*given)) or made[0])
    config = Config(steps=1_000_000, minibatch_size=2048, relative_to="Robot", **settings)
    with DeviceEnv("MineSweeper", 512, device="cuda", strict=True) as env:
        policy = train(env, config, tmp_path, callback=lambda _, row: rows.append(row))
        assert isinstance(made[0]._graph, torch.cuda.CUDAGraph)
        assert same_weights(load_policy(tmp_path, device="cuda"), policy)
        assert rows[-1]["mean_return"] > rows[0]["mean_return"] + 0.2
        # A graph that had kept the first learning rate would still move the policy as far.
        assert rows[-1]["kl"] < max(row["kl"] for row in rows) / 20
        result = evaluate(policy, env.on_host(), 1024, seed=0)
    assert result.mean_return == pytest.approx(rows[-1]["mean_return"], abs=0.1)


@pytest.mark.gpu
def test_games_on_the_host_feed_a_policy_on_a_gpu():
    with make_vec(MOTLEY, 8, backend="c") as vec:
        config = Config(**TINY | SMALL, steps=256)
        policy = train(vec, config, device="cuda")
        assert not same_weights(policy, train(vec, replace(config, steps=1), device="cuda"))
