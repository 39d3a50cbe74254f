"""How far each conclusion moves when one unit is left out."""

import math
import textwrap

import pandas as pd
from matplotlib.figure import Figure

from modaudit.report.plots.grids import facets
from modaudit.report.plots.tidy import shade


def ranges(table: pd.DataFrame) -> Figure:
    """`table` comes from `leave_each_out`. A panel for each conclusion, and a line for each kind of unit."""
    figure, panels = facets(table, ["id"], 5.6, 1.3 + 0.2 * table.id.value_counts().max(), columns=2)
    for axes, rows in panels:
        first = rows.iloc[0]
        for place, row in enumerate(rows.itertuples()):
            axes.plot([row.lowest.estimate, row.highest.estimate], [place] * 2, "k-o", markersize=3, lw=1.4)
            if math.isnan(row.lowest.estimate):
                axes.text(0.07, place, "no result", transform=axes.get_yaxis_transform(), va="center", size=7)
        for end in (first.estimate.low, first.estimate.high):
            axes.axvline(end, color="#888888", ls="--", lw=1)
        axes.set_title(textwrap.fill(f"{first.conclusion}: {first.verdict}", 48), size=8.5)
        axes.set_xlabel(textwrap.fill(first.measure, 52), size=8)
        axes.set_yticks(range(len(rows)), "without one " + rows.left_out, size=8)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        shade(axes, rows)
    return figure
