"""The keys of a sample's flat form: those of its batch's flat form, and those below."""

from functools import lru_cache

#: An array with no rows. It tells `logits={}` from `logits=None`.
HAS_LOGITS = "has_logits"
#: The return that the agent predicted for each frame. A sample may lack it.
VALUES = "values"
RESULT = "result."
RESULT_FINAL = "result.final."
#: The buffers that a sample adds to its batch, each a dict by action.
CHOICES = ("actions", "probs", "logits")


@lru_cache(maxsize=1024)
def lengths_key(key: str) -> str | None:
    """If `key` holds the rows of a ragged buffer, the key of its lengths."""
    field, slash, name = key.partition("/")
    if not slash or field.endswith((".lengths", "metrics", "grids")):
        return None
    return f"{field}.lengths/{name}"


def is_metric(key: str) -> bool:
    return "/" in key and key.partition("/")[0].endswith("metrics")


@lru_cache(maxsize=1024)
def is_grid(key: str) -> bool:
    return "/" in key and key.partition("/")[0].endswith("grids")
