"""A default for an attribute that some instances lack."""

from typing import Any


class EmptyDict:
    """As a class attribute, it gives each instance that lacks `name` an empty dict of its own.

    Old pickles lack newer attributes, and so do subclasses that skip the constructor.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        empty: dict[str, Any] = {}
        setattr(instance, self._name, empty)
        return empty
