"""`--env` and `make_vec` on the vectorizers of other libraries."""

import pytest

from entity_gym import make_vec
from entity_gym.errors import InvalidArgument
from entity_gym.serialization import Trace
from tests.cli.test_commands import run
from tests.support.batches import rollout

MODULE = "tests.support.foreign"


@pytest.mark.parametrize(("name", "games"), [("eight", 8), ("sized", 3), ("Foreign", 3)])
def test_it_is_checked_and_recorded(name, games, tmp_path):
    env, path = ("--env", f"{MODULE}:{name}"), str(tmp_path / "a.trace")
    checked = run("check", *env)
    assert (checked.exit_code, checked.output.splitlines()[0]) == (
        0,
        "ok  batches: 8 games at once",
    )
    recorded = run("record", *env, "--steps", "5", "--num-envs", "3", path)
    assert f"5 steps of {games} environments" in recorded.output
    with Trace.load(path) as trace:
        assert len(trace.episodes()) == 5 * games


def test_it_is_played_if_it_can_be_one_game():
    assert "Total reward" in run("play", "--random", "--env", f"{MODULE}:sized").output
    assert 'a parameter "num_envs"' in run("play", "--env", f"{MODULE}:eight").output


def test_each_worker_gets_a_seed_of_its_own():
    def games():
        with make_vec(f"{MODULE}:sized", 32, processes=2, seed=2**40) as vec:
            return rollout(vec, 2)

    first = games()
    assert first == games()
    assert first[0][:16].features != first[0][16:].features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 3}, "8 environments, but this needs 3"),
        ({"num_envs": 8, "autoreset": False}, "autoreset=True only"),
        ({"num_envs": 8, "strict": True}, 'no parameter "strict"'),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    with pytest.raises(InvalidArgument, match=message):
        make_vec(f"{MODULE}:eight", **options)


def test_a_factory_of_one_size_gets_the_seed():
    first, again = (rollout(make_vec(f"{MODULE}:seeded", 32, seed=1), 2) for _ in range(2))
    assert first == again


def test_workers_say_that_it_has_no_reseed():
    with make_vec(f"{MODULE}:sized", 2, processes=1) as vec:
        with pytest.raises(NotImplementedError, match="no reseed"):
            vec.reseed(0)
        assert len(vec.reset()) == 2


def test_bench_counts_the_games_that_it_got():
    assert ", 8 environments" in run("bench", "--env", f"{MODULE}:eight", "--seconds", ".01").output


def test_a_factory_of_one_game_keeps_its_defaults():
    assert make_vec(f"{MODULE}:one_game", 2, seed=1).envs[1].given == (3, 7)
