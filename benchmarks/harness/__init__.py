"""What all the commands in the folder above share."""

from harness.report import Report, compare
from harness.sides import HERE, OURS, PEER, RELEASE, Side, python_with, release_folder, unconnected

__all__ = [
    "HERE",
    "OURS",
    "PEER",
    "RELEASE",
    "Report",
    "Side",
    "compare",
    "python_with",
    "release_folder",
    "unconnected",
]
