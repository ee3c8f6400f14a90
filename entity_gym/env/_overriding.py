"""Tell the library's methods from those that a user has put in their place."""

from typing import Any


def overrides(instance: object, base: type, *methods: str) -> bool:
    return any(
        getattr(getattr(instance, name), "__func__", None) is not getattr(base, name)
        for name in methods
    )


def is_ours(method: Any) -> bool:
    code = getattr(getattr(method, "__func__", None), "__globals__", {})
    return bool(code.get("__name__", "").startswith("entity_gym."))
