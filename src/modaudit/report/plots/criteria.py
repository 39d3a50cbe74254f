"""Figures for factors and criteria."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modaudit.report.plots.grids import facets
from modaudit.report.plots.style import (
    COLOURS,
    GREY,
    Looks,
    add_legend,
    counted,
    dodge,
    draw_estimates,
    looks,
)


def factor_spread(scores: pd.DataFrame, factors: Sequence[str]) -> Figure:
    """Every score as a dot, with a panel for each data set and annotator."""
    figure, panels = facets(scores, ["dataset", "annotator"], sharey=True)
    for axes, rows in panels:
        axes.set_title(f"{rows.dataset.iloc[0]}, scored by {rows.annotator.iloc[0]}\n{len(rows):,} posts")
        spread = np.linspace(-0.3, 0.3, len(rows))
        for at, factor in enumerate(factors):
            axes.plot(at + spread, rows[factor], ".", color=COLOURS[0], alpha=0.5, ms=4, rasterized=True)
        _label(axes, factors)
    figure.axes[0].set(ylabel="score", ylim=(-0.3, 10.3))
    return figure


def side_by_side(
    table: pd.DataFrame, metrics: Mapping[str, str], across: str, by: Sequence[str], models: Looks
) -> Figure:
    """A row of panels for each value of `by`, and in it a panel for each metric, which maps to its title."""
    table = table.merge(pd.Series(list(metrics), name="metric"), how="cross")
    figure, panels = facets(table, by, height=2.9, columns="metric", sharey=True)
    for axes, rows in panels:
        metric = rows.metric.iloc[0]
        axes.set_title(f"{metrics[metric]}: {counted(rows[metric])}\n{', '.join(rows[list(by)].iloc[0])}")
        _dots(axes, rows, metric, table[across], "system", _among(models, table))
    add_legend(figure)
    return figure


def roc_areas(table: pd.DataFrame, across: str, by: Sequence[str], series: str, prefix: str) -> Figure:
    """A panel for each value of `by`, with the line of a coin toss. `prefix` starts each legend entry."""
    table = table.assign(**{series: prefix + table[series]})
    figure, panels = facets(table, by, sharey=True)
    for axes, rows in panels:
        *first, last = rows[list(by)].iloc[0]
        axes.set_title(f"{', '.join(first)}\n{last}\n{counted(rows.roc_auc)}")
        _dots(axes, rows, "roc_auc", table[across], series, looks(table[series]))
        axes.axhline(0.5, color=GREY, ls=":", lw=1.1)
        axes.set_xlabel(across)
    figure.axes[0].set_ylabel("AUROC")
    add_legend(figure)
    return figure


def threshold_sweep(table: pd.DataFrame, models: Looks) -> Figure:
    """DPA as all thresholds move together, with a panel for each reference and pair."""
    figure, panels = facets(table, ["sample", "reference", "pair"], 3.6, 2.9, sharey=True)
    for axes, rows in panels:
        first = rows.iloc[0]
        axes.set_title(f"{first.pair}\n{first['sample']}, {first.reference}\n{counted(rows.dpa)}")
        _dots(axes, rows, "dpa", table.thresholds, "system", _among(models, table))
        axes.set_xlabel("added to every threshold")
    figure.axes[0].set_ylabel("DPA")
    add_legend(figure)
    return figure


def _among(models: Looks, table: pd.DataFrame) -> Looks:
    return {system: models[system] for system in table.system.unique()}


def _dots(axes: Axes, rows: pd.DataFrame, metric: str, across: pd.Series, series: str, look: Looks) -> None:
    """`across` is a column of the whole table, so that every panel has the same places."""
    names = list(across.unique())
    for name, own in rows.groupby(series, sort=False):
        shift = dodge(list(look).index(str(name)), len(look), 0.6)
        places = [names.index(value) + shift for value in own[across.name]]
        draw_estimates(axes, places, own[metric], label=name, **look[str(name)])
    if np.isnan([each.estimate for each in rows[metric]]).all():
        axes.text(0.5, 0.5, "undefined", color=GREY, ha="center", transform=axes.transAxes)
    axes.set_ylim(-0.03, 1.03)
    _label(axes, names)


def _label(axes: Axes, names: Sequence[str]) -> None:
    axes.set_xticks(range(len(names)), [name.replace(" / ", " /\n") for name in names], fontsize=8)
    if len(names) * max(len(name.split(" / ")[0]) for name in names) > 55:
        axes.tick_params("x", labelrotation=45)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(axis="y")
