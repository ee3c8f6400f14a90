"""One name with several backends, and a vectorized backend as one `Environment`."""

import numpy as np
import pytest

from entity_gym import make, make_vec, register, registry
from entity_gym.cli._learning import fastest_recipe
from entity_gym.env import BatchEnv, Environment, EnvList, ParallelEnvList
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import MineSweeper, SnakeDuel, batched
from entity_gym.registry._single_game import single_game
from entity_gym.testing import assert_same_batch
from entity_gym.testing._backend_checks import backend_checks
from tests.serialization.support import Everything
from tests.support.batches import rollout


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry._names, "_registry", dict(registry._names._registry))


def test_a_class_shows_its_backend():
    register("Mine", batched.MineSweeper)
    assert registry.backends_of("Mine") == ["numpy"]
    assert isinstance(make_vec("Mine", 2), BatchEnv)
    assert isinstance(make("Mine"), Environment)
    with pytest.raises(InvalidArgument, match="no backend \"python\"; it has \\['numpy'\\]"):
        make_vec("Mine", 2, backend="python")


def test_a_c_file_is_registered_by_its_path(tmp_path):
    register("Mine", tmp_path / "mine.c")
    assert registry.backends_of("Mine") == ["c"]


def test_backends_are_added_one_by_one_and_replaced_together():
    register("Mine", lambda n, **options: batched.MineSweeper(n, **options), backend="numpy")
    register("Mine", MineSweeper, backend="python")
    assert registry.backends_of("Mine") == ["python", "numpy"]
    assert isinstance(make_vec("Mine", 2), EnvList)
    assert fastest_recipe("Mine", None, {}).backend == "numpy"
    with pytest.raises(InvalidArgument, match="already registered"):
        register("Mine", SnakeDuel, backend="python")
    register("MineSweeper", SnakeDuel, replace=True)
    assert registry.backends_of("MineSweeper") == ["python"]


def test_the_fastest_backend_is_one_that_builds(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", str(tmp_path / "no-compiler"))
    assert fastest_recipe("MineSweeper", None, {}).backend == "numpy"
    register("Mine", batched.MineSweeper)
    register("Mine", lambda colour: MineSweeper(), backend="python")
    assert fastest_recipe("Mine", None, {"colour": 1}).backend == "python"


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
        assert_same_batch(actual, expected)


def test_games_that_share_a_random_stream_fail_the_check():
    class Entangled(batched.MineSweeper):
        def reset_games(self, games):
            # Repeatable, but a game's draws now depend on how many others reset with it.
            for _ in games:
                super().reset_games(np.array(games))

    with pytest.raises(InvalidObservation, match="differs alone and among 8, at step 0"):
        [check.run() for check in backend_checks(Entangled, 0, 100)]


class PlainState(batched.MineSweeper):
    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.score = np.zeros(num_envs)

    def reset_games(self, games):
        super().reset_games(games)
        self.score[games] = 0


class ChangedByObserving(batched.Minefield):
    def observe_games(self, games):
        self.direction[games] += 0.01
        return super().observe_games(games)


class NeedsAChoice(batched.MultiSnake):
    def step_games(self, actions):
        np.bincount(actions["move"].ravel())
        return super().step_games(actions)


class CountsWhileWaiting(batched.MultiSnake):
    clock = 0

    def __init__(self, num_envs, first_id=0, **options):
        self.first_id = first_id
        super().__init__(num_envs, first_id=first_id, **options)

    def reseed(self, seed):
        super().reseed(seed)
        self.clock = 0

    def reset_games(self, games):
        super().reset_games(games)
        self.steps[games] = self.clock * (games + self.first_id == 4)

    def step_games(self, actions):
        self.clock += 1
        return super().step_games(actions)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (PlainState, "fails while others are reset.* in reset_games .*IndexError.*with per_game"),
        (ChangedByObserving, "differs alone and while others are reset.*while observing"),
        (NeedsAChoice, "fails after waiting.* in step_games .*the choice -1"),
        (CountsWhileWaiting, "differs alone and after waiting.*only state from per_game"),
    ],
)
def test_a_game_that_only_plain_stepping_suits_fails_the_check(game, message):
    with pytest.raises(InvalidObservation, match=message):
        [check.run() for check in backend_checks(game, 0, 100)]


@pytest.mark.parametrize("option", [{"seed": 3}, {"autoreset": False}, {"strict": True}])
def test_an_option_that_a_constructor_swallows_is_refused(option):
    register("Deaf", lambda n, **options: batched.MineSweeper(n), backend="numpy")
    assert len(make_vec("Deaf", 2)) == 2
    with pytest.raises(InvalidArgument, match=f"was given {option} to no effect; take ..options"):
        make_vec("Deaf", 2, **option)
    with pytest.raises(InvalidArgument, match="was given {'first_id': 5} to no effect"):
        registry._names.recipe_for("Deaf", None, {}).vectorize(2, first_id=5)


def test_a_constructor_without_options_is_told_to_take_them():
    register("Bare", lambda n: batched.MineSweeper(n), backend="numpy")
    with pytest.raises(InvalidArgument, match=r"argument 'seed'; take \*\*options"):
        make_vec("Bare", 2)


def test_replacing_a_name_by_one_of_its_backends_forgets_the_others():
    register("MineSweeper", "entity_gym.examples:MineSweeper", replace=True)
    assert registry.backends_of("MineSweeper") == ["python"]
