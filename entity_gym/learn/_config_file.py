"""Settings as a TOML file. TOML has no null, so a setting that may be None takes `false` for it."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args, get_type_hints

from entity_gym._util import replacing, set_aside
from entity_gym.errors import InvalidArgument
from entity_gym.learn._config import Config, changed

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CONFIG = "config.toml"
_HEADER = "# The settings of this run, for --config. Where a setting may be None, false is None.\n"
_OPTIONAL = [name for name, kind in get_type_hints(Config).items() if type(None) in get_args(kind)]


def configured(base: Config, path: str | None, given: dict[str, Any]) -> tuple[Config, set[str]]:
    """`base` with a file's settings over it and `given` over those, and the names of both."""
    settings = given if path is None else _read(Path(path)) | given
    try:
        return changed(base, settings), set(settings)
    except InvalidArgument as error:
        if path is None:
            raise
        # The file cannot be judged alone: its `heads` may suit only the `width` that is given.
        source = f'"{path}" or the options' if given else f'"{path}"'
        raise InvalidArgument(f"in {source}: {error}") from None


def write_config(config: Config, path: Path, previous: Config | None) -> None:
    """Make `path` hold `config`. Only a file that was written for `previous` is overwritten."""
    text = _as_toml(config)
    with suppress(InvalidArgument):
        if _read(path) == _parse(text):  # It may keep its comments.
            return
    if not (previous and path.is_file() and path.read_bytes() == _as_toml(previous).encode()):
        set_aside(str(path))
    with replacing(path) as file:
        file.write(text.encode())


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = _parse(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InvalidArgument(f'cannot read "{path}": {error.strerror}') from None
    except UnicodeDecodeError:
        raise InvalidArgument(f'"{path}" is not UTF-8 text; save it as UTF-8') from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidArgument(
            f'"{path}" is not valid TOML: {error}\n  Write lines such as gamma = 0.9 or '
            'relative_to = "Player", and false for None.'
        ) from None
    for name, value in settings.items():
        if isinstance(value, dict):
            raise InvalidArgument(f'"{path}" has a table [{name}]; settings go at the top level')
    return settings


def _parse(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = tomllib.loads(text)
    return settings | {name: None for name in _OPTIONAL if settings.get(name) is False}


def _as_toml(config: Config) -> str:
    # JSON's numbers, strings and lists are also TOML's, but for pairs of surrogates and a raw DEL.
    lines = (
        f"{name} = {json.dumps(False if value is None else value, ensure_ascii=False)}\n"
        for name, value in asdict(config).items()
    )
    return _HEADER + "".join(lines).replace("\x7f", r"\u007f")
