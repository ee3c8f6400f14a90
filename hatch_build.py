"""Give a package index a README whose links and pictures work there.

The README points to files of the repository by relative paths, which an index cannot follow.
"""

import os
import re
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

# Code comes first, so that nothing within it is taken for a link.
_CODE_OR_LINK = re.compile(
    r"```.*?```|`[^`\n]*`"
    r"|(?P<picture>!?)\[(?P<text>[^\]]*)\]\((?P<path>(?!#)[^):]+)\)"
    r'|<img src="(?P<source>[^":]+)"(?P<attributes>[^>]*)>',
    re.DOTALL,
)


def with_absolute_links(readme: str, repository: str | None, commit: str) -> str:
    """Without a repository to point to, a link becomes its text and a picture is left out."""

    def rewrite(found: re.Match[str]) -> str:
        picture, text, path, source, attributes = found.groups()
        if not (path or source):
            return found[0]
        if repository is None:
            return "" if picture or source else f"{text} (`{path}`)"
        if source:
            return f'<img src="{repository}/raw/{commit}/{source}"{attributes}>'
        return f"{picture}[{text}]({repository}/{'raw' if picture else 'blob'}/{commit}/{path})"

    return _CODE_OR_LINK.sub(rewrite, readme)


class ReadmeHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # GitHub sets these in the workflow that publishes.
        server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
        repository = f"{server}/{name}" if server and name else None
        readme = Path(self.root, "README.md").read_text(encoding="utf-8")
        text = with_absolute_links(readme, repository, os.environ.get("GITHUB_SHA", "HEAD"))
        metadata["readme"] = {"content-type": "text/markdown", "text": text}
