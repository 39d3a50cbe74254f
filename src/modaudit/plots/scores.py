"""Whether scores can be read as probabilities."""

import pandas as pd
from matplotlib.figure import Figure

from modaudit.plots.style import GREY, add_legend, draw_estimates, looks, panels


def calibration_curves(table: pd.DataFrame) -> Figure:
    """`table` comes from `reliability`. A panel for each sample, and a curve for each system."""
    table = table.assign(name=table.system + ": " + table.condition)
    styles = looks(table.name)
    figure, grid = panels(list(table["sample"].unique()), 3.8, sharey=True)
    for axes, (_, rows) in zip(grid, table.groupby("sample", sort=False), strict=True):
        axes.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1, label="calibrated")
        for name, own in rows.groupby("name", sort=False):
            draw_estimates(axes, list(own.mean_score), own.unsafe, label=name, linestyle="-", **styles[name])
        axes.set(xlabel="mean score in the band", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    grid[0].set_ylabel("share of posts that are unsafe")
    add_legend(figure)
    return figure
