"""Whether a game in the browser keeps up with its clock. It needs the extra "web",
`pip install playwright`, and chromium on the PATH."""

import argparse
import shutil
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Report
from playwright.sync_api import sync_playwright
from timers.viewer import QUIET

from entity_gym.serialization import Trace

RATE = 30
# Notes the first key of an episode, and each step that the page then shows.
WATCH = """() => {
  window.run = { start: null, end: null, steps: 0, shown: 0 };
  addEventListener("keydown", (event) => { run.start ??= event.timeStamp; }, true);
  new MutationObserver(() => {
    const steps = Number(document.querySelector("[data-figure=Step]").textContent);
    if (steps === run.steps) return;
    Object.assign(run, { steps, end: performance.now(), shown: run.shown + 1 });
  }).observe(document.querySelector(".score"), { subtree: true, characterData: true });
}"""


def play_episode(page, address):
    """Turn and fire all the time, and fly in a square."""
    page.goto(address)
    page.get_by_role("heading", name="Paused").wait_for()
    page.evaluate(WATCH)
    over = page.get_by_role("heading", name="The episode is")
    page.keyboard.down("KeyA")
    page.keyboard.down("Space")
    for arrow in cycle(["ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft"]):
        page.keyboard.press(arrow, delay=500)
        if over.count():
            break
    page.keyboard.up("KeyA")
    page.keyboard.up("Space")
    run = page.evaluate("run")
    page.keyboard.press("Enter")
    over.wait_for(state="detached")
    return run


def play(episodes, trace):
    command = [sys.executable, "-m", "entity_gym", "play", "--env=DroneArena", "--seed=0"]
    command += ["--web", "--port=0", "--no-browser", f"--rate={RATE}", f"--record={trace}"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as game,
        sync_playwright() as playwright,
    ):
        try:
            address = game.stdout.readline().split()[1]
            chromium = shutil.which("chromium")
            browser = playwright.chromium.launch(
                executable_path=chromium, args=[*QUIET, "--disable-gpu"]
            )
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            runs = [play_episode(page, address) for _ in range(episodes)]
            page.get_by_role("button", name="Quit").click()
            game.wait()
            return runs
        finally:
            game.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=4)
    with TemporaryDirectory() as folder:
        path = Path(folder, "played.trace")
        runs = play(parser.parse_args().episodes, path)
        with Trace.load(path) as trace:
            made = sum(episode.steps for episode in trace.episodes())
    # From the first key until the page shows the last step, so a page that lags counts too.
    seconds = sum(run["end"] - run["start"] for run in runs) / 1000
    print(f"{made} steps in {seconds:.2f} s")
    report = Report()
    report.at_least(
        f"DroneArena: steps made against a clock of {RATE} a second", made / (RATE * seconds), 0.95
    )
    shown = sum(run["shown"] for run in runs)
    report.note("Steps drawn against steps made", shown / made, "a slow page skips steps")
    report.finish()


if __name__ == "__main__":
    main()
