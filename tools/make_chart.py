"""Draw docs/speed.svg from the README's table of speeds."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| (.+?) \| (.+?) \| ([0-9.]+) \|", re.MULTILINE)


def main() -> None:
    """Write the chart."""
    rows = ROW.findall((ROOT / "README.md").read_text("utf-8").replace("`", ""))[::-1]
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "same ids on every run"})
    figure = Figure(figsize=(8, 0.8 + 0.3 * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    names, ratios = [f"{work} / {peer}" for work, peer, _ in rows], [row[2] for row in rows]
    axes.bar_label(axes.barh(names, list(map(float, ratios))), [f"{r}×" for r in ratios], padding=3)
    axes.set_xlabel("Times as fast as the peer, on two cores")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.08, y=0.02)
    figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
