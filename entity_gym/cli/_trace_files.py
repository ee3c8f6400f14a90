"""What the commands that read or write traces share."""

import sys
import warnings
from typing import Any

import click

from entity_gym.cli._options import Command
from entity_gym.errors import TraceFormatError
from entity_gym.serialization import Trace

trace_to_read = click.Path(exists=True, dir_okay=False)
trace_to_write = click.Path(dir_okay=False)
recover_option = click.option(
    "--recover", is_flag=True, help="If the trace is damaged, use the records before the damage."
)


def wants_progress_bar() -> bool:
    return sys.stderr.isatty()


def load_trace(file: str, recover: bool) -> Trace:
    try:
        return Trace.load(file, wants_progress_bar(), recover)
    except TraceFormatError as error:
        raise TraceFormatError(str(error).replace("; recover=True ", "; --recover ")) from None


def _show_warning(message: Warning | str, *origin: Any, **named_origin: Any) -> None:
    click.secho(f"Warning: {message}", fg="yellow", err=True)


class TraceCommand(Command):
    """A `Command` that also shows warnings, and OS errors on its file arguments, as messages."""

    def invoke(self, ctx: click.Context) -> Any:
        files = [
            ctx.params[p.name] for p in self.params if isinstance(p.type, click.Path) and p.name
        ]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", RuntimeWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except OSError as error:
            if error.filename is None or error.filename not in files:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error
