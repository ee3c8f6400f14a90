"""A scripted player of Skirmish."""

from collections import deque
from math import inf, nan
from typing import Any

import numpy as np

from entity_gym.env import Action, CategoricalAction, Observation, SelectEntityAction
from entity_gym.examples.skirmish._board import HOME, HOME_MINES, Cell, turned
from entity_gym.examples.skirmish._game import BUILDS, WALL, moved
from entity_gym.examples.skirmish._rules import ARCHER, KNIGHT, MOVES, WORKER, Unit
from entity_gym.runner import Agent


class SkirmishBot(Agent):
    """Works the mines at home, and sends each new fighter straight at the enemy.

    It has no memory and draws no random numbers, so one bot can play any number of games at once.
    """

    def act(self, obs: Observation) -> tuple[dict[str, Action], float]:
        given: Any = obs.actions
        masks = {name: mask for name, mask in given.items() if mask.actor_ids}
        units, enemies = _visible(obs, "Unit"), _visible(obs, "Enemy")
        actions: dict[str, Action] = {}
        if "build" in masks:
            actions["build"] = _build(masks["build"], units)
        if "move" in masks:
            actions["move"] = _move(obs, units, enemies)
        if "attack" in masks:
            actions["attack"] = _attack(masks["attack"], enemies)
        return actions, nan


def _visible(obs: Observation, name: str) -> dict[tuple[str, int], Unit]:
    """By id. An observation holds the hidden entities too, and a fair player leaves them out."""
    rows = np.asarray(obs.features[name], int).tolist()
    flags = obs.visible.get(name, [True] * len(rows))
    return {
        (name, row): Unit(kind, (x, y), health)
        for row, (x, y, kind, health) in enumerate(rows)
        if flags[row]
    }


def _build(mask: Any, units: dict[Any, Unit]) -> CategoricalAction:
    """A worker for each mine at home, and then as many knights as archers."""
    kinds = [unit.kind for unit in units.values()]
    if kinds.count(WORKER) < HOME_MINES:
        wanted = "worker"
    else:
        wanted = "knight" if kinds.count(KNIGHT) <= kinds.count(ARCHER) else "archer"
    labels = list(BUILDS)
    choice = labels.index(wanted if mask.mask[0][labels.index(wanted)] else "nothing")
    return CategoricalAction(mask.actor_ids, np.array([choice]), labels)


def _attack(mask: Any, enemies: dict[Any, Unit]) -> SelectEntityAction:
    """Each fighter picks the weakest enemy in its reach."""
    targets = []
    for allowed in mask.mask:
        in_reach = [target for target, flag in zip(mask.actee_ids, allowed, strict=True) if flag]
        targets.append(min(in_reach, key=lambda target: enemies[target].health))
    return SelectEntityAction(mask.actor_ids, targets)


def _move(obs: Observation, units: dict[Any, Unit], enemies: dict[Any, Unit]) -> CategoricalAction:
    """Workers walk to a free mine. Fighters walk to the enemy, until they have a target."""
    masks: Any = obs.actions
    mines = {(x, y) for x, y in np.asarray(obs.features["Mine"], int)[:HOME_MINES].tolist()}
    worked = mines & {unit.cell for unit in units.values() if unit.kind == WORKER}
    ys, xs = np.nonzero(obs.grids["map"][..., 0] != WALL)
    paths = set(zip(xs.tolist(), ys.tolist(), strict=True)) - worked - {HOME}
    to_mine = _steps_to(mines - worked, paths)
    to_enemy = _steps_to({enemy.cell for enemy in enemies.values()} or {turned(HOME)}, paths)

    fighting = masks["attack"].actor_ids if "attack" in masks else []
    labels, choices = list(MOVES), []
    for actor, allowed in zip(masks["move"].actor_ids, masks["move"].mask, strict=True):
        unit = units[actor]
        if actor in fighting or unit.cell in worked:
            choices.append(labels.index("stay"))
            continue
        steps = to_mine if unit.kind == WORKER else to_enemy
        left = [steps.get(moved(unit.cell, move), inf) for move in labels]
        choices.append(min(np.flatnonzero(allowed).tolist(), key=left.__getitem__))
    return CategoricalAction(masks["move"].actor_ids, np.array(choices), labels)


def _steps_to(goals: set[Cell], paths: set[Cell]) -> dict[Cell, int]:
    """The length of the shortest way to a goal, from each cell that has one."""
    steps, queue = dict.fromkeys(goals, 0), deque(goals)
    while queue:
        x, y = cell = queue.popleft()
        for near in ((x, y + 1), (x, y - 1), (x - 1, y), (x + 1, y)):
            if near in paths and near not in steps:
                steps[near] = steps[cell] + 1
                queue.append(near)
    return steps
