"""Progress bars."""

from typing import Any

from tqdm import tqdm


class _NoBar:
    """A progress bar that does nothing. A disabled tqdm bar would still start a thread."""

    n = 0

    def update(self, done: int) -> None:
        pass

    def __enter__(self) -> "_NoBar":
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def progress(shown: bool, task: str, total: int, unit: str) -> Any:
    if not shown:
        return _NoBar()
    return tqdm(desc=task, total=total, unit=unit, unit_scale=unit == "B", leave=False)
