"""Time enn-trainer with whichever entity_gym is installed."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from enn_trainer import State, TrainConfig, init_train_state, train
from hyperstate import StateManager
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from entity_gym.examples import ENV_REGISTRY

NUM_ENVS = 128
SAMPLES_PER_UPDATE = NUM_ENVS * 16
SPANS = ["update", "update.rollout.step"]


def seconds_per_sample(game, updates, validate=True):
    """By span, as the trainer itself logs them, with its default settings but on one process."""
    with TemporaryDirectory() as folder:
        settings = [
            f"env.id={game}",
            f"rollout.num_envs={NUM_ENVS}",
            "rollout.processes=1",
            f"total_timesteps={updates * SAMPLES_PER_UPDATE}",
            f"env.validate={str(validate).lower()}",
            "cuda=false",
        ]
        manager = StateManager(TrainConfig, State, init_train_state, overrides=settings)
        manager.config.data_dir = folder
        with redirect_stdout(io.StringIO()):
            train(manager, ENV_REGISTRY[game])
        [run] = Path(folder, "runs").iterdir()
        log = EventAccumulator(str(run)).Reload()
        # The first update warms up.
        return {
            span: mean(event.value for event in log.Scalars(f"trace/{span}")[1:])
            / SAMPLES_PER_UPDATE
            for span in SPANS
        }
