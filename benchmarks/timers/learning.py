"""Time our trainer at enn-trainer's default settings."""

from entity_gym import make_vec
from entity_gym.learn import Config, train
from entity_gym.registry import backends_of

NETWORK = {"encoder": "attention", "width": 32, "layers": 2, "heads": 2}
BATCHES = {"num_envs": 128, "rollout_steps": 16, "minibatch_size": 1024, "epochs": 3}


def seconds_per_sample(game, updates, backend=None):
    """As the trainer itself logs them. Both trainers' first update warms up, and is left out."""
    steps = updates * BATCHES["num_envs"] * BATCHES["rollout_steps"]
    config = Config(steps=steps, learning_rate=0.001, entropy_weight=0.1, **NETWORK, **BATCHES)
    rows = []
    with make_vec(game, config.num_envs, backend=backend or backends_of(game)[-1]) as vec:
        train(vec, config, callback=lambda policy, row: rows.append(row))
    seconds, samples = (rows[-1][name] - rows[0][name] for name in ("seconds", "steps"))
    return seconds / samples
