"""Batch sizes that keep a GPU busy. The numbers are estimates, and were not tuned on a GPU."""

from collections.abc import Collection

from entity_gym.learn._config import Config

#: By backend, a minibatch's samples for each of the card's multiprocessors. Games on the CPU take
#: longer with each game that is added, and those in Python are too slow to gain anything.
_SAMPLES_PER_MULTIPROCESSOR = {"cuda": 256, "c": 64, "numpy": 64, "python": 0}
#: Larger batches mean fewer gradient steps, and a run with too few learns less.
_LEAST_GRADIENT_STEPS = 2000


def gpu_settings(
    config: Config, given: Collection[str], backend: str, multiprocessors: int
) -> dict[str, int]:
    """The changes to `config` that suit a card. There are none if a batch size is `given`."""
    most = min(
        _SAMPLES_PER_MULTIPROCESSOR[backend] * multiprocessors,
        config.steps * config.epochs // _LEAST_GRADIENT_STEPS,
    )
    factor = 1
    while 2 * factor * config.minibatch_size <= most:
        factor *= 2
    # Both grow alike, so that a rollout has as many minibatches as before.
    names = ("num_envs", "minibatch_size")
    if factor == 1 or any(name in given for name in names):
        return {}
    return {name: factor * getattr(config, name) for name in names}
