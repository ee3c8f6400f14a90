"""The server of `entity-gym play --web`, without a browser."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from entity_gym.cli import _web, main
from tests.browser.play_games import MARKUP
from tests.browser.playing import PATIENCE_SECONDS, own, playing, recorded

aiohttp = pytest.importorskip("aiohttp")
pytestmark = pytest.mark.skipif(os.name == "nt", reason="these tests send POSIX signals")


class Tab:
    """Speaks to the server as the page does."""

    def __init__(self, run, connection):
        self.run, self.connection = run, connection
        self.greeting = run(connection.receive_json(timeout=PATIENCE_SECONDS))
        self.state = self.wait_for(lambda state: True)

    def send(self, kind, **fields):
        self.run(self.connection.send_json({"type": kind, **fields}))

    def wait_for(self, is_reached):
        while True:
            self.state = self.run(self.connection.receive_json(timeout=PATIENCE_SECONDS))
            if is_reached(self.state):
                return self.state

    def step(self):
        steps = self.state["steps"]
        self.send("step")
        return self.wait_for(lambda state: state["steps"] > steps)

    def refusal(self, text):
        self.send("picture", on=False)
        self.wait_for(lambda state: state["notice"] is None)
        self.run(self.connection.send_str(text))
        return self.wait_for(lambda state: state["notice"])["notice"]


@contextmanager
def connected(game):
    # Playwright's event loop may be running in this thread.
    with ThreadPoolExecutor(1) as thread, closing(asyncio.new_event_loop()) as loop:

        def run(work):
            return thread.submit(loop.run_until_complete, work).result()

        async def connect():
            client = aiohttp.ClientSession()
            return client, await client.ws_connect(f"{game.address}socket")

        client, connection = run(connect())
        try:
            yield Tab(run, connection)
        finally:
            run(connection.close())
            run(client.close())


@pytest.fixture(scope="module")
def gallery():
    with playing("--env", own("Gallery"), "--mode", "turn-based") as game:
        yield game


@pytest.fixture
def tab(gallery):
    with connected(gallery) as tab:
        episode = tab.state["episode"]
        tab.send("real_time", on=False)
        tab.send("new_episode")
        tab.wait_for(lambda state: state["episode"] > episode)
        yield tab


def get(game, path, **headers):
    token = urlsplit(game.address).path.strip("/")
    with closing(HTTPConnection("127.0.0.1", game.port)) as connection:
        connection.request("GET", path.replace("TOKEN", token), headers=headers)
        response = connection.getresponse()
        return response.status, response.headers


UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/TOKEN/", {}, 200),
        ("/TOKEN", {}, 302),
        ("/TOKEN/play/main.js", {"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ("/TOKEN/socket", UPGRADE, 101),
        ("/", {}, 403),
        ("/play/main.js", {}, 403),
        ("/TOKENx/", {}, 403),
        ("/%C3%A9/", {}, 403),
        ("/wrong/socket", UPGRADE, 403),
        ("/TOKEN/", {"Host": "example.test"}, 403),
        ("/TOKEN/", {"Host": "localhost.example.test"}, 403),
        ("/TOKEN/socket", {**UPGRADE, "Origin": "http://example.test"}, 403),
        ("/TOKEN/socket", {**UPGRADE, "Origin": "http://127.0.0.1:9"}, 403),
        ("/TOKEN/socket", {**UPGRADE, "Origin": "null"}, 403),
        ("/TOKEN/../_page.py", {}, 404),
        ("/TOKEN/socket", {}, 400),
    ],
)
def test_only_requests_with_the_token_host_and_origin_are_served(gallery, path, headers, status):
    assert get(gallery, path, **headers)[0] == status


def test_the_page_may_load_nothing_from_elsewhere_and_sends_no_referrer(gallery):
    _, headers = get(gallery, "/TOKEN/")
    assert headers["Referrer-Policy"] == "no-referrer"
    sources = {
        word for rule in headers["Content-Security-Policy"].split(";") for word in rule.split()[1:]
    }
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert sources == {"'none'", "'self'", "data:"}


def choosing(action, choice, actor=0, turn="TURN"):
    fields = {"type": "choose", "turn": turn, "action": action, "actor": actor, "choice": choice}
    return json.dumps(fields)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("{", "not JSON"),
        pytest.param("[" * 50_000, "not JSON", id="deep"),
        ("[]", "needs one of the types"),
        ('{"type": []}', "needs one of the types"),
        ('{"type": "step", "more": 1}', "takes the fields"),
        ('{"type": "rate", "rate": true}', "wrong type"),
        ('{"type": "rate", "rate": 0}', "from 1 to 1000"),
        ('{"type": "press", "control": -1, "for_all": false}', "no control -1"),
        ('{"type": "click", "turn": "TURN", "entity": -1}', "no entity -1"),
        (choosing("shoot", 2), "not allowed"),
        (choosing("shoot", -3), "not allowed"),
        (choosing("shoot", [0]), "not allowed"),
        (choosing("shoot", 0, actor=1), "does not take that action"),
        (choosing("shoot", 0, turn=0), "another step"),
        (choosing("lean", [3, 1]), "not allowed"),
        (choosing("lean", [0]), "not allowed"),
        (choosing("lean", [0, "1"]), "not allowed"),
        (choosing("lean", [float("nan"), 1]), "not allowed"),
        (choosing("lean", [0, 1e300]), "not allowed"),
    ],
)
def test_a_bad_message_is_refused_and_the_game_goes_on(tab, message, reason):
    before = tab.state
    assert reason in tab.refusal(message.replace('"TURN"', str(before["turn"])))
    assert {**tab.state, "notice": None} == before
    assert tab.step()["error"] is None


def test_an_oversized_message_drops_the_connection_and_the_game_goes_on(gallery, tab):
    tab.step()
    tab.run(tab.connection.send_str('{"type": "quit"}' + " " * 64 * 1024))
    assert tab.run(tab.connection.receive(PATIENCE_SECONDS)).type != aiohttp.WSMsgType.TEXT
    with connected(gallery) as again:
        assert again.step()["steps"] == 2


def test_in_real_time_a_late_click_means_the_entity_that_the_page_showed(tab):
    shown = tab.state["turn"]
    tab.send("real_time", on=True)
    tab.step()  # The ducks 0 and 1 swap rows.
    tab.send("click", turn=shown, entity=2)
    assert [tab.step()["result"]["reward"] for _ in range(2)] == [1, 1]
    assert "Click the target itself" in tab.refusal(choosing("shoot", 1, turn=shown))


def test_a_real_time_game_stops_and_releases_the_keys_without_a_tab(gallery, tab):
    tab.send("real_time", on=True)
    tab.send("press", control=3, for_all=False)
    tab.wait_for(lambda state: state["steps"] >= 1)
    assert tab.state["orders"]["questions"][1]["choice"] == [0, 2], "one more than at rest"
    tab.run(tab.connection.close())
    with connected(gallery) as again:
        assert again.state["paused"]
        assert again.state["orders"]["questions"][1]["choice"] == [0, 1]


def test_the_turns_of_other_players_pass_by_themselves(tmp_path):
    trace = tmp_path / "played.trace"
    options = ["--player", 2, "--rate", 100, "--record", trace]
    with playing("--env", own("TakingTurns"), *options) as game, connected(game) as tab:
        tab.wait_for(lambda state: state["steps"] == 2)
        tab.send("press", control=1, for_all=False)
        assert not tab.wait_for(lambda state: state["steps"] == 5)["onClock"]
        tab.send("quit")
        game.result()
    assert recorded(trace, "say") == [[], [], [[1]], [], []]


def test_illegal_advice_is_not_followed(tmp_path):
    trace = tmp_path / "played.trace"
    options = ["--agent", own("Reckless"), "--advise", "--record", trace]
    with playing("--env", own("Walkers"), *options) as game, connected(game) as tab:
        assert "the agent chose 7" in tab.step()["error"]["summary"]
        assert tab.refusal('{"type": "step"}') == "The episode is over."
        tab.send("quit")
        status, output = game.result()
    assert status == 1
    assert "has 4 choices, but the agent chose 7" in output
    assert recorded(trace, MARKUP) == [[[1], [0]]]


def test_the_browser_gets_the_address(tmp_path):
    script = tmp_path / "browser.py"
    script.write_text("import sys; print('The browser opens', sys.argv[1])")
    environment = {**os.environ, "BROWSER": f"{sys.executable} {script} %s"}
    with playing(where=["--port", 0], env=environment) as game:
        lines = [game.process.stdout.readline() for _ in range(2)]
    assert lines[1] == f"The browser opens {game.address}\n"


def test_a_port_in_use(tmp_path, monkeypatch):
    trace = tmp_path / "older.trace"
    trace.write_text("an older recording")
    with ExitStack() as stack:
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        asked = CliRunner().invoke(main, ["play", "--web", f"--port={port}", f"--record={trace}"])
        monkeypatch.setattr(_web, "_USUAL_PORT", port)
        host, other_port = stack.enter_context(_web._listen(None)).getsockname()
    assert asked.exit_code == 1
    assert f"cannot listen on port {port}" in asked.output
    assert trace.read_text() == "an older recording"
    assert host == "127.0.0.1"
    assert other_port != port


@pytest.mark.parametrize("option", ["--port=0", "--no-browser", "--mode=real-time", "--rate=5"])
def test_the_options_of_the_browser_need_web(option):
    result = CliRunner().invoke(main, ["play", option])
    assert result.exit_code == 2
    assert f"{option.partition('=')[0]} needs --web" in result.output


def test_without_the_extra_the_error_names_it():
    code = "import sys; sys.modules['aiohttp'] = None; from entity_gym.cli import main; main()"
    command = [sys.executable, "-c", code, "play", "--web", "--port=0", "--no-browser"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert result.returncode == 1
    assert 'pip install "entity-gym[web]"' in result.stderr
    assert "Traceback" not in result.stderr
