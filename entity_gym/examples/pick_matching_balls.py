"""A select-entity action whose actees are named by id."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym._util import at_least
from entity_gym.env import (
    ActionSpace,
    Entity,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import categories_that_only_warn
from entity_gym.examples._arguments import flag
from entity_gym.examples._support import color_labels, featureless
from entity_gym.rendering import RenderedEnv

COLORS = 6
# Row 2 * color + selected describes such a ball.
_KINDS = [(color, selected) for color in range(COLORS) for selected in (0, 1)]
_ONE_HOT = np.array([[*np.eye(COLORS)[color], selected] for color, selected in _KINDS], np.float32)
_NUMBERED = np.array([[color] * COLORS + [selected] for color, selected in _KINDS], np.float32)


@dataclass
class Ball:
    color: int
    selected: bool = False


@dataclass
class PickMatchingBalls(RenderedEnv):
    """Pick as many balls of one colour as you can. The first of another colour ends the game."""

    max_balls: int = 32
    balls: list[Ball] = field(default_factory=list)
    one_hot: bool = False
    randomize: bool = False

    def __post_init__(self) -> None:
        flag("one_hot", self.one_hot)
        at_least(3 if flag("randomize", self.randomize) else 1, "max_balls", self.max_balls)

    def obs_space(self) -> ObsSpace:
        features = [*(f"color{color}" for color in range(COLORS)), "selected"]
        # Unless they are one-hot, the other five colour features repeat the first.
        categories = {} if self.one_hot else {"color0": color_labels(COLORS)}
        ball = Entity(
            features, categories=categories_that_only_warn(categories | {"selected": ["no", "yes"]})
        )
        return ObsSpace(entities={"Ball": ball, "Player": Entity([])})

    def action_space(self) -> dict[str, ActionSpace]:
        return {"Pick Ball": SelectEntityActionSpace()}

    def reset(self) -> Observation:
        random = self.rng.random
        count = 3 + int(random() * (self.max_balls - 2)) if self.randomize else self.max_balls
        self.balls = [Ball(int(random() * COLORS)) for _ in range(count)]
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        [index] = actions["Pick Ball"].actees
        self.balls[index].selected = True
        return self.observe()

    def observe(self) -> Observation:
        balls = self.balls
        unselected = [index for index, ball in enumerate(balls) if not ball.selected]
        picked = len(balls) - len(unselected)
        reward, done = 0.0, True
        if picked > 1 and len({ball.color for ball in balls if ball.selected}) > 1:
            colors = [ball.color for ball in balls]
            reward = (picked - 1) / max(map(colors.count, range(COLORS)))
        elif not unselected:
            reward = 1.0
        else:
            done = False
        kinds = [2 * ball.color + ball.selected for ball in balls]
        rows = (_ONE_HOT if self.one_hot else _NUMBERED).take(kinds, axis=0)
        pick = SelectEntityActionMask(actor_types=["Player"], actee_ids=unselected)
        return Observation(
            features={"Ball": rows, "Player": featureless(1)},
            ids={"Ball": list(range(len(balls))), "Player": [len(balls)]},
            actions={} if done else {"Pick Ball": pick},
            reward=reward,
            done=done,
        )
