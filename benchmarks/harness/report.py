"""Ratios, and their targets."""

import os
import platform
import sys
from statistics import median


def compare(first, second, runs):
    """The median of each measurement, and of `first / second` over runs that take turns.

    Pairing the runs cancels most of the drift in the speed of a shared machine.
    """
    pairs = [(first(), second()) for _ in range(runs)]
    firsts, seconds = zip(*pairs, strict=True)
    return median(firsts), median(seconds), median(a / b for a, b in pairs)


class Report:
    """Prints ratios against their targets, and remembers whether any was missed."""

    def __init__(self):
        self._lines = []
        self._missed = False

    def at_least(self, measure, ratio, target, aim=None):
        goal = f"at least {target}" + (f", aim {aim}" if aim else "")
        self._add(measure, ratio, goal, ratio >= target)

    def at_most(self, measure, ratio, target, aim=None):
        goal = f"at most {target}" + (f", aim {aim}" if aim else "")
        self._add(measure, ratio, goal, ratio <= target)

    def note(self, measure, ratio, remark):
        """A figure that has an aim, but no target."""
        self._lines.append(f"{measure:<62}{ratio:7.2f}  {'':<7}{remark}")

    def _add(self, measure, ratio, goal, met):
        self._missed |= not met
        self._lines.append(f"{measure:<62}{ratio:7.2f}  {'ok' if met else 'MISSED':<7}{goal}")

    def finish(self):
        print(f"\nPython {platform.python_version()}, {os.cpu_count()} cores")
        print("\n".join(self._lines))
        sys.exit(1 if self._missed else 0)
