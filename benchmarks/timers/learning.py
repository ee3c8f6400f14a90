"""Time our trainer at enn-trainer's default settings."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from entity_gym import make_vec
from entity_gym.learn import Config, train
from entity_gym.registry._names import fastest_backend

NETWORK = {"width": 32, "layers": 2, "heads": 2}
BATCHES = {"num_envs": 128, "rollout_steps": 16, "minibatch_size": 1024, "epochs": 3}


def seconds_per_sample(game, updates, backend=None):
    """As the trainer itself logs them. Both trainers' first update warms up, and is left out."""
    steps = updates * BATCHES["num_envs"] * BATCHES["rollout_steps"]
    config = Config(steps=steps, learning_rate=0.001, entropy_weight=0.1, **NETWORK, **BATCHES)
    backend = backend or fastest_backend(game, {})
    with TemporaryDirectory() as folder, make_vec(game, config.num_envs, backend=backend) as vec:
        train(vec, config, folder)
        first, *_, last = csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines())
    seconds, samples = (float(last[name]) - float(first[name]) for name in ("seconds", "steps"))
    return seconds / samples
