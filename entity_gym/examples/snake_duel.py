"""A game for two players."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)
from entity_gym.examples.multi_snake import MultiSnake
from entity_gym.rendering import Bounds


class SnakeDuel(MultiAgentEnvironment):
    """MultiSnake for two players. Each steers its own snakes, whose colours it sees first."""

    num_players = 2

    def __init__(
        self,
        board_size: int = 10,
        num_snakes: int = 2,
        max_snake_length: int = 11,
        max_steps: int = 180,
    ) -> None:
        self.game = MultiSnake(board_size, num_snakes, 2, max_snake_length, max_steps)

    def obs_space(self) -> ObsSpace:
        return self.game.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self.game.action_space()

    def reset(self) -> list[Observation]:  # type: ignore[override]
        return self._views(self.game.reset())

    def act(self, actions: Sequence[Mapping[str, Any]]) -> list[Observation]:  # type: ignore[override]
        first, second = (each["move"] for each in actions)
        indices = np.concatenate([first.indices, second.indices])
        both = replace(first, actors=[*first.actors, *second.actors], indices=indices)
        return self._views(self.game.act({"move": both}))

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        return self.game.render(**kwargs)

    def board_bounds(self) -> Bounds:
        return self.game.board_bounds()

    def _views(self, first: Observation) -> list[Observation]:
        views = [first, self.game.observe(first.done, player=1)]
        each = self.game.num_snakes // 2
        for player, view in enumerate(views):
            own_heads = list(range(player * each, (player + 1) * each))
            view.actions = {"move": CategoricalActionMask(actor_ids=own_heads)}
        return views
