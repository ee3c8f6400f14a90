"""Vectorizers of other libraries, which know none of our options."""

import inspect
from contextlib import ExitStack, suppress
from typing import Any

from entity_gym.env import VecEnv, VecEnvWrapper
from entity_gym.env._internal import checked_seed, derive_seed, shortened
from entity_gym.errors import InvalidArgument
from entity_gym.registry._loading import Factory


class GaveVecEnv(Exception):
    """A factory built a vectorizer. What a function builds is known only after a call."""

    def __init__(self, vec: VecEnv) -> None:
        self.vec = vec


def options_for(
    factory: Factory, options: dict[str, Any], gives_vec_env: bool | None = None
) -> dict[str, Any]:
    """Those that the factory has a parameter for, if it gives a `VecEnv`. While that is not known,
    a parameter `num_envs` suggests it."""
    if inspect.isclass(factory):
        gives_vec_env = issubclass(factory, VecEnv)
    try:
        parameters = inspect.signature(factory).parameters
    except ValueError:  # A compiled class may have no signature.
        return {}
    if not ("num_envs" in parameters if gives_vec_env is None else gives_vec_env):
        return {}
    if (seed := _seed_of(options, "first_id" in parameters)) is not None:
        options = options | {"seed": seed}
    return {key: value for key, value in options.items() if key in parameters and value is not None}


def adopted(name: str, vec: VecEnv, options: dict[str, Any], passed: dict[str, Any]) -> VecEnv:
    """`vec` under the `options` that were not `passed` to its factory, or an error."""
    vec = VecEnvWrapper(vec)  # It passes the filter that vectorizers for 0.1.10 need.
    with ExitStack() as on_failure:
        on_failure.callback(vec.close)
        if options.get("autoreset", vec.autoreset) != vec.autoreset:
            raise InvalidArgument(f'"{name}" gives a VecEnv with autoreset={vec.autoreset} only')
        if options.get("strict") and "strict" not in passed:
            raise InvalidArgument(f'"{name}" gives a VecEnv, and has no parameter "strict"')
        if "seed" not in passed and (seed := _seed_of(options, "first_id" in passed)) is not None:
            with suppress(NotImplementedError):
                vec.reseed(seed)
        on_failure.pop_all()
    return vec


def require_size(name: str, vec: VecEnv, num_envs: int) -> VecEnv:
    if (games := len(vec) // vec.num_players) != num_envs:
        vec.close()
        raise InvalidArgument(
            f'"{name}" gives a VecEnv of {games} environments, but this needs {num_envs}; let it '
            'take a parameter "num_envs"'
        )
    return vec


def _seed_of(options: dict[str, Any], knows_its_ids: bool) -> int | None:
    if options.get("seed") is None:
        return None
    seed, first_id = checked_seed(options["seed"]), options.get("first_id")
    # Or all shards would play the same games.
    return shortened(derive_seed(seed, first_id) if first_id and not knows_its_ids else seed)
