"""A scripted player of Skirmish.

It is a common opponent in training, so its speed counts. A set of cells is an integer with a bit
for each, which lets a search take a step from all of them at once.
"""

from itertools import compress
from math import nan
from typing import Any

import numpy as np

from entity_gym.env import Action, CategoricalAction, Observation, SelectEntityAction
from entity_gym.examples.skirmish._board import HOME, HOME_MINES, turned
from entity_gym.examples.skirmish._game import BUILDS, WALL
from entity_gym.examples.skirmish._rules import ARCHER, KNIGHT, MOVES, WORKER
from entity_gym.runner import Agent

#: The bits for a row of the board. The spare ones keep a step from wrapping to the next row.
_ROW = 16
_SHIFTS = [dx + dy * _ROW for dx, dy in MOVES.values()]
_STAY = list(MOVES).index("stay")

#: For each entity its `x`, `y`, `kind` and `health`. Its id, `(type, row)`, tells its row.
_Rows = list[list[int]]


class SkirmishBot(Agent):
    """Works the mines at home, and sends each new fighter straight at the enemy.

    It has no memory and draws no random numbers, so one bot can play any number of games at once.
    """

    def act(self, obs: Observation) -> tuple[dict[str, Action], float]:
        given: Any = obs.actions
        masks = {name: mask for name, mask in given.items() if mask.actor_ids}
        units, enemies = _rows(obs, "Unit"), _rows(obs, "Enemy")
        actions: dict[str, Action] = {}
        if "build" in masks:
            actions["build"] = _build(masks["build"], units)
        if "move" in masks:
            # An observation holds the hidden entities too, and a fair player leaves them out.
            seen = list(compress(enemies, obs.visible.get("Enemy", [True] * len(enemies))))
            fighting = masks["attack"].actor_ids if "attack" in masks else []
            actions["move"] = _move(obs, units, seen, fighting)
        if "attack" in masks:
            actions["attack"] = _attack(masks["attack"], enemies)
        return actions, nan


def _rows(obs: Observation, name: str) -> _Rows:
    rows: _Rows = np.asarray(obs.features[name], int).tolist()
    return rows


def _build(mask: Any, units: _Rows) -> CategoricalAction:
    """A worker for each mine at home, and then as many knights as archers."""
    kinds = [kind for _, _, kind, _ in units]
    if kinds.count(WORKER) < HOME_MINES:
        wanted = "worker"
    else:
        wanted = "knight" if kinds.count(KNIGHT) <= kinds.count(ARCHER) else "archer"
    labels = list(BUILDS)
    choice = labels.index(wanted if mask.mask[0][labels.index(wanted)] else "nothing")
    return CategoricalAction(mask.actor_ids, np.array([choice]), labels)


def _attack(mask: Any, enemies: _Rows) -> SelectEntityAction:
    """Each fighter picks the weakest enemy in its reach. Only visible enemies are actees."""
    health = {("Enemy", row): health for row, (_, _, _, health) in enumerate(enemies)}
    targets = [
        min(compress(mask.actee_ids, in_reach), key=health.__getitem__)
        for in_reach in np.asarray(mask.mask).tolist()
    ]
    return SelectEntityAction(mask.actor_ids, targets)


def _move(obs: Observation, units: _Rows, enemies: _Rows, fighting: Any) -> CategoricalAction:
    """Workers walk to a free mine. Fighters walk to the enemy, until they have a target."""
    mines = _cells(_rows(obs, "Mine")[:HOME_MINES])
    worked = mines & _cells([(x, y) for x, y, kind, _ in units if kind == WORKER])
    paths = _cells_where(obs.grids["map"][..., 0] != WALL) & ~worked & ~_cells([HOME])
    to_mine = _rings(mines & ~worked, paths)
    to_enemy = _rings(_cells(enemies or [turned(HOME)]), paths)

    mask: Any = obs.actions["move"]
    choices = []
    for actor, allowed in zip(mask.actor_ids, np.asarray(mask.mask).tolist(), strict=True):
        x, y, kind, _ = units[actor[1]]
        bit = x + y * _ROW
        if worked >> bit & 1 or actor in fighting:
            choices.append(_STAY)
        else:
            choices.append(_best_move(bit, allowed, to_mine if kind == WORKER else to_enemy))
    return CategoricalAction(mask.actor_ids, np.array(choices), list(MOVES))


def _best_move(bit: int, allowed: list[bool], rings: list[int]) -> int:
    """The first of the moves that end nearest to a goal."""
    ends = {move: 1 << bit + shift for move, shift in enumerate(_SHIFTS) if allowed[move]}
    any_end = sum(ends.values())
    nearest = next(filter(any_end.__and__, rings), any_end)
    return next(move for move, end in ends.items() if end & nearest)


def _rings(goals: int, paths: int) -> list[int]:
    """The goals, then the cells whose shortest way to one takes one step, two, and so on."""
    rings, ring = [], goals
    while ring:
        rings.append(ring)
        paths &= ~ring
        ring = (ring << 1 | ring >> 1 | ring << _ROW | ring >> _ROW) & paths
    return rings


def _cells(rows: Any) -> int:
    """The cells of rows that start with `x` and `y`."""
    cells = 0
    for row in rows:
        cells |= 1 << row[0] + row[1] * _ROW
    return cells


def _cells_where(flags: Any) -> int:
    return int.from_bytes(np.packbits(flags, axis=1, bitorder="little").tobytes(), "little")
