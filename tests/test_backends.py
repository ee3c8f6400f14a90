"""One name with several backends, and a vectorized backend as one `Environment`."""

import numpy as np
import pytest

from entity_gym import make, make_vec, register, registry
from entity_gym.env import BatchEnv, Environment, EnvList, ParallelEnvList
from entity_gym.env._single_game import single_game
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import MineSweeper, SnakeDuel, batched
from entity_gym.testing._vec_checks import _all_masks, run_backend_checks
from tests.serialization.support import Everything
from tests.support.batches import rollout


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))


def test_a_class_shows_its_backend():
    register("Mine", batched.MineSweeper)
    assert registry.backends_of("Mine") == ["numpy"]
    assert isinstance(make_vec("Mine", 2), BatchEnv)
    assert isinstance(make("Mine"), Environment)
    with pytest.raises(InvalidArgument, match="no backend \"python\"; it has \\['numpy'\\]"):
        make_vec("Mine", 2, backend="python")


def test_backends_are_added_one_by_one_and_replaced_together():
    register("Mine", lambda n, **options: batched.MineSweeper(n, **options), backend="numpy")
    register("Mine", MineSweeper, backend="python")
    assert registry.backends_of("Mine") == ["python", "numpy"]
    assert isinstance(make_vec("Mine", 2), EnvList)
    assert registry._fastest_backend("Mine", {}) == "numpy"
    with pytest.raises(InvalidArgument, match="already registered"):
        register("Mine", SnakeDuel, backend="python")
    register("MineSweeper", SnakeDuel, replace=True)
    assert registry.backends_of("MineSweeper") == ["python"]


def test_the_fastest_backend_is_one_that_builds(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", str(tmp_path / "no-compiler"))
    assert registry._fastest_backend("MineSweeper", {}) == "numpy"
    assert registry._fastest_backend("MineSweeper", {"colour": 1}) == "python"


@pytest.mark.parametrize("argument", ["colour", "first_id"])
def test_an_unknown_argument_is_named_with_the_known_ones(argument):
    with pytest.raises(InvalidArgument, match=f"'{argument}'.*its arguments are \\['width', "):
        make_vec("MineSweeper", 2, backend="numpy", **{argument: 1})


def test_workers_host_a_vectorized_backend():
    with make_vec("MineSweeper", 5, backend="numpy", seed=3, processes=2) as spread:
        assert isinstance(spread, ParallelEnvList)
        assert rollout(spread, 30) == rollout(
            make_vec("MineSweeper", 5, backend="numpy", seed=3), 30
        )


@pytest.mark.parametrize("game", [Everything, SnakeDuel])
def test_one_game_of_a_vectorizer_plays_like_the_vectorizer(game):
    direct = EnvList(game, 1, seed=4)
    viewed = EnvList(lambda: single_game(EnvList(game, 1, seed=4, autoreset=False), "Game"), 1)
    for expected, actual in zip(rollout(direct, 200), rollout(viewed, 200), strict=True):
        assert _all_masks(actual, viewed) == _all_masks(expected, direct)
        assert actual.metrics == expected.metrics


def test_games_that_share_a_random_stream_fail_the_check():
    class Entangled(batched.MineSweeper):
        def reset_games(self, games):
            # Repeatable, but a game's draws now depend on how many others reset with it.
            for _ in games:
                super().reset_games(np.array(games))

    with pytest.raises(InvalidObservation, match="differs alone and among 8, at step 0"):
        list(run_backend_checks(Entangled, 0, 100))
