"""Is a candidate shown to be no worse than a reference? A non-inferiority test, for a pipeline to obey."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis.comparison import LOWER_IS_BETTER, Comparison
from modaudit.analysis.estimator import Estimator, complete, decided, label_remark, with_unresolved
from modaudit.analysis.performance import is_oversampled, paired
from modaudit.analysis.wording import rounded_up
from modaudit.errors import InputError
from modaudit.inputs.predictions.weights import is_weighted

METRICS = (*(name for name in stats.METRICS if name != "flag_rate"), "roc_auc")
_FOR_80_PERCENT_POWER = (1.96 + 0.84) / 1.96  # times the reach of a 95% interval


def check(
    table: pd.DataFrame, reference: str, candidate: str, metric: str, margin: float, seed: int
) -> dict[str, Any]:
    """Test whether the system `candidate` loses less than `margin` of a metric to the system `reference`.

    It passes only if it still does with what is missing at its worst, or if no decision changed.
    The result is the object that `modaudit check --json` prints.
    """
    table = with_unresolved(table, "group")
    old, new = (_for_metric(table[table.system == name], metric) for name in (reference, candidate))
    gap = Comparison(Estimator.of(table, seed), metric, paired(new, old, "asked"))
    old_value, new_value = (_on_shared_posts(gap, rows) for rows in (old, new))
    limit = margin if metric in LOWER_IS_BETTER else -margin
    outcome = "no worse" if _is_unchanged(gap) else _outcome(gap, limit)
    needed, remedy = _what_would_settle(gap, limit) if outcome == "not shown" else (0, "")
    finding = "not shown to be no worse" if outcome == "not shown" else outcome
    opening = "PASS" if outcome == "no worse" else "FAIL"
    sentences = [f"{opening}: {candidate} is {finding} than {reference} by the margin of {margin:g}."]
    sentences += [*_evidence(gap, limit, {candidate: new_value, reference: old_value}), remedy]
    return (
        {"passed": outcome == "no worse", "outcome": outcome, "reference": reference, "candidate": candidate}
        | {"metric": metric, "margin": margin, "reference_value": old_value, "candidate_value": new_value}
        | gap.observed.fields()
        | {"unjudged": gap.undecided_by[0], "unresolved": gap.unresolved}
        | {"worst_case_low": gap.worst.low, "worst_case_high": gap.worst.high}
        | {"labels_needed": needed, "reason": " ".join(filter(None, sentences))}
    )


def _for_metric(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """For the AUROC, a post is decided if it has a score."""
    if metric != "roc_auc":
        return rows
    if is_weighted(rows):
        raise InputError("--metric roc_auc cannot honour weights. Choose a metric of the flags, such as f1.")
    if rows.score.isna().all():
        raise InputError(f"{rows.system.iloc[0]!r} has no scores for roc_auc. Name them with --score.")
    return rows.assign(status=np.where(rows.score.notna(), "ok", "unparsed"), flagged=False)


def _on_shared_posts(gap: Comparison, rows: pd.DataFrame) -> float:
    shared = rows.assign(status=rows.status.where(rows.id.isin(complete(gap.both).id), "error"))
    return gap.estimator.estimate(gap.metric, shared).estimate


def _is_unchanged(gap: Comparison) -> bool:
    first, second = (
        gap.both[f"score{each}"].to_numpy(float) if gap.metric == "roc_auc" else decided(gap.both, each)
        for each in ("", "_other")
    )
    return bool((gap.both.status == "ok").any() and np.array_equal(first, second, equal_nan=True))


def _outcome(gap: Comparison, limit: float) -> str:
    def side(each: stats.Estimate) -> int:
        """1 if the whole interval is better than the limit, -1 if it is worse, and else 0."""
        above = int(each.low > limit) - int(each.high < limit)
        return -above if gap.metric in LOWER_IS_BETTER else above

    if side(gap.observed) == side(gap.worst) == 1:
        return "no worse"
    return "worse" if side(gap.observed) == side(gap.best) == -1 else "not shown"


def _evidence(gap: Comparison, limit: float, values: dict[str, float]) -> Iterator[str]:
    """`values` holds the candidate's metric and then the reference's, by their names."""
    if _is_unchanged(gap):
        yield f"No decision changed on {len(gap.both):,} posts."
        return
    weighting = " (weighted)" if is_weighted(gap.both) or is_oversampled(gap.both) else ""
    posts = f"{gap.observed.n:,} labelled posts{weighting}"
    if math.isnan(gap.observed.estimate):
        yield f"The difference in {gap.metric} is undefined on the {posts} that both decided."
    else:
        (new, old), side = values.values(), "below" if gap.metric in LOWER_IS_BETTER else "above"
        yield (
            f"Its {gap.metric} is {new:.3f} against {old:.3f} on {posts}, a difference of "
            f"{gap.observed:+z.3f}; the 95% interval must lie {side} {limit:zg}."
        )
    if gap.has_gaps:
        lacking = zip(values, gap.undecided_by, strict=True)
        yield from (
            f"There is no decision from {name} on {count:,} more." for name, count in lacking if count
        )
        yield label_remark(gap.both)
        yield (
            f"With what is missing at its worst, the difference is {gap.worst:+z.3f}, and at its best "
            f"{gap.best:+z.3f}. A pass must hold at the worst."
        )


def _what_would_settle(gap: Comparison, limit: float) -> tuple[int | None, str]:
    """How many more labels would settle an open check, if that can be said, and the sentence that says so."""
    cases = [gap.observed, gap.worst, gap.best]
    if len({np.sign(each.estimate - limit) for each in cases if not math.isnan(each.estimate)}) > 1:
        # What is missing could turn the outcome round, however many other posts were labelled.
        if not gap.unresolved:
            return None, "No number of labels would settle it, only those decisions."
        both = gap.both[gap.both.unresolved]
        differing = int((decided(both) != decided(both, "_other")).sum())
        first = f", first the {differing:,} on which the systems differ" if 0 < differing < len(both) else ""
        instead = " A random sample from `modaudit sample` may take fewer." if both.selected.any() else ""
        return gap.unresolved, f"Those {len(both):,} labels would settle it{first}.{instead}"
    more = _further_labels(gap, min(cases, key=lambda each: abs(each.estimate - limit)), limit)
    if math.isnan(more):
        return None, (
            "These posts cannot say how many labels would settle it: label more of both kinds, in more "
            "clusters if there are any, or accept a wider margin."
        )
    return int(more), f"About {rounded_up(more)} more labels, drawn like these, would settle it."


def _further_labels(gap: Comparison, nearest: stats.Estimate, limit: float) -> float:
    """Those that give 80% power if the difference that is `nearest` to the limit is the true one, or NaN."""
    room = abs(nearest.estimate - limit)
    if not 1e-9 < room < 1:
        return math.nan
    if nearest.n < (needed := gap.posts_needed(room)) < math.inf:
        return needed - nearest.n
    reach = nearest.estimate - nearest.low if nearest.estimate > limit else nearest.high - nearest.estimate
    return float(np.maximum(1, np.ceil(nearest.n * ((_FOR_80_PERCENT_POWER * reach / room) ** 2 - 1))))
