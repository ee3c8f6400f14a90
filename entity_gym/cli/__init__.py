"""The ``entity-gym`` command. Its flags are public; these modules are not."""

import click

from entity_gym import __version__
from entity_gym.cli.bench import bench
from entity_gym.cli.check import check
from entity_gym.cli.clone import clone
from entity_gym.cli.compare import compare
from entity_gym.cli.convert import convert
from entity_gym.cli.evaluate import evaluate
from entity_gym.cli.export import export
from entity_gym.cli.inspect_trace import inspect_trace
from entity_gym.cli.list_envs import list_envs
from entity_gym.cli.new import new
from entity_gym.cli.play import play
from entity_gym.cli.record import record
from entity_gym.cli.replay import replay
from entity_gym.cli.train import train


@click.group(
    commands=[
        bench,
        check,
        clone,
        compare,
        convert,
        evaluate,
        export,
        inspect_trace,
        list_envs,
        new,
        play,
        record,
        replay,
        train,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Play, record, check, time and train on environments whose state is a list of entities."""
