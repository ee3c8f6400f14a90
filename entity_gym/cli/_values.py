"""Read the values of `--kwargs` and `--set`, as JSON or as Python."""

import ast
import json
from contextlib import suppress
from typing import Any

_JSON_WORDS = {"true": True, "false": False, "null": None}


def parse_value(text: str, words_are_text: bool = False) -> Any:
    """A value that JSON can hold. Raises ValueError.

    Shells remove quotes, so the keys of a dict need none.

    :param words_are_text: Neither does other text. A misspelt `false` would then pass for text.
    """
    with suppress(ValueError):
        return json.loads(text)
    try:
        source = text.strip()
        node = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    if words_are_text and isinstance(node, ast.Name):
        return _JSON_WORDS.get(source, source)  # Python would read Ship#2 or (Ship) as Ship.
    return _value_of(node, source, words_are_text)


def _value_of(node: ast.expr, source: str, words_are_text: bool) -> Any:
    written = ast.get_source_segment(source, node) or ""
    if isinstance(node, ast.Name) and (node.id in _JSON_WORDS or words_are_text):
        return _JSON_WORDS.get(written, written)
    # Without brackets, 0,9 or 1,000 is more likely one number.
    if isinstance(node, ast.List | ast.Tuple) and not written[0].isdigit():
        return [_value_of(item, source, words_are_text) for item in node.elts]
    if isinstance(node, ast.Dict):
        keys = [key and _value_of(key, source, words_are_text=True) for key in node.keys]
        if not all(isinstance(key, str) for key in keys):
            raise ValueError(f"the keys of {written} must be text")
        values = [_value_of(value, source, words_are_text) for value in node.values]
        return dict(zip(keys, values, strict=True))
    with suppress(ValueError, TypeError):
        if isinstance(value := ast.literal_eval(node), int | float | str | None):
            return value
    raise ValueError(f"{written} is not a number, true, false, null or text in quotes")
