"""``entity-gym clone``"""

from typing import Any

import click

from entity_gym._util import counted
from entity_gym.cli import _learning
from entity_gym.cli._trace_files import TraceCommand, load_trace, recover_option, trace_to_read
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.rendering._internal import say


@click.command(cls=TraceCommand)
@click.argument("file", type=trace_to_read)
@_learning.out_option
@click.option("--seed", type=click.IntRange(min=0), help="Chooses the weights and the episodes.")
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help="Make exactly this many passes over the trace.  [default: enough for 1500 gradient "
    "steps, or until the held-out loss stops falling]",
)
@click.option(
    "--held-out",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.1,
    show_default=True,
    help="The share of the episodes to test on.",
)
@click.option("--min-return", type=float, help="Use only the episodes with at least this return.")
@click.option(
    "--player",
    type=click.IntRange(min=0),
    help="Use only the episodes of this seat, from 0.  [default: all players]",
)
@recover_option
@_learning.config_option
@_learning.settings_option
@_learning.device_option
@_learning.threads_option
@short_tracebacks()
def clone(
    file: str,
    out: str,
    seed: int | None,
    recover: bool,
    config_file: str | None,
    settings: dict[str, Any],
    threads: int,
    **options: Any,
) -> None:
    """Train a policy to act as the trace FILE does."""
    _learning.start_torch(threads)
    from entity_gym import learn
    from entity_gym.learn._internal import cloning_config, configured

    trace = load_trace(file, recover)
    settings |= {} if seed is None else {"seed": seed}
    config, _ = configured(cloning_config(trace), config_file, settings)
    _, metrics = learn.clone(trace, config, out, progress_bar=True, **options)

    if best := int(metrics.get("best_steps", 0)):
        click.echo(f"Kept the policy with the lowest held-out loss, after {best:,} samples")
    if episodes := int(metrics["held_out_episodes"]):
        click.echo(f"Tested on {counted(episodes, 'held-out episode')}")
    else:
        click.echo("Not tested: no episode was held out")
    for key, value in metrics.items():
        kind, _, action = key.partition("/")
        of_action = f' of "{action}"' if action else ""
        if kind == "held_out_accuracy":
            say(f"  accuracy{of_action}: {value:.1%}")
        elif kind == "held_out_error":
            say(f"  mean error{of_action}: {value:.4g}")
    click.echo(f"Saved to {out}. Measure it with: entity-gym eval {out}")
