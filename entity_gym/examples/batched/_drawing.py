"""Pictures of batched games, which look like those of the Python versions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import BatchEnv, Observation
from entity_gym.env._internal import GLOBAL_ENTITY, SceneReader
from entity_gym.rendering import Bounds, render_observation


def draw(env: BatchEnv, game: int, bounds: Bounds, options: dict[str, Any]) -> NDArray[np.uint8]:
    games, space = np.array([game], np.int64), env.obs_space()
    scene = SceneReader(space, env.action_space()).final(env.observe_games(games), (1,), games)
    rows = {name: buffer.as_array() for name, buffer in scene[0].items()}
    global_features = rows.pop(GLOBAL_ENTITY, [()])[0]
    obs = Observation(features=rows, global_features=global_features, done=False, reward=0.0)
    return render_observation(obs, space, bounds, options.get("size", 256))
