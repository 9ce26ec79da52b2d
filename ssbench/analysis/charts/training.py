"""What training cost, and how it went."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ssbench.analysis.charts import style
from ssbench.analysis.study import Study, at_budget

_SHORTEST_SECONDS = 1e-3


def score_against_time(figure: Figure, study: Study) -> None:
    """Points are numbered, since colours cannot tell many methods apart."""
    metric = study.metric
    rows = study.scored.filter(budget=study.focus).sort(-metric.sign * pl.col("mean"), "method")
    [axes] = style.panels(figure, 1, height=3.9)
    seconds = rows["train_seconds"].clip(_SHORTEST_SECONDS).to_numpy()
    mean, interval = rows.select("mean", "interval").to_numpy().T * metric.scale
    frontier = seconds == np.minimum.accumulate(seconds)
    axes.step(seconds[frontier], mean[frontier], where="pre", color=style.FAINT, zorder=1)
    axes.errorbar(seconds, mean, interval, fmt="none", color=style.GREY, linewidth=0.8, zorder=2)
    for place in range(rows.height):
        fill, ink = (style.BLUE, "white") if frontier[place] else ("white", "black")
        badge = {"boxstyle": "circle,pad=0.25", "facecolor": fill, "edgecolor": style.BLUE}
        spot = seconds[place], mean[place]
        axes.annotate(str(place + 1), spot, color=ink, ha="center", va="center", size=7, bbox=badge)
    axes.set(xscale="log", xlabel="training time of one cell (s)", ylabel=metric.heading)
    axes.set_xlim(seconds.min() / 1.7, seconds.max() * 1.7)
    axes.grid()
    axes.set_title("Filled: no other method is both faster and better.", color=style.GREY)
    names = [style.wrapped(f"{n}  {method}", 40) for n, method in enumerate(rows["method"], 1)]
    lines = sum(name.count("\n") + 1 for name in names)
    figure.set_figheight(max(figure.get_figheight(), 0.9 + 0.19 * lines))
    blanks = [Line2D([], [], linestyle="") for _ in names]
    style.legend(axes, blanks, names, loc="upper left", bbox_to_anchor=(1, 1), handlelength=0)
    style.title(figure, study, f"{metric.words} against time, with {at_budget(study.focus)}")


def curve_points(study: Study) -> pl.DataFrame:
    """Each recorded quantity at each step: its mean and range."""
    cells = study.cells.filter(pl.col("curves").list.len() > 0, budget=study.focus)
    curves = cells.select("method", "curves").explode("curves").unnest("curves")
    points = curves.filter(pl.col("steps").list.len() > 0).explode("steps", "values")
    value = pl.col("values")
    return points.group_by("method", "name", "steps", maintain_order=True).agg(
        mean=value.mean(), low=value.min(), high=value.max()
    )


def training_curves(figure: Figure, study: Study) -> None:
    points = curve_points(study)
    methods = [method for method in study.methods if method in points["method"]]
    grid = style.panels(figure, len(methods), height=2.6 if len(methods) < 4 else 1.8)
    for axes, method in zip(grid, methods, strict=True):
        _curves_of_one(axes, points.filter(method=method))
        axes.set_title(style.wrapped(method))
    figure.supxlabel("step")
    with_labels = at_budget(study.focus)
    style.title(figure, study, f"training with {with_labels}, mean and range")


def _curves_of_one(axes: Axes, points: pl.DataFrame) -> None:
    lines, names = [], []
    for number, curve in enumerate(points.partition_by("name")):
        steps, mean, low, high = curve.select("steps", "mean", "low", "high").sort("steps")
        dashes = ("-", "--", ":", "-.")[number % 4]
        [line] = axes.plot(steps, mean, dashes, linewidth=1.2, marker="." if len(steps) < 5 else "")
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        lines.append(line)
        names.append(style.wrapped(curve["name"][0]))
    means = points["mean"].to_numpy()
    if 0 < 20 * means.min() < means.max():
        axes.set_yscale("log")
        axes.minorticks_off()
    axes.locator_params(axis="x", nbins=4, integer=True)
    style.legend(axes, lines, names, fontsize=7, labelspacing=0.2)
