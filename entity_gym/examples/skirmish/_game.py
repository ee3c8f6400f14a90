"""Skirmish as an environment: what each player sees, and how its actions become orders."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import (
    ActionMask,
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Grid,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.examples._arguments import step_limit
from entity_gym.examples.skirmish._board import SIZE, Board, Cell, random_board, turned
from entity_gym.examples.skirmish._rules import (
    ARCHER,
    BASE,
    KINDS,
    KNIGHT,
    MOVES,
    SIGHT,
    WORKER,
    Army,
    Orders,
    Unit,
    free_cells,
    play_step,
)
from entity_gym.rendering import render_observation

GROUND, WALL, FOG = range(3)
TILES = ["ground", "wall", "fog"]
BUILDS = {"nothing": None, "worker": WORKER, "knight": KNIGHT, "archer": ARCHER}

_Y, _X = np.indices((SIZE, SIZE))
#: `_IN_SIGHT[y, x]` is a map of the cells that a unit at x, y sees.
_IN_SIGHT = abs(_X[..., None, None] - _X) + abs(_Y[..., None, None] - _Y) <= SIGHT


class Skirmish(MultiAgentEnvironment):
    """Gather gold, build an army, and destroy the other player's base in the fog of war.

    Each player sees its own base at the bottom left. The return is the lead in the health of the
    bases, as a share of full health, plus 1 for a base destroyed and minus 1 for a base lost.

    :param max_steps: The episode is then cut off, and the healthier base wins.
    """

    num_players = 2

    def __init__(self, max_steps: float = 150) -> None:
        self.max_steps = step_limit(max_steps)
        self.board, self.armies, self.step = Board([], set()), [Army(), Army()], 0

    def obs_space(self) -> ObsSpace:
        def units() -> Entity:
            kinds = {"kind": [kind.name for kind in KINDS]}
            return Entity(["x", "y", "kind", "health"], position=["x", "y"], categories=kinds)

        return ObsSpace(
            global_features=["gold", "step"],
            entities={
                "Mine": Entity(["x", "y"], position=["x", "y"]),
                "Unit": units(),
                "Enemy": units(),
            },
            grids={"map": Grid(["tile"], SIZE, SIZE, categories={"tile": TILES})},
            bounds=[-0.5, -0.5, SIZE - 0.5, SIZE - 0.5],
        )

    def action_space(self) -> dict[str, ActionSpace]:
        return {
            "build": CategoricalActionSpace(list(BUILDS)),
            "move": CategoricalActionSpace(list(MOVES)),
            "attack": SelectEntityActionSpace(),
        }

    def reset(self) -> list[Observation]:  # type: ignore[override]
        self.board, self.armies, self.step = random_board(self.rng), [Army(), Army()], 0
        return [self.observe(0), self.observe(1)]

    def act(self, actions: Sequence[Mapping[str, Any]]) -> list[Observation]:  # type: ignore[override]
        before = self._score()
        play_step(self.board, self.armies, [self._orders(*each) for each in enumerate(actions)])
        self.step += 1
        reward = self._score() - before
        return [self.observe(0, reward), self.observe(1, 0 - reward)]

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        """What player 0 sees."""
        return render_observation(self.observe(0), self.obs_space(), size=kwargs.get("size", 256))

    def observe(self, player: int, reward: float = 0.0) -> Observation:
        army, enemy = self.armies[player], self.armies[1 - player]
        tiles = self._tiles(army)
        seen, hidden = _split_by_fog(enemy, tiles)
        fallen = not (army.base.health and enemy.base.health)
        done = fallen or self.step >= self.max_steps
        won = army.base.health > enemy.base.health
        return Observation(
            global_features=[army.gold, self.step],
            features={
                "Mine": list(self.board.mines),
                "Unit": [(*unit.cell, unit.kind, unit.health) for unit in army.units],
                "Enemy": [(*turned(unit.cell), unit.kind, unit.health) for unit in seen + hidden],
            },
            visible={"Enemy": [True] * len(seen) + [False] * len(hidden)},
            grids={"map": tiles[..., None]},
            actions=_masks(army, seen, free_cells(self.board, army, enemy)),
            reward=reward,
            done=done,
            truncated=done and not fallen,
            metrics={"won": won, "gathered": army.gathered, "kills": army.kills} if done else {},
        )

    def _tiles(self, army: Army) -> NDArray[np.uint8]:
        """Walls show through the fog, as they never change."""
        xs, ys = zip(*[unit.cell for unit in army.units], strict=True)
        tiles = np.where(_IN_SIGHT[ys, xs].any(axis=0), GROUND, FOG).astype(np.uint8)
        for x, y in self.board.walls:
            tiles[y, x] = WALL
        return tiles

    def _orders(self, player: int, actions: Mapping[str, Any]) -> Orders:
        """Entities have no ids, so each is `(type, row)`. An agent may leave an action out."""
        army = self.armies[player]
        attacks, build, moves = [], None, []
        if (attack := actions.get("attack")) and attack.actors:
            seen, _ = _split_by_fog(self.armies[1 - player], self._tiles(army))
            for (_, row), (_, target) in zip(attack.actors, attack.actees, strict=True):
                attacks.append((army.units[row], seen[target]))
        if "build" in actions:
            build = BUILDS[actions["build"].labels[0]]
        if move := actions.get("move"):
            for (_, row), label in sorted(zip(move.actors, move.labels, strict=True)):
                moves.append((army.units[row], moved(army.units[row].cell, label)))
        return Orders(attacks, build, moves)

    def _score(self) -> float:
        """Player 0's return so far."""
        own, theirs = (army.base.health for army in self.armies)
        return (own - theirs) / KINDS[BASE].health + (theirs == 0) - (own == 0)


def moved(cell: Cell, move: str) -> Cell:
    dx, dy = MOVES[move]
    return cell[0] + dx, cell[1] + dy


def _split_by_fog(enemy: Army, tiles: NDArray[np.uint8]) -> tuple[list[Unit], list[Unit]]:
    """The seen and the hidden. The seen come first, or their rows would count the others."""
    seen: list[Unit] = []
    hidden: list[Unit] = []
    for unit in enemy.units:
        x, y = turned(unit.cell)
        (hidden if tiles[y, x] == FOG else seen).append(unit)
    return seen, hidden


def _masks(army: Army, seen: list[Unit], free: set[Cell]) -> dict[str, ActionMask]:
    """They depend only on cells that are in sight."""
    ids = [("Unit", row) for row in range(len(army.units))]
    builds = [kind is None or army.can_build(kind, free) for kind in BUILDS.values()]
    moves = [
        [move == "stay" or moved(unit.cell, move) in free for move in MOVES]
        for unit in army.units[1:]
    ]
    targets = [[unit.reaches(enemy) for enemy in seen] for unit in army.units]
    fighters = [row for row, flags in enumerate(targets) if any(flags)]
    masks: dict[str, ActionMask] = {"build": CategoricalActionMask(ids[:1], mask=[builds])}
    if moves:
        masks["move"] = CategoricalActionMask(ids[1:], mask=moves)
    if fighters:
        masks["attack"] = SelectEntityActionMask(
            actor_ids=[ids[row] for row in fighters],
            actee_ids=[("Enemy", row) for row in range(len(seen))],
            mask=[targets[row] for row in fighters],
        )
    return masks
