"""Run `entity-gym play --web` as a user does, and read its page."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from entity_gym.serialization import Trace

ROOT = Path(__file__).parents[2]
# Only a test that fails waits this long.
PATIENCE_SECONDS = 120


class Running:
    def __init__(self, process):
        self.process = process
        first_line = process.stdout.readline()
        assert first_line.startswith("Open http://127.0.0.1:"), process.communicate()
        self.address = first_line.split()[1]
        self.port = int(re.search(r":(\d+)/", self.address)[1])

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.result()

    def result(self):
        """The exit status, and all that the terminal showed after the address."""
        self.process.wait(PATIENCE_SECONDS)
        return self.process.returncode, self.process.stdout.read()


@contextmanager
def playing(*options, where=("--port", 0, "--no-browser"), **settings):
    command = [sys.executable, "-m", "entity_gym", "play", "--web", "--seed", 0, *where, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    settings["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, **pipes, **settings) as process:
        try:
            yield Running(process)
        finally:
            process.kill()


def figure(page, name):
    """One of the numbers below the title, such as "Step"."""
    return page.locator(f'[data-figure="{name}"]')


def open_game(page, game):
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    page.bring_to_front()  # A tab in the background draws once a second.
    page.goto(game.address)
    figure(page, "Step").wait_for()


def own(name):
    """A game or an agent of these tests, as an option takes it."""
    return f"tests.browser.play_games:{name}"


def recorded(path, action):
    """The values of an action in a trace of one game, as a list for each step."""
    with Trace.load(path) as trace:
        return [sample.actions[action].as_array().tolist() for sample in trace.samples]
