"""What padding adds to a step of 256 Python environments. Run it where entity-gym is installed."""

import argparse
from statistics import median
from time import perf_counter

import numpy as np
from harness import Report

from entity_gym import make_vec
from entity_gym.adapters.padding import Padding, keep_nearest

NUM_ENVS = 256
WARM_UP_STEPS = 5
MAX_ENTITIES = {
    "MoveToOrigin": 1,
    "CherryPick": {"Cherry": 32, "Player": 1},
    "PickMatchingBalls": {"Ball": 32, "Player": 1},
    "Minefield": {"Vehicle": 1, "Mine": 10, "Target": 1},
    "MultiSnake": {"SnakeHead": 2, "SnakeBody": 20, "Food": 2},
    "MultiArmedBandit": 0,
    "NotHotdog": 1,
    "Xor": 2,
    "Count": {"Player": 1, "Bean": 9},
    "FloorIsLava": {"Lava": 7, "HighGround": 1, "Player": 1},
    "MineSweeper": {"Mine": 5, "Robot": 2, "Orbital Cannon": 1},
    "RockPaperScissors": 1,
    "TreasureHunt": 5,
    "ReachTarget": 1,
}
CROWDED = {
    "Minefield, nearest 4 mines": ("Minefield", 4, keep_nearest("Vehicle", ["x_pos", "y_pos"])),
    "MineSweeper, nearest 3 mines": ("MineSweeper", 3, keep_nearest("Robot")),
}


def legal_values(padded, action_space, rng):
    values = {}
    for name, space in action_space.items():
        if name in padded.masks:
            mask, acts = padded.masks[name], padded.actors[name]
            values[name] = np.zeros(acts.shape, np.int64)
            values[name][acts] = (mask[acts] * (1 + rng.random(mask[acts].shape))).argmax(axis=1)
        else:
            shape = *padded.actors[name].shape, len(space)
            values[name] = rng.uniform(space.low, space.high, shape).astype(np.float32)
    return values


def measure(game, steps, max_entities, **options):
    """Median seconds in `act`, in padding, and their ratio, both timed within each step.

    Padding is `unpad`, then `pad` of the batch and of its final observations.
    """
    vec, rng = make_vec(game, NUM_ENVS, seed=0), np.random.default_rng(0)
    padding = Padding(vec.obs_space(), vec.action_space(), max_entities, **options)
    padded, samples = padding.pad(vec.reset()), []
    for _ in range(WARM_UP_STEPS + steps):
        values = legal_values(padded, vec.action_space(), rng)
        start = perf_counter()
        actions = padded.unpad(values)
        unpadded = perf_counter()
        batch = vec.act(actions)
        stepped = perf_counter()
        padded = padding.pad(batch)
        if batch.final is not None:
            padding.pad(batch.final)
        step, added = stepped - unpadded, perf_counter() - stepped + unpadded - start
        samples.append((step, added, added / step))
    return [median(column) for column in zip(*samples[WARM_UP_STEPS:], strict=True)]


def show(title, step, added, ratio):
    print(f"{title:<36}{step * 1e6:8.0f}{added * 1e6:9.0f}{ratio:8.1%}", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps
    print(f"{'Microseconds per batch':<36}    step  padding   added")
    ratios = [show(game, *measure(game, steps, slots)) for game, slots in MAX_ENTITIES.items()]
    for title, (game, slots, rule) in CROWDED.items():
        ratios.append(show(title, *measure(game, steps, slots, keep=rule)))
    report = Report()
    report.at_most("Padding / step, the worst example", max(ratios), 0.25)
    report.finish()


if __name__ == "__main__":
    main()
