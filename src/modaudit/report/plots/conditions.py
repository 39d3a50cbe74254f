"""A metric across the conditions of a method, with one panel a sample."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from modaudit.report.plots.grids import facets
from modaudit.report.plots.style import GREY, Looks, add_legend, dodge, draw_estimates, wrapped
from modaudit.stats import Estimate

References = Mapping[str, Mapping[str, Estimate]]
"""For each reference's name, its value on each sample."""

_REFERENCE_LINES = ("--", ":", "-.")


def metric_by_condition(
    table: pd.DataFrame, metric: str, title: str, references: References, looks: Looks
) -> Figure:
    """ModerationBench's Figures 1, 5 and 7: a line for each system."""
    conditions = list(table.condition.unique())
    figure, panels = facets(table, ["sample"], sharey=True)
    for axes, rows in panels:
        systems = rows.groupby("system", sort=False)
        for at, (system, own) in enumerate(systems):
            # The summary is no step on the way, so no line leads to it.
            for _, run in own.groupby(own.condition == "summary"):
                places = [conditions.index(name) + dodge(at, len(systems)) for name in run.condition]
                draw_estimates(axes, places, run[metric], label=system, linestyle="-", **looks[str(system)])
        axes.set_xticks(range(len(conditions)), [name.replace("+", "\n+ ") for name in conditions])
        axes.set_xlim(-0.5, len(conditions) - 0.5)
        if metric == "roc_auc":
            axes.axhline(0.5, color=GREY, ls="--", lw=1.1, label="chance")
        _finish(axes, rows["sample"].iloc[0], rows.get("labelled", rows.scored), references)
    figure.axes[0].set(ylabel=title, ylim=(-0.03, 1.03))
    add_legend(figure)
    return figure


def flag_rates(table: pd.DataFrame, references: References, looks: Looks) -> Figure:
    """ModerationBench's Figures 2, 8 and 22: for each system, a bar for each condition."""
    conditions = list(table.condition.unique())
    width = max(4.2, 0.9 * table.groupby("sample").system.nunique().max())
    figure, panels = facets(table, ["sample"], width, columns=max(1, int(13 / width)), sharey=True)
    for axes, rows in panels:
        systems = list(rows.system.unique())
        for condition, own in rows.groupby("condition", sort=False):
            at = conditions.index(condition)
            places = [systems.index(name) + dodge(at, len(conditions), 0.8) for name in own.system]
            heights = [rate.estimate for rate in own.flag_rate]
            colours = [_tint(looks[name]["color"], at, len(conditions)) for name in own.system]
            axes.bar(places, heights, 0.75 / len(conditions), color=colours)
            draw_estimates(axes, places, own.flag_rate, color="black", marker="_")
        axes.set_xticks(range(len(systems)), map(wrapped, systems), fontsize=8)
        axes.set_xlim(-0.5, len(systems) - 0.5)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        _finish(axes, rows["sample"].iloc[0], rows.scored, references)
    for at, condition in enumerate(conditions):
        figure.axes[0].fill([], [], color=_tint("black", at, len(conditions)), lw=0, label=condition)
    figure.axes[0].set(ylabel="posts flagged", ylim=(0, None))
    add_legend(figure)
    return figure


def _tint(colour: str, at: int, among: int) -> tuple[float, float, float, float]:
    """The colour tells the model, and its strength the condition."""
    return to_rgba(colour, 0.85 * (at + 1) / among)


def _finish(axes: Axes, sample: str, counts: pd.Series, references: References) -> None:
    for at, (name, values) in enumerate(references.items()):
        if sample in values:
            axes.axhline(values[sample].estimate, color=GREY, ls=_REFERENCE_LINES[at % 3], lw=1.1, label=name)
    fewest, most = counts.min(), counts.max()
    axes.set_title(f"{sample}: {most if fewest == most else f'{fewest} to {most}'} posts {counts.name}")
    axes.grid(axis="y")
