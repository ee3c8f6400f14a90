"""Tell a user's own code from that of Python and of installed packages."""

import site
import sysconfig
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)


def is_users(filename: str) -> bool:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    libraries = (Path(folder).resolve() for folder in (_PACKAGE, *installed))
    path = Path(filename).resolve()
    return path.is_file() and not any(map(path.is_relative_to, libraries))
