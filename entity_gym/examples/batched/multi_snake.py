"""Dense and ragged entities together, global features, and random draws during a step."""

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
    RaggedEntities,
)
from entity_gym.examples import multi_snake
from entity_gym.examples.batched._drawing import draw

# Cells are numbered column by column, on the board and a wall around it. No snake gets to a
# corner, so cell 0 can stand for a missing segment or food.
NOWHERE = 0


class MultiSnake(BatchEnv):
    """:class:`entity_gym.examples.MultiSnake`, with the same arguments after ``num_envs``.

    As there, a game takes one slot whatever ``num_players`` is, and shows what player 0 sees.
    """

    def __init__(
        self,
        num_envs: int,
        board_size: int = 10,
        num_snakes: int = 2,
        num_players: int = 1,
        max_snake_length: int = 11,
        max_steps: int = 180,
        **options: Any,
    ) -> None:
        # The Python version checks the arguments and has the spaces.
        self.rules = multi_snake.MultiSnake(
            board_size, num_snakes, num_players, max_snake_length, max_steps
        )
        super().__init__(num_envs, **options)
        side = board_size + 2
        x, y = np.divmod(np.arange(side**2), side)
        self.x_of, self.y_of = (x - 1).astype(np.float32), (y - 1).astype(np.float32)
        self.is_wall = (np.minimum(x, y) == 0) | (np.maximum(x, y) == side - 1)
        self.board = np.flatnonzero(~self.is_wall)
        # The last entry is for -1, the choice in a game that is over.
        self.offsets = np.array([1, -1, -side, side, 0], np.int32)

        longest = int(min(max_snake_length, board_size**2, max_steps + 2))
        self.head = self.per_game(np.zeros(num_snakes, np.int32), order="F")
        # Each snake's other segments come last in its row, from the tail to the neck.
        self.body = self.per_game(np.zeros((num_snakes, longest - 1), np.int32), order="F")
        self.length = self.per_game(np.zeros(num_snakes, np.int32), order="F")
        self.food = self.per_game(np.zeros(num_snakes, np.int32), order="F")
        self.steps = self.per_game(0)

    def obs_space(self) -> ObsSpace:
        return self.rules.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self.rules.action_space()

    def reset_games(self, games: NDArray[np.int64]) -> None:
        snakes = self.rules.num_snakes
        cells = self.board[self.rng.distinct(games, len(self.board), 2 * snakes)]
        self.head[games], self.food[games] = cells[:, :snakes], cells[:, snakes:]
        self.body[games] = NOWHERE
        self.length[games] = 1
        self.steps[games] = 0

    def step_games(self, actions: Mapping[str, Any]) -> BatchOutcome:
        rules = self.rules
        body = self.body[:, :, -self.length.max() :]  # The places that this step may need.
        head = self.head + self.offsets[np.asfortranarray(actions["move"])]
        # Games x snakes x snakes. Every head is judged against the board as it was.
        new = head[:, :, None]
        rivals = ~np.eye(rules.num_snakes, dtype=bool)
        hits = ((new == head[:, None]) | (new == self.food[:, None])) & rivals
        hits |= (new == self.head[:, None]) | (new[..., None] == body[:, None]).any(axis=3)
        crashed = hits.any(axis=2) | self.is_wall[head]
        ate = (head == self.food) & ~crashed
        grew = ate & (self.length < rules.max_snake_length)

        self.length += grew
        body[:, :, :-1], body[:, :, -1], self.head = body[:, :, 1:], self.head, head
        for place in range(body.shape[2]):
            body[:, :, place] *= self.length > body.shape[2] - place
        self.food *= ~ate
        self._replace_food()
        self.steps += 1

        team_size = rules.num_snakes // rules.num_players
        full = (self.length == rules.max_snake_length).T.reshape(rules.num_players, team_size, -1)
        over = crashed.any(axis=1) | full.all(axis=1).any(axis=0)
        out_of_time = ~over & (self.steps >= rules.max_steps)
        meals_to_win = (rules.max_snake_length - 1) * rules.num_snakes
        reward = grew[:, :team_size].sum(axis=1) / meals_to_win
        return BatchOutcome(reward, over | out_of_time, truncated=out_of_time)

    def _replace_food(self) -> None:
        """On a full board, a colour goes without until a cell is free."""
        games, colors = np.nonzero(self.food == NOWHERE)
        while len(games):
            # One colour per game at a time, so that the next one sees where it went.
            first = np.append(True, games[1:] > games[:-1])
            self._place_food(games[first], colors[first])
            games, colors = games[~first], colors[~first]

    def _place_food(self, games: NDArray[np.int64], colors: NDArray[np.int64]) -> None:
        rows = np.arange(len(games))[:, None]
        free = np.tile(~self.is_wall, (len(games), 1))
        for taken in (self.head, self.body, self.food):
            free[rows, taken[games].reshape(len(games), -1)] = False
        self.food[games, colors] = np.maximum(self.rng.choose(games, free), NOWHERE)

    def observe_games(self, games: NDArray[np.int64]) -> BatchObservation:
        def features(cells: Any, color: Any) -> dict[str, Any]:
            return {"x": self.x_of.take(cells), "y": self.y_of.take(cells), "color": color}

        rows = slice(None) if len(games) == self.num_envs else games  # A slice copies nothing.
        food, length = self.food[rows], self.length[rows]
        colors = np.tile(np.arange(self.rules.num_snakes), (len(games), 1))
        # Few of the places for segments are in use, so list those that are.
        game, snake = np.nonzero(length > 1)
        body = self.body[games[game], snake]
        segments = features(body[body != NOWHERE], snake.repeat(length[game, snake] - 1))
        return BatchObservation(
            global_features={"step": self.steps[rows]},
            entities={
                "SnakeHead": DenseEntities(features(self.head[rows], colors)),
                "SnakeBody": RaggedEntities(segments, lengths=(length - 1).sum(axis=1)),
                "Food": DenseEntities(features(food, colors), alive=food != NOWHERE),
            },
            actions={"move": Actors("SnakeHead")},
        )

    def render_game(self, game: int, **kwargs: Any) -> NDArray[np.uint8]:
        return draw(self, game, self.rules.board_bounds(), kwargs)
