"""Games in C, which compile on first use: ``make_vec(name, num_envs, backend="c")``.

Each takes its own arguments, and those of :class:`~entity_gym.native.NativeEnv`.
"""

from pathlib import Path
from typing import Any

from entity_gym import examples
from entity_gym.examples._arguments import flag, step_limit
from entity_gym.native import NativeEnv

__all__ = ["DroneArena", "MineSweeper", "MultiSnake", "Skirmish"]

_HERE = Path(__file__).parent


def _accepted_by(game: Any, **config: Any) -> dict[str, Any]:
    """The arguments as the Python version keeps them, unless it refuses them."""
    built = game(**config)
    return {key: getattr(built, key) for key in config}


class MineSweeper(NativeEnv):
    """:class:`entity_gym.examples.MineSweeper` in C."""

    def __init__(
        self,
        num_envs: int,
        *,
        width: int = 6,
        height: int = 6,
        nmines: int = 5,
        nrobots: int = 2,
        orbital_cannon: bool = False,
        cooldown_period: int = 5,
        **options: Any,
    ) -> None:
        config = _accepted_by(
            examples.MineSweeper,
            width=width,
            height=height,
            nmines=nmines,
            nrobots=nrobots,
            orbital_cannon=orbital_cannon,
            cooldown_period=cooldown_period,
        )
        super().__init__(_HERE / "minesweeper.c", num_envs, **config, **options)


class MultiSnake(NativeEnv):
    """:class:`entity_gym.examples.MultiSnake` in C."""

    def __init__(
        self,
        num_envs: int,
        *,
        board_size: int = 10,
        num_snakes: int = 2,
        num_players: int = 1,
        max_snake_length: int = 11,
        max_steps: float = 180,
        **options: Any,
    ) -> None:
        config = _accepted_by(
            examples.MultiSnake,
            board_size=board_size,
            num_snakes=num_snakes,
            num_players=num_players,
            max_snake_length=max_snake_length,
            max_steps=max_steps,
        )
        super().__init__(_HERE / "multi_snake.c", num_envs, **config, **options)


class Skirmish(NativeEnv):
    """:class:`entity_gym.examples.Skirmish` in C."""

    def __init__(self, num_envs: int, *, max_steps: float = 150, **options: Any) -> None:
        config = _accepted_by(examples.Skirmish, max_steps=max_steps)
        super().__init__(_HERE / "skirmish.c", num_envs, **config, **options)


class DroneArena(NativeEnv):
    """Drones shoot at each other among walls and pickups. The last one flying wins.

    :param num_drones: The players, from 2 to 4.
    :param discrete: Three categorical actions in place of the continuous one.
    :param num_walls: From 0 to 8, like ``num_pickups``.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        num_drones: int = 2,
        discrete: bool = False,
        num_walls: int = 4,
        num_pickups: int = 2,
        max_steps: float = 300,
        **options: Any,
    ) -> None:
        super().__init__(
            _HERE / "drone_arena.c",
            num_envs,
            num_drones=num_drones,
            discrete=flag("discrete", discrete),
            num_walls=num_walls,
            num_pickups=num_pickups,
            max_steps=step_limit(max_steps),
            **options,
        )
