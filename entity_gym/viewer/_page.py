"""One HTML file that holds the viewer and its data, and may load nothing else."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
