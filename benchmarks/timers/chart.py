"""Draw the rates that throughput.py has measured. Only this side has matplotlib."""

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter


def spread_out(heights, least_ratio):
    """Heights for labels on a log axis, each raised until it clears the one below."""
    placed, floor = list(heights), 0.0
    for index in sorted(range(len(heights)), key=heights.__getitem__):
        placed[index] = max(heights[index], floor)
        floor = placed[index] * least_ratio
    return placed


def draw(lines, sizes, rates, caption, path):
    figure = Figure(figsize=(8.6, 4.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    heights = spread_out([each[-1] for each in rates], 1.55)
    for (label, color, _, _, parallel), each, height in zip(lines, rates, heights, strict=True):
        style = "o--" if parallel else "o-"
        axes.loglog(sizes, each, style, color=color, markersize=4)
        label = f"{label} (dashed)" if parallel else label
        axes.text(sizes[-1] * 1.25, height, label, color=color, va="center")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xlim(0.8, sizes[-1] * 1.15)
    axes.yaxis.set_major_formatter(EngFormatter())
    axes.minorticks_off()
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(xlabel="Environments", ylabel="Steps per second")
    axes.set_title(caption, loc="left", fontsize=11)
    figure.savefig(path)
