"""Examples that step all games at once, with NumPy: ``make_vec(name, n, backend="numpy")``."""

from entity_gym.examples.batched.minefield import Minefield
from entity_gym.examples.batched.minesweeper import MineSweeper
from entity_gym.examples.batched.multi_snake import MultiSnake

__all__ = ["MineSweeper", "Minefield", "MultiSnake"]
