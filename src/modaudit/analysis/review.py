"""A review budget: a threshold for a target, and what people gain by reading the least certain posts."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from modaudit.analysis.performance import (
    cells,
    labelled,
    measure,
    one_answer_warning,
    sampling,
    sampling_weights,
    scored,
)
from modaudit.analysis.setups import SETUP
from modaudit.analysis.verdict import verdict
from modaudit.files.decisions import CATEGORY_COLUMNS, from_cell, has_own_thresholds, margin
from modaudit.stats import log_odds, proportion_interval, review_order, score_interval, target_threshold

BUDGETS = (0, 5, 10, 20, 30, 40, 50, 75)
"""Percent of posts."""
_OUTCOMES = {"supported": "met", "contradicted": "missed"}


def thresholds(
    decisions: pd.DataFrame, development: pd.DataFrame, targets: Mapping[str, float], seed: int
) -> pd.DataFrame:
    """For each setup and target: a threshold that `development` guarantees, and what it does on `decisions`.

    `development` has a row for each setup and scored development post, with `gold`, `score`, the
    `prevalence` of unsafe posts in the split that they were drawn from and, optionally, `cluster`.
    """
    fitted = {tuple(key.values()): rows for key, rows in cells(development, SETUP)}
    table = []
    for key, rows in cells(decisions, SETUP):
        if (own := fitted.get(tuple(key.values()))) is None:
            continue
        for metric, target in targets.items():
            cut, reached = target_threshold(
                metric,
                target,
                own.gold,
                own.score,
                prevalence=own.prevalence.iloc[0],
                clusters=own.get("cluster"),
            )
            tested = rows[:0] if math.isnan(cut) else rows.assign(flagged=rows.score > cut)
            found = {name: measure(name, tested, seed) for name in ("precision", "recall", "flag_rate")}
            outcome = _OUTCOMES.get(verdict(found[metric], target), "uncertain")
            row = key | {"metric": metric, "target": target}
            row |= {"outcome": "none shown" if math.isnan(cut) else outcome, "development_posts": len(own)}
            row |= {"threshold": cut, "on_development": reached, "labelled": len(labelled(tested))}
            table.append(row | found | {"warning": one_answer_warning(tested) if len(tested) else ""})
    return pd.DataFrame(table)


def certainty(decisions: pd.DataFrame) -> pd.Series:
    """How far each score lies from its threshold, in log-odds; without one, the stated confidence."""
    setups = [decisions[name] for name in SETUP if name in decisions] or np.zeros(len(decisions))
    # A file's scores may be on any scale, and may come with verdicts in place of a threshold.
    is_raw = (decisions.score.clip(0, 1) - decisions.score).abs().groupby(setups).transform("max") > 0
    passed, flagged = (
        decisions.score.where((decisions.flagged == side).fillna(False)).groupby(setups).transform(end)
        for side, end in ((False, "max"), (True, "min"))
    )
    thresholds = decisions.threshold.fillna(((passed + flagged) / 2).where(passed <= flagged))
    scores, cuts = (np.where(is_raw, each, log_odds(each)) for each in (decisions.score, thresholds))
    distance = np.abs(scores - cuts)
    if has_own_thresholds(decisions):
        is_own = decisions.category_thresholds.notna().to_numpy()
        distance[is_own] = [
            margin(*map(from_cell, row)) for row in decisions[CATEGORY_COLUMNS].to_numpy()[is_own]
        ]
    distance = distance.round(9)  # Keeps ties.
    return pd.Series(distance, decisions.index).fillna(decisions.confidence.astype(float))


def curves(decisions: pd.DataFrame, seed: int, budgets: Sequence[int] = BUDGETS) -> pd.DataFrame:
    """The error rate that is left when people, taken to be right, read the least certain posts.

    `errors_first` is the chance that a wrong decision is less certain than a right one: 0.5 at random.
    """
    table = []
    for key, everything in cells(decisions, SETUP):
        rows = labelled(everything)
        if (sure := certainty(rows)).isna().all():
            continue
        sure, wrong = sure.fillna(0), (rows.flagged != rows.gold).to_numpy()
        place, weights = review_order(sure, seed=seed), sampling_weights(rows).to_numpy()
        ranking = score_interval("roc_auc", wrong, -sure, **sampling(rows, seed))
        key |= {"labelled": len(rows), "unscored": len(everything) - len(scored(everything))}
        queue = np.cumsum(weights[place.argsort()])
        for budget in budgets:
            reviewed = int((100 * queue <= budget * queue[-1]).sum())
            left = proportion_interval(wrong & (place >= reviewed), **sampling(rows, seed))
            row = key | {"budget": budget / 100, "reviewed": reviewed, "error_rate": left}
            errors, unread = (np.average(each, weights=weights) for each in (wrong, place >= reviewed))
            table.append(row | {"at_random": errors * unread, "errors_first": ranking})
    return pd.DataFrame(table)
