"""Turns samples into ratios of medians, and prints them."""
import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from .plan import MEASURES, Findings, Role

RESAMPLES = 2000


class Shape(Findings):
    nodes: int
    ranks_per_node: int
    tree_width: int


class Results(TypedDict):
    """What --json writes."""

    command: str
    machine: str
    shapes: list[Shape]


@dataclass(frozen=True)
class Comparison:
    label: str
    unit: str
    theirs: list[float]
    ours: list[float]
    bare: Sequence[float] = (0,)  # the samples whose median has been taken off both

    def ratio(self) -> float:
        return ratio_of_medians(self.ours, self.theirs)

    def interval(self) -> tuple[float, float]:
        """The bootstrap's 95% interval for the ratio. The same samples always give the same interval."""
        draw = random.Random(0).choices

        def resampled_ratio() -> float:
            error = statistics.median(draw(self.bare, k=len(self.bare))) - statistics.median(self.bare)
            ours, theirs = ([value - error for value in draw(all_runs, k=len(all_runs))]
                            for all_runs in (self.ours, self.theirs))
            return ratio_of_medians(ours, theirs)

        ratios = sorted(resampled_ratio() for _ in range(RESAMPLES))
        return ratios[RESAMPLES // 40], ratios[-1 - RESAMPLES // 40]


def ratio_of_medians(ours: list[float], theirs: list[float]) -> float:
    """A difference from --mpi=none can drown in noise, and then bounds no ratio."""
    base = statistics.median(theirs)
    return statistics.median(ours) / base if base > 0 else math.inf


def comparisons(shape: Shape) -> list[Comparison]:
    rivals: dict[Role, str] = {"stock": "", "mpirun": " against mpirun", "pmi2": " against pmi2",
                               "hydra": " against Hydra"}
    return [
        Comparison(name + suffix, MEASURES[name].unit, values[rival], values["ours"], shape.get("bare_cpu") or [0])
        for name, values in shape["samples"].items()
        for rival, suffix in rivals.items() if rival in values
    ]


def title(shape: Shape) -> str:
    return f"{shape['nodes']} nodes, {shape['ranks_per_node']} per node, {len(comparisons(shape)[0].ours)} runs"


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def median_and_quartiles(values: list[float]) -> str:
    low, median, high = map(number, statistics.quantiles(values, method="inclusive"))
    return f"{median} ({low} to {high})"


def table(shape: Shape) -> str:
    """In Markdown, aligned so that it also reads well in a terminal."""
    rows = [["measure", "peer: median (quartiles)", "ours: median (quartiles)", "ours / peer (95% interval)"]]
    for each in comparisons(shape):
        low, high = each.interval()
        rows.append([f"{each.label}, {each.unit}", median_and_quartiles(each.theirs), median_and_quartiles(each.ours),
                     f"{each.ratio():.2f} ({low:.2f} to {high:.2f})"])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
    notes = (f"\n{role} failed or hung in {count} of its steps, which were run again."
             for role, count in shape["repeated"].items())
    return "\n".join([f"{title(shape)}, TreeWidth={shape['tree_width']} in slurm.conf", "", *lines, *notes])
