"""Skirmish's board. It looks the same after half a turn, so neither corner is the better one."""

from dataclasses import dataclass
from random import Random

Cell = tuple[int, int]

SIZE = 12
CELLS = frozenset((x, y) for x in range(SIZE) for y in range(SIZE))
HOME = (1, 1)
HOME_MINES, OUTER_MINES = 3, 2
WALL_TRIES, WALL_LENGTH = 12, 3


def turned(cell: Cell) -> Cell:
    """The same cell as the other player sees it."""
    return SIZE - 1 - cell[0], SIZE - 1 - cell[1]


def distance(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


@dataclass(frozen=True)
class Board:
    """What stays the same for an episode. The mines are listed from home outwards, by group."""

    mines: list[Cell]
    walls: set[Cell]


def random_board(rng: Random) -> Board:
    mines = rng.sample(_ring(3, 4), HOME_MINES) + rng.sample(_ring(7, 8), OUTER_MINES)
    mines += map(turned, mines[::-1])
    walls: set[Cell] = set()
    for _ in range(WALL_TRIES):
        x, y, (dx, dy) = rng.randrange(SIZE), rng.randrange(SIZE), rng.choice([(1, 0), (0, 1)])
        wall = {(x + i * dx, y + i * dy) for i in range(WALL_LENGTH)}
        twin = set(map(turned, wall))
        # Walls that touch nothing solid, not even at a corner, cannot cut the board in two.
        solid = walls | twin | {HOME, turned(HOME)}
        if wall <= CELLS and wall.isdisjoint(mines) and solid.isdisjoint(_surroundings(wall)):
            walls |= wall | twin
    return Board(mines, walls)


def _ring(nearest: int, farthest: int) -> list[Cell]:
    """The cells at these distances from home, on its side of the board."""
    own_side = [(x, y) for x in range(SIZE) for y in range(SIZE - 1 - x)]
    return [cell for cell in own_side if nearest <= distance(cell, HOME) <= farthest]


def _surroundings(cells: set[Cell]) -> set[Cell]:
    return {(x + dx, y + dy) for x, y in cells for dx in (-1, 0, 1) for dy in (-1, 0, 1)}
