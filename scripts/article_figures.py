"""The figures that only the article and the README have, drawn from the committed tables."""

from textwrap import fill

import pandas as pd
import seaborn.objects as so
from article_tables import EARLIER, PLANNED, RELEASED, display_name, table, verdicts
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from modaudit.analysis.claims.definitions import claims
from modaudit.report.claims import panel_columns
from modaudit.report.figures import GREY, drawn

_COLOURS = {PLANNED: "#0072B2", EARLIER: "#E69F00", RELEASED: GREY}
_LARGEST_RATIO = 2.4
_AXES = {
    "M2": "F1: model minus system",
    "M3": "F1: open minus closed",
    "M4": "Flags: detailed ÷ brief",
    "M5": "F1: detailed minus brief",
    "M6": "Agreement: detailed minus brief",
    "M7": "F1: examples minus policy",
    "M10": "F1: tuned minus base",
    "D1": "Difference in accuracy",
    "D2": "Recall minus that on Appearance",
    "D3": "DPA minus what errors predict",
    "D4": "DPA minus SPA",
}
_PAIRS = {"appearance": "Appearance", "intention": "Intention", "demonstration": "Demonstration", "/": "and"}
_PROMPTS = {
    "labels": "list of categories",
    "labels+rationale": "with rationale",
    "labels+details": "with details",
    "full": "full policy",
    "random": "random examples",
    "prototypical": "typical examples",
}
_POLICIES = {
    "as given": "The policy as given",
    "paraphrase": "Paraphrased",
    "reordered": "Rules reordered",
    "no policy": "No policy",
    "unrelated": "A policy on spam",
    "inverted": "Inverted: hate is allowed",
}


def what_replicated() -> Figure:
    """Draw a panel for each claim that was tested, with a row for each test."""
    tests = _with_bounds(verdicts(), "ours")
    rows = pd.concat(
        tests[tests.id == key].assign(claim=fill(f"{key}. {claim.statement}", 33), **panel_columns(claim))
        for key, claim in claims().items()
    )
    # The space keeps two kinds of run on one data set from sharing a row.
    rows["row"] = rows.name.where(rows.models != EARLIER, " " + rows.name)
    rows = rows.assign(kind=rows.models.map(list(_COLOURS).index)).sort_values(["kind", "name"])
    rows["hollow"] = rows.estimate.where(rows.verdict == "inconclusive")
    order = [each for key in claims() for each in rows.claim[rows.id == key].unique()]
    plot = (
        so.Plot(rows, x="estimate", y="row")
        .facet("claim", order=order, wrap=3)
        .share(x=False, y=False)
        .add(so.Dash(color="black", linewidth=1, linestyle="--", width=1), x="paper", orient="y")
        .add(so.Range(), xmin="low", xmax="high", color="models", orient="y", legend=False)
        .add(so.Dot(pointsize=5), color="models", orient="y")
        .add(so.Dot(pointsize=3, color="white"), x="hollow", orient="y")
        .scale(color=_COLOURS)
        .label(x="", y="", color="")
    )
    figure = drawn(plot, rows)
    for axes in figure.axes:
        key = axes.get_title().partition(".")[0]
        axes.set_xlabel(_AXES[key], color=GREY, size=8, visible=True)
        if axes.get_xscale() == "symlog":
            _zoom_in(axes, rows[rows.id == key])
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    figure.set_figheight(figure.get_figheight() + 1.2)
    # Titles are wider than their panels.
    figure.set_layout_engine("constrained", rect=(0, 0, 0.965, 1), h_pad=0.1)
    return _with_legend_below(figure, width=9.6)


