"""One HTML file that holds the replay's modules and its data, and may load nothing else."""

import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from entity_gym.viewer._json import Json

STATIC = Path(__file__).with_name("static")

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Replay</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<script type="importmap">{imports}</script>
<script type="module">{start}</script>
</head>
<body>
<noscript>This replay needs JavaScript. Save the file, and open it in a browser.</noscript>
<script type="application/json" id="recording">{data}</script>
</body>
</html>
"""
_START = 'import "viewer/replay/main.js";'


def replay_page(recording: Json) -> str:
    """The page is ASCII, and users' text is only in its JSON."""
    style = "".join(_read(STATIC / name) for name in ("viewer.css", "replay/replay.css"))
    modules = sorted([*STATIC.glob("*.js"), *STATIC.glob("replay/*.js")])
    imports = json.dumps({"imports": {_specifier(path): _as_url(path) for path in modules}})
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {_hash(style)}; script-src {_hash(imports)} {_hash(_START)} data:"
    )
    # Without "<", no name can end the script element or open a comment in it.
    data = json.dumps(recording, allow_nan=False).replace("<", "\\u003c")
    return _PAGE.format(policy=policy, style=style, imports=imports, start=_START, data=data)


def _specifier(path: Path) -> str:
    return f"viewer/{path.relative_to(STATIC).as_posix()}"


def _as_url(module: Path) -> str:
    """A module in a data URL has no folder, so its relative imports go through the import map."""
    source = _read(module).replace(
        'from "./', f'from "{_specifier(module).removesuffix(module.name)}'
    )
    source = source.replace('from "../', 'from "viewer/')
    return f"data:text/javascript;charset=utf-8;base64,{b64encode(source.encode()).decode()}"


def _read(path: Path) -> str:
    return path.read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
