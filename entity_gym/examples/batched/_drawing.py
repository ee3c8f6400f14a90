"""Pictures of batched games, which look like those of the Python versions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import BatchEnv, Observation
from entity_gym.env._internal import GLOBAL_ENTITY, ObservationReader
from entity_gym.rendering import Bounds, render_observation


def draw(env: BatchEnv, game: int, bounds: Bounds, options: dict[str, Any]) -> NDArray[np.uint8]:
    games, space = np.array([game], np.int64), env.obs_space()
    reader = ObservationReader(space, env.action_space())
    observed = reader.read_final(env.observe_games(games), (1,), games)
    rows = {name: buffer.as_array() for name, buffer in observed.features.items()}
    global_features = rows.pop(GLOBAL_ENTITY, [()])[0]
    obs = Observation(features=rows, global_features=global_features, done=False, reward=0.0)
    return render_observation(obs, space, bounds, options.get("size", 256))
