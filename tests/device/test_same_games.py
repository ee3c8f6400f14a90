"""A kernel plays the games of the C backend."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from entity_gym import make_vec
from entity_gym.device import DeviceEnv
from entity_gym.native import compile_library
from entity_gym.testing import check_vec_env
from tests.device.support import assert_same_dense
from tests.native.support import HERE
from tests.native.test_state import play_on
from tests.native.test_twin import ORES, compare
from tests.support.batches import rollout

GAMES = [
    ("MineSweeper", {"orbital_cannon": True}),
    ("MultiSnake", {"board_size": 4, "max_snake_length": 5, "max_steps": 4}),
    ("DroneArena", {"max_steps": 25}),
    ("DroneArena", {"discrete": True, "num_drones": 3, "max_steps": 25, "autoreset": False}),
    ("Skirmish", {"max_steps": 12}),
]


@pytest.mark.parametrize(("name", "options"), GAMES)
def test_the_tensors_are_the_dense_form_of_the_c_batches(name, options, device):
    # Only sines and cosines may differ, in their last bits.
    tolerance = 1e-4 if (name, device) == ("DroneArena", "cuda") else 0
    games, ends = 150, 0  # More than one block of threads, and not a whole number of them.
    with (
        DeviceEnv(name, games, device=device, seed=7, strict=True, **options) as env,
        make_vec(name, games, backend="c", seed=7, **options) as vec,
    ):
        dense, batch = env.reset(), vec.reset()
        for step in range(60):
            assert_same_dense(dense, env.layout.to_dense(batch), tolerance)
            assert tolerance or env.layout.to_vec_obs(dense) == batch
            ends += int(dense.ended.sum())
            if step % 20 == 9:
                chosen = (torch.arange(games, device=device) % 3 == 0).repeat_interleave(
                    env.num_players
                )
                dense, batch = env.reset_where(chosen), vec.reset_where(chosen.cpu())
                continue
            actions = env.random_actions()
            on_host = {action: values.cpu() for action, values in actions.items()}
            dense, batch = env.act(actions), vec.act(env.layout.pad(batch).unpad(on_host))
    assert ends > games


@pytest.mark.parametrize(("name", "options"), GAMES[:3])
def test_a_host_view_passes_the_checks_and_draws_the_same_pictures(name, options, device):
    with (
        make_vec(name, 3, backend="cuda", device=device, seed=1, **options) as vec,
        make_vec(name, 3, backend="c", seed=1, **options) as twin,
    ):
        rollout(vec, 5), rollout(twin, 5)
        images, expected = vec.render(size=40), twin.render(size=40)
        assert expected.any()
        assert images.shape == expected.shape
        assert np.mean(images != expected) <= (0.001 if device == "cuda" else 0)
        check_vec_env(vec, max_steps=40)


@pytest.mark.parametrize(("name", "options"), GAMES[:2])
def test_states_pass_between_the_backends(name, options, device):
    with (
        make_vec(name, 4, backend="cuda", device=device, seed=1, **options) as vec,
        make_vec(name, 4, backend="c", seed=2, **options) as twin,
    ):
        rollout(vec, 3), rollout(twin, 2)
        vec.set_state({game: twin.get_state(game) for game in (0, 1)})
        states = {game: vec.get_state(game) for game in (2, 3)}
        shown = twin.set_state(states)
        assert vec.set_state({}) == shown
        assert play_on(vec, shown, 20) == play_on(twin, shown, 20)


def test_a_game_depends_on_the_seed_and_its_id_alone(device):
    name, options = GAMES[0]
    many = DeviceEnv(name, 9, device=device, seed=3, **options)
    one = DeviceEnv(name, 1, device=device, seed=0, first_id=6, **options)
    one.reseed(3)
    many.reset(), one.reset()
    for _ in range(30):
        batch, alone = (env.layout.to_vec_obs(env.act(env.random_actions())) for env in (many, one))
        assert batch[6] == alone


@pytest.mark.parametrize(
    ("copied", "options"),
    [(True, {}), (False, {"autoreset": False}), (False, {"strict": True})],
    ids=["copied state", "no autoreset", "strict"],
)
def test_every_kind_of_action_under_any_sequence_of_calls(copied, options, device, monkeypatch):
    monkeypatch.setattr("entity_gym.device._layout._LARGEST_COPIED_STATE", 4096 * copied)
    library = compile_library(HERE / "raid.c", flags=["-O0", "-DROOM=90"])
    shapes = {"max_entities": {"Own": 20, "Foe": 40, "Ore": 3}, "actor_types": {"aim": ["Own"]}}

    def create(num_envs, **options):
        return DeviceEnv(library, num_envs, device=device, ores=ORES, **shapes, **options).on_host()

    compare(create, 0, 150, **options)


def test_workers_can_each_run_some_of_the_games(device):
    name, options = GAMES[0]
    with make_vec(name, 5, backend="cuda", device=device, processes=2, seed=0, **options) as vec:
        assert rollout(vec, 20) == rollout(make_vec(name, 5, backend="c", seed=0, **options), 20)
