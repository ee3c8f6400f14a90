"""``entity-gym convert``"""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from tempfile import TemporaryDirectory

import click
import numpy as np

from entity_gym._util import counted, set_aside
from entity_gym.cli._trace_files import (
    TraceCommand,
    load_trace,
    recover_option,
    trace_to_read,
    trace_to_write,
    wants_progress_bar,
)
from entity_gym.errors import InvalidArgument
from entity_gym.serialization import Sample, SampleRecorder, Trace
from entity_gym.serialization._internal import StoredSamples, progress


@click.command(cls=TraceCommand)
@click.argument("source", type=trace_to_read)
@click.argument("target", type=trace_to_write)
@click.option(
    "--version",
    type=click.IntRange(1, 2),
    default=1,
    show_default=True,
    help="The format to write: 1 for entity-gym 0.1.10, or 2.",
)
@recover_option
def convert(source: str, target: str, version: int, recover: bool) -> None:
    """Copy the trace SOURCE to TARGET in another format. An old TARGET moves to TARGET.1."""
    if os.path.exists(target) and not os.path.isfile(target):
        # Moving the finished copy there would replace the pipe or device itself.
        raise InvalidArgument(f"{target} is not a regular file")
    trace = load_trace(source, recover)
    try:
        # Half a copy in version 1 would pass for a whole one, so TARGET appears only at the end.
        with TemporaryDirectory(dir=os.path.dirname(target) or ".", prefix=".convert") as folder:
            draft = os.path.join(folder, "draft")
            lost = _copy(trace, draft, version)
            set_aside(target)
            os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), target) from error
    click.echo(f"Wrote {target} in version {version}")
    if version == 1 and lost:
        items = ", ".join(counted(number, what) for what, number in lost.items())
        click.echo(f"Left out, since version 1 has no place for them: {items}", err=True)


def _copy(trace: Trace, path: str, version: int) -> Counter[str]:
    """Write `trace` to `path`. Returns the counts of what version 1 would leave out."""
    lost: Counter[str] = Counter()
    sample: Sample | None = None
    with (
        SampleRecorder(
            path,
            trace.action_space,
            trace.obs_space,
            trace.subsample,
            version,
            env_name=trace.env_name,
            env_kwargs=trace.env_kwargs,
            seed=trace.seed,
            num_players=trace.num_players,
        ) as recorder,
        progress(wants_progress_bar(), "Converting", len(trace.samples), " samples") as bar,
    ):
        for sample in _run_by_run(trace, recorder):
            recorder.record(sample)
            bar.update(1)
            if sample.values is not None:
                lost["predicted return"] += int(np.count_nonzero(~np.isnan(sample.values)))
            if (result := sample.result) is not None:
                lost["truncation flag"] += int(result.truncated.sum())
                lost["final observation"] += len(result.final or ())
                lost["episode ending"] += int(result.done.sum()) if trace.subsample > 1 else 0
    if sample is not None and sample.result is not None and trace.subsample == 1:
        lost["episode ending"] += int(sample.result.done.sum())
    return +lost


def _run_by_run(trace: Trace, recorder: SampleRecorder) -> Iterator[Sample]:
    """Yield the samples, and give `recorder` each appended run's header before its samples."""
    assert isinstance(trace.samples, StoredSamples)
    reader = trace.samples._reader
    for run, span in enumerate(pairwise([*reader.run_starts, len(trace.samples)])):
        if run:
            recorder._start_run(reader.headers[run])
        yield from map(trace.samples.__getitem__, range(*span))
