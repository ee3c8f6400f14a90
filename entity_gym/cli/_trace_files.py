"""What the commands that read or write traces share."""

import sys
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


def load_trace(file: str, recover: bool, skim: bool = False) -> Trace:
    """The trace stays open until the command ends."""
    try:
        trace = Trace.load(file, wants_progress_bar(), recover, skim=skim)
    except TraceFormatError as error:
        raise TraceFormatError(str(error).replace("; recover=True ", "; --recover ")) from None
    return click.get_current_context().with_resource(trace)


class TraceCommand(Command):
    """A `Command` that also shows OS errors on its file arguments as messages."""

    def invoke(self, ctx: click.Context) -> Any:
        files = [
            ctx.params[p.name] for p in self.params if isinstance(p.type, click.Path) and p.name
        ]
        try:
            return super().invoke(ctx)
        except OSError as error:
            if error.filename is None or error.filename not in files:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error
