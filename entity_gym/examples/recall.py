"""A task that needs memory."""

from collections.abc import Mapping
from typing import Any

from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import at_least
from entity_gym.examples._support import color_labels
from entity_gym.rendering import RenderedEnv


class Recall(RenderedEnv):
    """Name the color of a cue that only the first observation shows. The right answer pays 1.

    The player is asked once, ``min_delay`` to ``max_delay`` steps later, and has no action before.
    """

    def __init__(self, num_cues: int = 4, min_delay: int = 2, max_delay: int = 6) -> None:
        self.num_cues = at_least(2, "num_cues", num_cues)
        self.min_delay = at_least(1, "min_delay", min_delay)
        self.max_delay = at_least(self.min_delay, "max_delay", max_delay)
        self.cue, self.delay, self.step = 0, self.min_delay, 0

    def obs_space(self) -> ObsSpace:
        return ObsSpace(
            entities={
                "Player": Entity(["asked"], categories={"asked": ["no", "yes"]}),
                "Cue": Entity(["color"], categories={"color": color_labels(self.num_cues)}),
            }
        )

    def action_space(self) -> dict[str, ActionSpace]:
        return {"answer": CategoricalActionSpace(color_labels(self.num_cues))}

    def reset(self) -> Observation:
        self.cue = int(self.rng.random() * self.num_cues)
        self.delay = self.min_delay + int(self.rng.random() * (self.max_delay - self.min_delay + 1))
        self.step = 0
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        right = self.step == self.delay and int(actions["answer"].indices[0]) == self.cue
        self.step += 1
        return self.observe(float(right))

    def observe(self, reward: float = 0.0) -> Observation:
        asked = self.step == self.delay
        return Observation(
            features={"Player": [[int(asked)]], "Cue": [] if self.step else [[self.cue]]},
            actions={"answer": CategoricalActionMask(actor_types=["Player"])} if asked else {},
            reward=reward,
            done=self.step > self.delay,
        )
