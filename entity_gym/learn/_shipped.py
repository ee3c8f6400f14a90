"""The settings that suit the examples, and some well-known games of others."""

from fnmatch import fnmatchcase
from typing import Any

_QUICK: dict[str, Any] = {
    "hidden": 64,
    "num_envs": 128,
    "rollout_steps": 4,
    "minibatch_size": 256,
    "learning_rate": 0.005,
}
# Where steps are cheap, fresh samples beat more epochs, and large batches spread the fixed costs.
_LONG: dict[str, Any] = {
    "hidden": 64,
    "num_envs": 1024,
    "minibatch_size": 2048,
    "epochs": 1,
    "learning_rate": 0.005,
    "gae_lambda": 0.9,
    "entropy_weight": 0.02,
}
_XY_POS = ("x_pos", "y_pos")

#: By a pattern for the game's name. `relative_to` is there for `encoder="attention"`.
SHIPPED: dict[str, dict[str, Any]] = {
    "MultiArmedBandit": {**_QUICK, "steps": 5_000, "gamma": 0.5},
    "Xor": {**_QUICK, "steps": 12_000, "entropy_weight": 0.1},
    "NotHotdog": {**_QUICK, "steps": 5_000},
    "Count": {**_QUICK, "steps": 30_000},
    "FloorIsLava": {**_QUICK, "steps": 12_000, "relative_to": "Player"},
    "RockPaperScissors": {**_QUICK, "steps": 6_000},
    "CherryPick": {**_QUICK, "steps": 20_000, "gamma": 0.5},
    "Recall": {
        **_QUICK,
        "memory": 32,
        "steps": 80_000,
        "rollout_steps": 16,
        "minibatch_size": 512,
        "learning_rate": 0.002,
        "entropy_weight": 0.2,
    },
    "ReachTarget": {**_QUICK, "steps": 25_000, "gamma": 0.9, "relative_to": "Drone"},
    "MineSweeper": {
        **_QUICK,
        "steps": 150_000,
        "num_envs": 256,
        "rollout_steps": 8,
        "minibatch_size": 512,
        "epochs": 2,
        "gamma": 0.95,
        "relative_to": "Robot",
    },
    "MultiSnake": {
        **_LONG,
        "steps": 10_000_000,
        "gae_lambda": 0.8,
        "entropy_weight": 0.05,
        "relative_to": "SnakeHead",
    },
    "Minefield": {
        **_LONG,
        "steps": 3_000_000,
        "rollout_steps": 8,
        "minibatch_size": 1024,
        "learning_rate": 0.003,
        "entropy_weight": 0.05,
        "relative_to": "Vehicle",
        "position_features": _XY_POS,
    },
    "DroneArena": {
        **_LONG,
        "width": 16,
        "layers": 1,
        "steps": 10_000_000,
        "num_envs": 2048,
        "rollout_steps": 8,
        "minibatch_size": 4096,
        "world_gain": 4,
        "learning_rate": 0.007,
        "entropy_weight": 0.015,
        "win_tests": 4,
    },
    # Its steps are dear, and so is its network, with a view for each of many units.
    "Skirmish": {
        "width": 16,
        "hidden": 64,
        "steps": 4_000_000,
        "num_envs": 256,
        "rollout_steps": 32,
        "minibatch_size": 1024,
        "epochs": 1,
        "learning_rate": 0.002,
        "gamma": 0.995,
        "value_warmup": 0.02,
    },
    "TreasureHunt": {"relative_to": "__global__", "position_features": _XY_POS},
    "gymnasium:MiniGrid-*": {
        "hidden": 64,
        "memory": 32,
        "steps": 500_000,
        "rollout_steps": 64,
        "minibatch_size": 512,
        "learning_rate": 0.0015,
        "entropy_weight": 0.02,
    },
    # Without sticky actions these games repeat themselves, so only a high entropy finds new ways.
    "gymnasium:MinAtar/*": {
        **_LONG,
        "steps": 10_000_000,
        "num_envs": 256,
        "rollout_steps": 32,
        "minibatch_size": 512,
        "learning_rate": 0.002,
        "gae_lambda": 0.8,
        "entropy_weight": 0.25,
    },
}


def shipped_settings(name: str) -> dict[str, Any]:
    name = name.strip().casefold()
    return next((s for known, s in SHIPPED.items() if fnmatchcase(name, known.casefold())), {})
