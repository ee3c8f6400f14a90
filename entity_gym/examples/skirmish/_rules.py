"""Skirmish's units, and what one step does to two armies.

Each army keeps its positions as its own player sees them, with its base at `HOME`. The rules then
have no way to tell the seats apart.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from entity_gym.examples.skirmish._board import CELLS, HOME, Board, Cell, distance, turned


class Kind(NamedTuple):
    name: str
    cost: int
    health: int
    damage: int
    reach: int


BASE, WORKER, KNIGHT, ARCHER = range(4)
KINDS = (
    # With a power of two, the rewards are exact in float32, and a draw sums to exactly 0.
    Kind("base", cost=0, health=64, damage=0, reach=0),
    Kind("worker", cost=8, health=6, damage=0, reach=0),
    Kind("knight", cost=12, health=14, damage=3, reach=2),
    Kind("archer", cost=12, health=6, damage=2, reach=4),
)
#: No reach is longer, so a fighter sees whatever it can hit.
SIGHT = 4
MAX_UNITS = 20
MOVES = {"stay": (0, 0), "up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
#: The cells around the base, in the order that new units take them.
GATES = ((2, 2), (2, 1), (1, 2), (2, 0), (0, 2), (1, 0), (0, 1), (0, 0))


@dataclass
class Unit:
    kind: int
    cell: Cell
    health: int

    def reaches(self, enemy: "Unit") -> bool:
        return distance(self.cell, turned(enemy.cell)) <= KINDS[self.kind].reach


def new_unit(kind: int, cell: Cell) -> Unit:
    return Unit(kind, cell, KINDS[kind].health)


def _first_units() -> list[Unit]:
    return [new_unit(BASE, HOME), new_unit(WORKER, GATES[1]), new_unit(WORKER, GATES[2])]


@dataclass
class Army:
    """One player's units, oldest first. The base stays first, even when it has fallen."""

    units: list[Unit] = field(default_factory=_first_units)
    gold: int = 8
    gathered: int = 0
    kills: int = 0

    @property
    def base(self) -> Unit:
        return self.units[0]

    def can_build(self, kind: int, free: set[Cell]) -> bool:
        has_room = len(self.units) < MAX_UNITS and not free.isdisjoint(GATES)
        return has_room and self.gold >= KINDS[kind].cost


class Orders(NamedTuple):
    """What one player wants. Orders that break a rule are ignored."""

    attacks: list[tuple[Unit, Unit]]
    build: int | None
    moves: list[tuple[Unit, Cell]]


def free_cells(board: Board, army: Army, enemy: Army) -> set[Cell]:
    """Where `army` may step or build."""
    taken = {unit.cell for unit in army.units} | {turned(unit.cell) for unit in enemy.units}
    return {*CELLS} - board.walls - taken


def play_step(board: Board, armies: list[Army], orders: list[Orders]) -> None:
    """Both players finish each phase before the next begins, so neither moves first."""
    sides = list(zip(armies, armies[::-1], orders, strict=True))
    for _, _, given in sides:
        for fighter, target in given.attacks:
            if fighter.reaches(target):
                target.health = max(0, target.health - KINDS[fighter.kind].damage)

    for army, enemy, given in sides:
        free = free_cells(board, army, enemy)
        if given.build is not None and army.can_build(given.build, free):
            army.gold -= KINDS[given.build].cost
            army.units.append(new_unit(given.build, next(gate for gate in GATES if gate in free)))

    # A free cell goes to the oldest unit that steps there, unless both players want it.
    claims = [_claims(given, free_cells(board, army, enemy)) for army, enemy, given in sides]
    for own, theirs in zip(claims, claims[::-1], strict=True):
        for cell, unit in own.items():
            if turned(cell) not in theirs:
                unit.cell = cell

    for army, enemy, _ in sides:
        living = [unit for unit in army.units if unit.health or unit.kind == BASE]
        enemy.kills += len(army.units) - len(living)
        army.units = living
        income = sum(unit.kind == WORKER and unit.cell in board.mines for unit in living)
        army.gold += income
        army.gathered += income


def _claims(orders: Orders, free: set[Cell]) -> dict[Cell, Unit]:
    return {cell: unit for unit, cell in reversed(orders.moves) if cell in free}
