"""Draw mean return against time, for today's trainer and the release's."""

import numpy as np
from harness import RELEASE
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import StrMethodFormatter

TODAY, BEFORE, TARGET = "#1f6fb4", "#d9730d", "#777777"
_COLUMNS, _POINTS, _FIRST_SECOND = 3, 60, 0.2


def smoothed(rows):
    """The means over stretches of time that are equally long on a log axis."""
    points = [(row["seconds"], row["mean_return"]) for row in rows if "mean_return" in row]
    if not points:
        return [], []
    seconds, returns = np.array(points).T
    edges = np.geomspace(_FIRST_SECOND, max(seconds[-1], 2), _POINTS)
    _, stretch, counts = np.unique(edges.searchsorted(seconds), False, True, True)
    return np.bincount(stretch, seconds) / counts, np.bincount(stretch, returns) / counts


def draw(panels, path):
    """:param panels: By title, the target, the metrics of each seed, and those of the release."""
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    figure = Figure(figsize=(10, 2.8 * rows + 0.5), dpi=110, layout="constrained")
    for index, (title, (target, seeds, release)) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for each in seeds:
            axes.plot(*smoothed(each), color=TODAY, linewidth=1.2)
        axes.plot(*smoothed(release), color=BEFORE, linewidth=1.6)
        axes.axhline(target, color=TARGET, linestyle="--", linewidth=1)
        axes.set_title(title if release else f"{title} (not in {RELEASE})", loc="left", fontsize=11)
        # The runs differ in length by a factor of ten and more.
        axes.set_xscale("log")
        axes.set_xlim(_FIRST_SECOND, max(axes.get_xlim()[1], 10))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
    lines = [
        Line2D([], [], color=TODAY, label="Today, each seed"),
        Line2D([], [], color=BEFORE, label=f"{RELEASE}, its own settings"),
        Line2D([], [], color=TARGET, linestyle="--", label="Target"),
    ]
    figure.legend(handles=lines, loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("Seconds of training on one core", fontsize=10)
    figure.supylabel("Mean return while training", fontsize=10)
    figure.savefig(path)