def pair_accuracy() -> Figure:
    """Draw SmolLM3-3B's accuracy on pairs of criteria, beside what independent errors would give."""
    pairs = table("pair_accuracy", reference="derived from deco")
    names = pairs.pair.replace(_PAIRS, regex=True)
    pairs = pairs.assign(row=pairs["sample"].map(display_name) + ": " + names)
    rows = pd.concat(
        [
            _with_bounds(pairs, "spa").assign(measure="Correct answers agree (SPA)"),
            _with_bounds(pairs, "dpa").assign(measure="Correct answers differ (DPA)"),
            pairs.assign(estimate=pairs.independent_dpa, measure="DPA if errors were independent"),
        ],
        ignore_index=True,
    )
    plot = (
        so.Plot(rows, x="estimate", y="row", color="measure")
        .add(so.Range(), xmin="low", xmax="high", orient="y", legend=False)
        .add(so.Dot(pointsize=5), orient="y")
        .limit(x=(-0.02, 1))
        .label(x="Share of posts judged correctly under both criteria", y="", color="")
    )
    return _with_legend_below(drawn(plot, rows), width=7.5)


def prompts() -> Figure:
    """Draw SmolLM3-3B's flag rate and AUROC under each of ModerationBench's prompts."""
    setups = pd.concat([table("instruction_levels"), table("example_effectiveness")])
    setups = setups[(setups.system == "smollm3-3b") & setups["sample"].str.endswith("-short")]
    setups = setups.drop_duplicates(["sample", "condition"]).sort_values("sample", kind="stable")
    setups = setups.assign(row=setups["sample"].map(display_name) + ": " + setups.condition.map(_PROMPTS))
    measures = {"flag_rate": "Share of posts that are flagged", "roc_auc": "AUROC"}
    rows = pd.concat(_with_bounds(setups, each).assign(measure=name) for each, name in measures.items())
    plot = (
        so.Plot(rows.reset_index(drop=True), x="estimate", y="row")
        .facet("measure")
        .share(x=False)
        .add(so.Range(), xmin="low", xmax="high", orient="y")
        .add(so.Dot(pointsize=5), orient="y")
        .label(x="", y="")
    )
    figure = drawn(plot, rows)
    figure.set_figwidth(7.5)
    return figure


def controls() -> Figure:
    """Draw each model's AUROC for hate under each changed policy."""
    areas = table("control_areas")
    rows = pd.concat(areas[areas.policy == policy].assign(row=name) for policy, name in _POLICIES.items())
    rows = _with_bounds(rows, "auroc").assign(model=rows.system.map(display_name))
    plot = (
        so.Plot(rows, x="estimate", y="row")
        .facet("model")
        .add(so.Range(), xmin="low", xmax="high", orient="y")
        .add(so.Dot(pointsize=5), orient="y")
        .limit(x=(0.2, 1))
        .label(x="AUROC for hate", y="")
    )
    figure = drawn(plot, rows)
    for axes in figure.axes:
        axes.axvline(0.5, color="black", linewidth=1)
        axes.set_xticks([0.25, 0.5, 0.75, 1])
    figure.set_figwidth(7.5)
    return figure


def _zoom_in(axes: Axes, rows: pd.DataFrame) -> None:
    """One huge ratio would hide how the others stand to 1, so it is written out instead."""
    axes.set(xscale="linear", xlim=(0.5, _LARGEST_RATIO))
    for place, row in enumerate(rows.itertuples()):
        if row.low > _LARGEST_RATIO:
            colour = _COLOURS[row.models]
            axes.text(_LARGEST_RATIO, place, f"{row.estimate:.0f} →", color=colour, ha="right", va="center")


def _with_bounds(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    ends = {end: [getattr(each, end) for each in rows[column]] for end in ("estimate", "low", "high")}
    return rows.assign(**ends)


def _with_legend_below(figure: Figure, width: float) -> Figure:
    """A page has no room for a legend at the side."""
    legend = figure.legends.pop()
    names = [text.get_text() for text in legend.texts]
    figure.legend(legend.legend_handles, names, loc="outside lower center", ncols=len(names))
    figure.set_size_inches(width, figure.get_figheight() + 0.2)
    return figure


FIGURES = (what_replicated, pair_accuracy, prompts, controls)
