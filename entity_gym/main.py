"""``python -m entity_gym.main --env NAME``, the same as ``entity-gym play``."""

from entity_gym.cli.play import play

if __name__ == "__main__":
    play()
