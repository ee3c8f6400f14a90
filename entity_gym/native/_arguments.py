"""Checks of the arguments that C games take on every device."""

import random

from entity_gym._util import at_least
from entity_gym.env._internal import checked_seed, derive_seed
from entity_gym.errors import InvalidArgument

_MOST_GAMES = 2**48  # So that the ids of their slots fit in 64 bits.


def games_and_first_id(num_envs: int, first_id: int) -> tuple[int, int]:
    num_envs, first_id = at_least(1, "num_envs", num_envs), at_least(0, "first_id", first_id)
    if first_id + num_envs > _MOST_GAMES:
        raise InvalidArgument(
            f"first_id and num_envs must add up to at most {_MOST_GAMES}, got {first_id} and "
            f"{num_envs}"
        )
    return num_envs, first_id


def seed_or_random(seed: int | None) -> int:
    return random.getrandbits(64) if seed is None else checked_seed(seed)


def header_seed(seed: int) -> int:
    """The 64 bits that the header makes each game's stream from."""
    return derive_seed(seed, "native")


def game_index(games: int, game: int) -> int:
    if (game := at_least(0, "game", game)) >= games:
        raise InvalidArgument(f"there is no game {game}; expected 0 to {games - 1}")
    return game
