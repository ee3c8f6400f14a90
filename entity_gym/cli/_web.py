"""``entity-gym play --web``"""

import signal
import socket
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import wraps
from threading import Thread
from traceback import print_exception
from typing import Any, NamedTuple

import click

from entity_gym._play import Agent, PlayerView
from entity_gym._util import counted
from entity_gym.cli._recording import RecordedView
from entity_gym.cli._tracebacks import show_from_users_code
from entity_gym.env import Environment, ValidatingEnv
from entity_gym.env._internal import name_of
from entity_gym.errors import EntityGymError
from entity_gym.rendering._internal import say
from entity_gym.viewer._internal import FASTEST_RATE, Match, Session, server_on

_LOOPBACK = "127.0.0.1"
# A browser remembers changed keys for each port, so the port should be the same every time.
_USUAL_PORT = 8642


class WebSettings(NamedTuple):
    port: int | None
    no_browser: bool
    mode: str | None
    rate: int | None


def web_options(command: Callable[..., None]) -> Callable[..., None]:
    """`--web` and its options. The command gets them as `web`, which is None without `--web`."""

    @click.option("--web", is_flag=True, help="Play or watch in a browser.")
    @click.option(
        "--port",
        type=click.IntRange(0, 65535),
        help=f"With --web; 0 takes a free one.  [default: {_USUAL_PORT}, or else a free one]",
    )
    @click.option("--no-browser", is_flag=True, help="With --web, only print the address.")
    @click.option(
        "--mode",
        type=click.Choice(["turn-based", "real-time"]),
        help="With --web, whether the game waits for you.  "
        "[default: real-time if it has a continuous action]",
    )
    @click.option(
        "--rate",
        type=click.IntRange(1, FASTEST_RATE),
        help="With --web, the steps a second on the clock.  [default: 30 in real time, else 4]",
    )
    @wraps(command)
    def with_settings(web: bool, **options: Any) -> None:
        given = {name: options.pop(name) for name in WebSettings._fields}
        for name, value in given.items():
            if not web and value is not None and value is not False:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --web")
        command(web=WebSettings(**given) if web else None, **options)

    return with_settings


def play_in_browser(
    settings: WebSettings,
    game: Environment,
    agent: Agent | None,
    advise: bool,
    player: int,
    opponent: Agent | None,
    file: str | None,
    append: bool,
    header: dict[str, Any],
) -> None:
    """Serve until the page quits, or until Ctrl-C or SIGTERM. The status is 1 after an error."""
    env, errors = ValidatingEnv(game), []
    view, recording = PlayerView(env, player, opponent), None

    def report(error: Exception) -> None:
        errors.append(type(error))
        _show_error(error)

    with ExitStack() as stack:
        # Listen first, so that a port in use does not move an older recording aside.
        server = server_on(stack.enter_context(_listen(settings.port)))
        earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, earlier_handler)
        if file is not None:
            view = recording = RecordedView(view, env, file, append=append, **header)
            stack.enter_context(closing(recording))
        session = Session(
            Match(env, view, agent, recording),
            title=name_of(env),
            watching=agent is not None and not advise,
            real_time=None if settings.mode is None else settings.mode == "real-time",
            rate=settings.rate,
            report=report,
        )
        with suppress(KeyboardInterrupt):
            click.echo(f"Open {server.address}\nCtrl-C stops the game.")
            if not settings.no_browser:
                # With some browsers, `open` returns only when they quit.
                Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
            session.run(server)
    if recording is not None:
        click.echo(f"Recorded {counted(recording.steps, 'step')} to {file}")
    if errors:
        raise click.exceptions.Exit(1)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((_LOOPBACK, _USUAL_PORT))
    try:
        return socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on port {port}: {error.strerror}. Give another --port, or none"
        ) from error


def _show_error(error: Exception) -> None:
    if isinstance(error, EntityGymError):
        say(*f"Error: {error}".split("\n"), err=True)
    elif not show_from_users_code(error):
        print_exception(error)
