"""Draws the ratios as bars, one panel for each shape of cluster."""
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .report import Results, comparisons, title

# Text stays text, and the same results give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bench", "axes.spines.top": False, "axes.spines.right": False}
LARGEST_RATIO_SHOWN = 3.0


def draw(results: Results, path: Path) -> None:
    matplotlib.rcParams.update(STYLE)
    shapes = results["shapes"]
    figure = Figure(figsize=(2 + 3.6 * len(shapes), 1.3 + 0.3 * len(comparisons(shapes[0]))), layout="constrained")
    panels = figure.subplots(1, len(shapes), sharex=True, sharey=True, squeeze=False)[0]
    for panel, shape in zip(panels, shapes):
        for each in comparisons(shape):
            low, ratio, high = (min(value, LARGEST_RATIO_SHOWN) for value in sorted([each.ratio(), *each.interval()]))
            panel.barh(each.label, ratio, xerr=[[ratio - low], [high - ratio]], color="#4c8bc4", height=0.6)
            panel.annotate(f"{each.ratio():.2f}", (high, each.label), (4, 0), textcoords="offset points", va="center")
        panel.axvline(1, color="grey", linestyle="--", linewidth=1)
        panel.margins(x=0.15)
        panel.set_title(title(shape), fontsize="medium")
    panels[0].invert_yaxis()
    figure.supxlabel("pmix_custom ÷ stock: ratio of medians and its 95% interval; lower is better", fontsize="medium")
    figure.savefig(path, metadata={"Date": None})
