"""Import an optional dependency, or say which extra installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from entity_gym.errors import MissingExtra


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wraps the `import` statements of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'{feature} needs the extra "{extra}" ({error}): pip install "entity-gym[{extra}]"'
        ) from error
