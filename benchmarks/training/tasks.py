"""What the trainer must learn with its shipped settings."""

import json
from typing import NamedTuple

from harness import HERE

_FLAT = HERE / "games" / "flat.py"


class Task(NamedTuple):
    env: str
    least: float
    kwargs: dict | None = None
    #: The budget. Without one, it is that of the shipped settings.
    steps: int | None = None
    most: float | None = None
    seconds: int | None = None
    episodes: int = 2000
    #: The aim is a higher return, or the same in fewer steps.
    aim: float | None = None
    aim_steps: int | None = None
    #: What the release calls the game, if not `env`.
    release_env: str | None = None
    in_release: bool = True

    def options(self, release=False):
        env = self.release_env if release and self.release_env else self.env
        return ["--env", env, "--kwargs", json.dumps(self.kwargs or {})]


#: The release solves these. The best return is 1, except in RockPaperScissors and ReachTarget.
#: That of MineSweeper is its share of wins.
SOLVED = {
    "MultiArmedBandit": Task("MultiArmedBandit", 0.95, seconds=60, episodes=500),
    "Xor": Task("Xor", 0.95, seconds=60),
    "NotHotdog": Task("NotHotdog", 0.95, seconds=60),
    "Count": Task("Count", 0.95, seconds=60),
    "FloorIsLava": Task("FloorIsLava", 0.95, seconds=60),
    "RockPaperScissors": Task("RockPaperScissors", 0.9, most=1.1, seconds=60, episodes=10_000),
    "cheat": Task("RockPaperScissors", 1.9, {"cheat": True}, seconds=60),
    "CherryPick": Task("CherryPick", 0.95, seconds=300, episodes=500),
    "ReachTarget": Task("ReachTarget", 0.85, seconds=60),
    "MineSweeper": Task("MineSweeper", 0.9, seconds=600),
}

#: The release does not solve these.
HARD = {
    "Minefield": Task("Minefield", 0.99, steps=3_000_000, aim_steps=1_000_000),
    "OneSnake": Task("MultiSnake", 0.99, {"num_snakes": 1}, 5_000_000, aim_steps=2_000_000),
    "MultiSnake": Task("MultiSnake", 0.9, steps=10_000_000, aim=0.99),
    # Its best return is 1.
    "Recall": Task("Recall", 0.95, in_release=False),
    # With the partial view. RL Baselines3 Zoo publishes 0.86 for PPO after 1 million.
    "RedBlueDoors": Task(
        "gymnasium:MiniGrid-RedBlueDoors-6x6-v0",
        0.86,
        steps=500_000,
        episodes=500,
        aim=0.95,
        release_env=f"{_FLAT}:red_blue_doors",
    ),
    # v1 has the minimal set of actions, as has gymnax's port, for which it publishes 28 for PPO.
    "Breakout": Task(
        "gymnasium:MinAtar/Breakout-v1",
        28,
        {"sticky_action_prob": 0.0, "max_episode_steps": 1000},
        10_000_000,
        episodes=500,
        aim=60,
        release_env=f"{_FLAT}:breakout",
    ),
}
