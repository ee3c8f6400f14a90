"""`DeviceEnv` against the C backend on one thread. It needs the extra `cuda`.

With `--device cpu` it runs the same kernel in a loop, and has no targets to meet.
"""

import argparse
from functools import partial
from time import perf_counter

import numpy as np
import torch
from harness import Report, compare
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_leaves

from entity_gym import make_vec, random_actions
from entity_gym.device import DeviceEnv

# Game, must reach, aim.
GAMES = [("MineSweeper", 100, 500), ("MultiSnake", 50, 250), ("DroneArena", 50, 250)]
# Both sides first take these steps, so that the games are not all at their start.
WARM_UP = 20
STEPS_PER_RUN = 5


class InC:
    def __init__(self, vec):
        self.vec, self.batch, self.rng = vec, vec.reset(), np.random.default_rng(0)

    def step_time(self):
        actions = random_actions(self.batch, self.vec.action_space(), self.rng)
        start = perf_counter()
        self.batch = self.vec.act(actions)
        return perf_counter() - start


class OnDevice:
    def __init__(self, env):
        self.env, self.batch = env, env.reset()

    def step_time(self):
        """From the call to the end of the device's work."""
        actions = self.env.random_actions()
        self.env.check()
        start = perf_counter()
        self.env.act(actions)
        self.env.check()
        return perf_counter() - start

    def bytes_per_step(self):
        """Each state in and out, the actions in, and the batch out with `final` where it is due."""
        game, batch = self.env._game.description, self.batch
        states = len(self.env) // game.players * (game.state_size + 8 + game.players)
        unwritten = dict.fromkeys(["final", "env_ids", "metrics"])
        outcome = dict.fromkeys(["reward", "done", "truncated", "ended"])
        final = size_of(batch.final._replace(**unwritten, **outcome)) * batch.ended.float().mean()
        written = size_of(batch._replace(**unwritten)) + float(final)
        return 2 * states + size_of(self.env.random_actions()) + written

    def copy_time(self, moved):
        """That of a copy which reads and writes as many bytes in all."""
        source = torch.zeros(int(moved) // 8, device=self.env.device)
        target = source.clone()
        self.env.check()
        start = perf_counter()
        for _ in range(STEPS_PER_RUN):
            target.copy_(source)
        self.env.check()
        return (perf_counter() - start) / STEPS_PER_RUN

    def copies_in_a_step(self):
        actions = self.env.random_actions()
        self.env.check()
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiled:
            self.env.act(actions)
            self.env.check()
        names = [event.name for event in profiled.events()]
        if "eg_kernel_step" not in names:
            raise SystemExit("the profiler did not see the kernel, so it cannot count copies")
        return sum("memcpy" in name.lower() for name in names)


def size_of(tensors):
    return sum(each.nbytes for each in tree_leaves(tensors) if each is not None)


def mean_time(side, steps=STEPS_PER_RUN):
    return sum(side.step_time() for _ in range(steps)) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--games", type=int, default=2**20)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    report = Report()
    for name, target, aim in GAMES:
        with (
            DeviceEnv(name, options.games, device=options.device, seed=0) as env,
            make_vec(name, options.games, backend="c", seed=0) as vec,
        ):
            in_c, on_device = InC(vec), OnDevice(env)
            mean_time(in_c, WARM_UP), mean_time(on_device, WARM_UP)
            step = partial(mean_time, on_device)
            slow, fast, ratio = compare(partial(mean_time, in_c), step, options.runs)
            moved = on_device.bytes_per_step()
            *_, share = compare(partial(on_device.copy_time, moved), step, options.runs)
            on_gpu = env.device.type == "cuda"
            print(
                f"{name}, {options.games:,} games on "
                f"{torch.cuda.get_device_name(env.device) if on_gpu else 'the CPU'}: "
                f"{options.games / fast / 1e6:,.1f} million game steps/s against "
                f"{options.games / slow / 1e6:,.1f} in C, {ratio:.2f} times; "
                f"{moved / options.games:.0f} bytes a game, at {share:.0%} of a copy's speed",
                flush=True,
            )
            if on_gpu:
                report.at_least(f"{name} against the C backend on one thread", ratio, target, aim)
                report.at_most(f"{name}: copies in a step", on_device.copies_in_a_step(), 0)
    report.finish()


if __name__ == "__main__":
    main()
