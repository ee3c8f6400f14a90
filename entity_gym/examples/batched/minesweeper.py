"""Dense entities, masks and a select-entity action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import (
    ActionSpace,
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    ObsSpace,
)
from entity_gym.examples import minesweeper
from entity_gym.examples.batched._drawing import draw

# The last entry is for -1, the choice of a robot that is gone.
DX = np.array([0, 0, -1, 1, 0, 0], np.int32)
DY = np.array([1, -1, 0, 0, 0, 0], np.int32)
DEFUSE = 4


class MineSweeper(BatchEnv):
    """:class:`entity_gym.examples.MineSweeper`, with the same arguments after ``num_envs``."""

    def __init__(
        self,
        num_envs: int,
        width: int = 6,
        height: int = 6,
        nmines: int = 5,
        nrobots: int = 2,
        orbital_cannon: bool = False,
        cooldown_period: int = 5,
        **options: Any,
    ) -> None:
        # The Python version checks the arguments and has the spaces.
        self.rules = minesweeper.MineSweeper(
            width, height, nmines, nrobots, orbital_cannon, cooldown_period
        )
        super().__init__(num_envs, **options)
        self.mine_x = self.per_game(np.zeros(nmines, np.int32), order="F")
        self.mine_y = self.per_game(np.zeros(nmines, np.int32), order="F")
        self.mine_alive = self.per_game(np.zeros(nmines, bool), order="F")
        self.robot_x = self.per_game(np.zeros(nrobots, np.int32), order="F")
        self.robot_y = self.per_game(np.zeros(nrobots, np.int32), order="F")
        self.robot_alive = self.per_game(np.zeros(nrobots, bool), order="F")
        self.cooldown = self.per_game(0)

    def obs_space(self) -> ObsSpace:
        return self.rules.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self.rules.action_space()

    def reset_games(self, games: NDArray[np.int64]) -> None:
        rules, mines = self.rules, self.rules.nmines
        cells = self.rng.distinct(games, rules.width * rules.height, mines + rules.nrobots)
        x, y = np.divmod(cells, rules.height)
        self.mine_x[games], self.robot_x[games] = x[:, :mines], x[:, mines:]
        self.mine_y[games], self.robot_y[games] = y[:, :mines], y[:, mines:]
        self.mine_alive[games] = self.robot_alive[games] = True
        self.cooldown[games] = rules.cooldown_period

    def step_games(self, actions: Mapping[str, Any]) -> BatchOutcome:
        rules = self.rules
        if rules.orbital_cannon:
            self._fire(actions["Fire Orbital Cannon"])
        move = np.asfortranarray(actions["Move"])
        self.robot_x = (self.robot_x + DX[move]).clip(0, rules.width - 1)
        self.robot_y = (self.robot_y + DY[move]).clip(0, rules.height - 1)

        # Games x robots x mines.
        distance = abs(self.robot_x[:, :, None] - self.mine_x[:, None])
        distance += abs(self.robot_y[:, :, None] - self.mine_y[:, None])
        defusing = (move == DEFUSE) & self.robot_alive
        self.mine_alive &= ~((distance <= 1) & defusing[:, :, None]).any(axis=1)
        self.robot_alive &= ~((distance == 0) & self.mine_alive[:, None]).any(axis=2)

        won = ~self.mine_alive.any(axis=1)
        return BatchOutcome(reward=won, done=won | ~self.robot_alive.any(axis=1))

    def _fire(self, target: Mapping[str, NDArray[np.int64]]) -> None:
        # By type, the place that each game's cannon selected, or -1.
        self.mine_alive &= target["Mine"] != np.arange(self.rules.nmines)
        self.robot_alive &= target["Robot"] != np.arange(self.rules.nrobots)
        self.cooldown = np.where(self.cooldown == 0, self.rules.cooldown_period, self.cooldown - 1)

    def observe_games(self, games: NDArray[np.int64]) -> BatchObservation:
        rows = slice(None) if len(games) == self.num_envs else games  # A slice copies nothing.
        rules = self.rules
        x, y = self.robot_x[rows], self.robot_y[rows]
        legal = [y < rules.height - 1, y > 0, x > 0, x < rules.width - 1, np.ones(x.shape, bool)]
        mines = {"x": self.mine_x[rows], "y": self.mine_y[rows]}
        entities = {
            "Mine": DenseEntities(mines, self.mine_alive[rows]),
            "Robot": DenseEntities({"x": x, "y": y}, self.robot_alive[rows]),
        }
        actions = {"Move": Actors("Robot", mask=np.stack(legal, axis=-1))}
        if rules.orbital_cannon:
            cooldown = self.cooldown[rows]
            entities["Orbital Cannon"] = DenseEntities({"cooldown": cooldown[:, None]})
            actions["Fire Orbital Cannon"] = Actors(
                "Orbital Cannon", when=cooldown == 0, actees=["Mine", "Robot"]
            )
        return BatchObservation(entities=entities, actions=actions)

    def render_game(self, game: int, **kwargs: Any) -> NDArray[np.uint8]:
        return draw(self, game, self.rules.board_bounds(), kwargs)
