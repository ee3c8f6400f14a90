"""The ``entity-gym`` command. Its flags are public; these modules are not."""

import click

from entity_gym import __version__
from entity_gym.cli.bench import bench
from entity_gym.cli.check import check
from entity_gym.cli.list_envs import list_envs
from entity_gym.cli.play import play


@click.group(
    commands=[bench, check, list_envs, play],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Play, check and time environments whose state is a list of entities."""
