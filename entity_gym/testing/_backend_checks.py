"""Conformance checks for a vectorized backend, whose games could affect each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from traceback import extract_tb

import numpy as np

from entity_gym.env import VecEnv
from entity_gym.env._internal import random_actions, whole_games
from entity_gym.errors import EntityGymError, InvalidObservation
from entity_gym.testing._check import Check
from entity_gym.testing._compare import first_difference
from entity_gym.testing._vec_checks import check_batches_repeat, check_vec_env

GAMES = 8
_STEPS_SIDE_BY_SIDE = 300
_STEPS_BETWEEN_UPSETS = 5

# Each trial adds one thing to those before it, so that a failure shows its cause.
_AMONG, _RESIZED, _WAITING = (
    f"among {GAMES}",
    "while others are reset, added and dropped",
    "after waiting with autoreset=False",
)
_ADVICE = {
    _AMONG: "Draw random numbers from each game's own stream, and let no game read or write the "
    "state of another",
    _RESIZED: "Make the state with per_game, keep nothing that depends on num_envs, and change "
    "nothing while observing",
    _WAITING: "Games that are over are stepped too, with no actors (the choice -1), and only "
    "state from per_game is put back",
}


def backend_checks(create: Callable[..., VecEnv], seed: int, max_steps: int) -> list[Check]:
    """The checks of the vectorizers that `create` builds."""

    def batches() -> str:
        with create(GAMES, seed=seed) as vec:
            check_vec_env(vec, seed=seed, max_steps=max_steps, determinism=False)
        return f"{GAMES} games at once"

    def determinism() -> str:
        with create(GAMES, seed=seed) as vec:
            return check_batches_repeat(vec, seed, max_steps)

    def independence(trial: str) -> str:
        options = {"seed": seed, "autoreset": trial != _WAITING}
        with (
            create(GAMES, **options) as many,
            create(1, first_id=GAMES // 2, **options) as one,
            _explained(type(many).__name__, trial),
        ):
            _check_independence(many, one, trial, seed, min(max_steps, _STEPS_SIDE_BY_SIDE))
        return f"a game is the same alone and {trial}"

    trials = [Check("independence", partial(independence, trial)) for trial in _ADVICE]
    return [Check("batches", batches), Check("determinism", determinism), *trials]


def foreign_checks(vec: VecEnv, seed: int, max_steps: int) -> list[Check]:
    """The checks of another library's vectorizer, whose games cannot be built one by one."""

    def batches() -> str:
        check_vec_env(vec, seed=seed, max_steps=max_steps, determinism=False)
        return f"{len(vec) // vec.num_players} games at once"

    determinism = partial(check_batches_repeat, vec, seed, max_steps)
    return [Check("batches", batches), Check("determinism", determinism)]


@contextmanager
def _explained(name: str, trial: str) -> Iterator[None]:
    try:
        yield
    except EntityGymError:
        raise
    except Exception as error:
        frame = extract_tb(error.__traceback__)[-1]
        raise InvalidObservation(
            f"{name}: a game fails {trial}, in {frame.name} ({frame.filename}:{frame.lineno}): "
            f"{error!r}. {_ADVICE[trial]}"
        ) from error


def _check_independence(many: VecEnv, one: VecEnv, trial: str, seed: int, steps: int) -> None:
    """Give the game in `one` and its twin in `many` the same actions, and compare their batches."""
    rng, spaces = np.random.default_rng(seed), many.action_space()
    batch, alone = many.reset(), one.reset()
    slots = alone.env_ids.copy()
    for step in range(steps):
        # Indexing drops the metrics, which are those of all games.
        if difference := first_difference(alone[:], batch[slots]):
            raise InvalidObservation(
                f"{type(many).__name__}: a game differs alone and {trial}, at step {step}, "
                f"{difference}. {_ADVICE[trial]}"
            )
        if trial == _WAITING and alone.done.all():
            many.act(random_actions(batch, spaces, rng))
            batch, alone = many.reset_where(slots), one.reset_where(alone.done)
            continue
        if trial != _AMONG and not step % _STEPS_BETWEEN_UPSETS:
            with suppress(NotImplementedError):
                others = whole_games(batch.done, many.num_players).copy()
                others[: many.num_players] = True
                others[slots] = False
                batch = many.reset_where(others)
                batch = many.resize(GAMES + int(rng.integers(-2, 3)))
        actions = random_actions(batch, spaces, rng)
        batch = many.act(actions)
        alone = one.act({name: buffer[slots] for name, buffer in actions.items()})
