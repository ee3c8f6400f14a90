"""``entity-gym inspect``"""

import json
from collections.abc import Iterator
from typing import Any

import click

from entity_gym.cli._statistics import summarize
from entity_gym.cli._trace_files import TraceCommand, trace_to_read, wants_progress_bar
from entity_gym.env import ObsSpace
from entity_gym.rendering._internal import describe_spaces, number, say, table
from entity_gym.serialization._internal import FileSource, Reader, open_reader


@click.command("inspect", cls=TraceCommand)
@click.argument("file", type=trace_to_read)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect_trace(file: str, as_json: bool) -> None:
    """Summarize the trace FILE.

    It shows the spaces, episodes, returns, entity counts, action frequencies and any damage.
    """
    reader = open_reader(FileSource(file), wants_progress_bar(), thorough=True)
    summary = summarize(reader, wants_progress_bar())
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    say(f"{reader.source.name}: version {reader.version}, {summary['bytes']:,} bytes", bold=True)
    say(*_lines(reader, summary))


def _lines(reader: Reader, summary: dict[str, Any]) -> Iterator[str]:
    header, episodes = reader.headers[0], summary["episodes"]
    for run in reader.headers:
        if run.env_name is not None:
            arguments = f" {json.dumps(run.env_kwargs)}" if run.env_kwargs else ""
            seed = "" if run.seed is None else f", seed {run.seed}"
            yield f"Environment: {run.env_name}{arguments}{seed}"
    yield from describe_spaces(header.obs_space or ObsSpace(), header.action_space or {})
    kept = f" (one in {header.subsample} was kept)" if header.subsample > 1 else ""
    yield ""
    yield f"Frames: {summary['frames']:,}{kept} in {summary['samples']:,} samples"
    yield (
        f"Episodes: {episodes['complete']:,} complete ({episodes['truncated']:,} of them "
        f"truncated), {episodes['incomplete']:,} incomplete"
    )
    yield from _spreads("Complete episodes", Return=summary["returns"], Steps=summary["lengths"])
    yield from _spreads("Entities per frame", **summary["entity_counts"])
    for name, counts in summary["action_frequencies"].items():
        if total := sum(counts.values()):
            rows = [[label, f"{n:,}", f"{n / total:.1%}"] for label, n in counts.items()]
            yield from ["", *table([[f"Action {name}", "times", "share"], *rows])]
    for name, columns in summary["continuous_actions"].items():
        yield from _spreads(f"Action {name}", **columns)
    yield ""
    yield f"Damage: {'none' if reader.damage is None else reader.describe_damage()}"


def _spreads(title: str, /, **spreads: dict[str, float | None] | None) -> list[str]:
    rows = [
        [name, *("-" if value is None else number(value) for value in spread.values())]
        for name, spread in spreads.items()
        if spread is not None
    ]
    return ["", *table([[title, "mean", "min", "max"], *rows])] if rows else []
