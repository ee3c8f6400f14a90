"""``entity-gym export``"""

import click

from entity_gym.cli._options import Command


@click.command(cls=Command, short_help="Write a trained policy as an ONNX file.")
@click.argument("folder", metavar="DIR")
@click.argument("path", metavar="FILE.onnx")
def export(folder: str, path: str) -> None:
    """Write the policy in DIR as an ONNX file, which runs without torch."""
    from entity_gym import learn

    learn.export(folder, path)
    click.echo(f"Wrote {path}")
