"""``python -m entity_gym``, the same as the ``entity-gym`` command."""

from entity_gym.cli import main

main(prog_name="entity-gym")
