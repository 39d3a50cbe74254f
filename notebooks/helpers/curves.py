"""The precision-recall curve, which notebook 02 draws for itself and for the report's first screen."""

import numpy as np
import pandas as pd

from modaudit.analysis.performance import cells, has_scores, labelled, sampling_weights

_CURVE_POINTS, _FEWEST_POSTS = 300, 20


def precision_recall(decisions: pd.DataFrame) -> pd.DataFrame:
    """Points of the precision-recall curve of each setup whose decisions follow from its scores.

    They run from the highest threshold down, and only that of the decisions has a `precision_in_use`.
    """
    curves = []
    for key, rows in cells(labelled(decisions.dropna(subset="score"))):
        if len(rows) < _FEWEST_POSTS or rows.gold.nunique() < 2 or not has_scores(rows):
            continue
        weights = sampling_weights(rows)
        counts = pd.DataFrame({"caught": weights * rows.gold, "flagged": weights, "posts": 1})
        caught, flagged, posts = counts.groupby(rows.score).sum()[::-1].cumsum().to_numpy().T
        curve = pd.DataFrame({"recall": caught / caught[-1], "precision": caught / flagged})
        curve = curve.assign(**key, precision_in_use=curve.precision.where(posts == rows.flagged.sum()))
        # Few posts shape the start of a curve, so the points that are kept lie closest there.
        is_kept = curve.index.isin(np.geomspace(1, len(curve), _CURVE_POINTS).round() - 1)
        curves.append(curve[is_kept | curve.precision_in_use.notna()])
    return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
