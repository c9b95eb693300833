"""Draws the ratios as bars: a panel for each shape of cluster, and a colour for each set of results."""
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plan import BenchmarkError
from .report import Results, Shape, comparisons, title

# Text stays text, and the same results give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bench", "axes.spines.top": False, "axes.spines.right": False}
LARGEST_RATIO_SHOWN = 3.0


def outline(results: Results) -> list[tuple[str, list[str]]]:
    return [(title(shape), [each.label for each in comparisons(shape)]) for shape in results["shapes"]]


def draw_bars(panel: Axes, shape: Shape, index: int, count: int, legend: str) -> None:
    height = 0.8 / count
    for row, each in enumerate(comparisons(shape)):
        low, ratio, high = (min(value, LARGEST_RATIO_SHOWN) for value in sorted([each.ratio(), *each.interval()]))
        place = row + (index - (count - 1) / 2) * height
        panel.barh(place, ratio, height, xerr=[[ratio - low], [high - ratio]], color=f"C{index}",
                   error_kw={"linewidth": 0.8}, label=None if row else legend)
        panel.annotate(f"{each.ratio():.2f}", (high, place), (4, 0), textcoords="offset points", va="center",
                       fontsize="small")


def draw(all_results: list[Results], path: Path) -> None:
    layout = outline(all_results[0])
    if any(outline(results) != layout for results in all_results):
        raise BenchmarkError("results can share a plot only if their shapes, runs and measures are the same")
    labels = layout[0][1]

    matplotlib.rcParams.update(STYLE)
    figure = Figure(figsize=(2 + 3.6 * len(layout), 1.6 + 0.22 * len(labels) * len(all_results)), layout="constrained")
    panels = figure.subplots(1, len(layout), sharex=True, sharey=True, squeeze=False)[0]
    for column, panel in enumerate(panels):
        for index, results in enumerate(all_results):
            draw_bars(panel, results["shapes"][column], index, len(all_results), results["machine"])
        panel.axvline(1, color="grey", linestyle="--", linewidth=1)
        panel.margins(x=0.15, y=0.02)
        panel.set_title(layout[column][0], fontsize="medium")
        panel.set_xlabel("ours ÷ the peer, with its 95% interval; lower is better")
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    legend = figure.legend(*panels[0].get_legend_handles_labels(), loc="upper center", bbox_to_anchor=(0.5, 0),
                           frameon=False, fontsize="small")
    figure.savefig(path, metadata={"Date": None}, bbox_inches="tight", bbox_extra_artists=[legend])
