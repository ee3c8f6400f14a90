"""Draw steps in Chromium, and write the page of one episode."""

import gc
import shutil
import tracemalloc
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median_low
from time import perf_counter

import numpy as np
from playwright.sync_api import sync_playwright

from entity_gym import random_actions
from entity_gym.cli import main
from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    EnvList,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from entity_gym.viewer import Replay

STEPS = 40
# Waiting for the screen would make every quick frame take 17 ms, and flatter the ratio.
FLAGS = ["--disable-frame-rate-limit", "--disable-gpu-vsync", "--disable-gpu"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The next frame starts only once this one is painted.
STEP_THROUGH = """async (steps) => {
    const frame = () => new Promise(requestAnimationFrame);
    const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
    press("Home");
    await frame();
    const start = performance.now();
    for (let step = 0; step < steps; step++) {
        press("ArrowRight");
        await frame();
    }
    return (performance.now() - start) / 1000 / steps;
}"""


class Melee(Environment):
    """Everything moves on each step. A tenth of the entities act, and select one of the rest."""

    def __init__(self, entities, placed):
        self.counts = {"Unit": entities // 10, "Rock": entities - entities // 10}
        self.features = ["x", "y", "direction"] if placed else ["a", "b", "c"]

    def obs_space(self):
        types = {name: Entity(self.features) for name in self.counts}
        return ObsSpace(entities=types, bounds=[0, 0, 6, 6])

    def action_space(self):
        return {"move": CategoricalActionSpace(["left", "right"]), "aim": SelectEntityActionSpace()}

    def reset(self):
        return self.act({})

    def act(self, actions):
        return Observation(
            features={name: self.np_rng.uniform(0, 6, (n, 3)) for name, n in self.counts.items()},
            actions={
                "move": CategoricalActionMask(actor_types=["Unit"]),
                "aim": SelectEntityActionMask(actor_types=["Unit"], actee_types=["Rock"]),
            },
            reward=0,
            done=False,
        )


def write_melee(entities, placed, path):
    games, rng = EnvList(lambda: Melee(entities, placed), 1, seed=0), np.random.default_rng(0)
    with SampleRecordingVecEnv(games, f"{path}.trace") as vec:
        batch = vec.reset()
        for _ in range(STEPS + 1):
            batch = vec.act(random_actions(batch, vec.action_space(), rng))
    Replay(Trace.load(f"{path}.trace"), 0).save(path)


def draw_time(path):
    """Seconds to parse, draw and paint a step, once the code is warm."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS + QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(Path(path).as_uri())
        page.wait_for_selector(".reward")
        page.evaluate(STEP_THROUGH, STEPS // 4)
        return page.evaluate(STEP_THROUGH, STEPS)


def last_episode(path, steps=None):
    """The number and length of the last episode of this length, or of the median length."""
    lengths = {each.number: each.steps for each in Trace.load(path).iter_episodes()}
    steps = steps or median_low(lengths.values())
    return max(number for number, length in lengths.items() if length == steps), steps


def _write_page(path, episode):
    with redirect_stdout(StringIO()):
        main(
            ["replay", path, "--html", f"{path}.html", f"--episode={episode}"],
            standalone_mode=False,
        )
    Path(f"{path}.html").unlink()


def open_time(path, episode):
    """The whole command, but without starting Python, which would flatter the ratio."""
    gc.collect()
    start = perf_counter()
    _write_page(path, episode)
    return perf_counter() - start


def peak_memory(path, episode):
    gc.collect()
    tracemalloc.start()
    try:
        _write_page(path, episode)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
