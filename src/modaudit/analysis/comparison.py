"""Two systems on the same posts: as observed, and with what is missing at its worst for each of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis.estimator import Estimator, Measurement, complete, decided, worst_cases
from modaudit.analysis.performance import is_oversampled
from modaudit.stats.metrics import FALSE_ALARMS

LOWER_IS_BETTER = ("false_positive_rate", "false_negative_rate", FALSE_ALARMS)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The first system's metric minus the second's. `both` is `paired(first, second, "asked")`."""

    estimator: Estimator
    metric: str
    both: pd.DataFrame
    level: float = 0.95

    @cached_property
    def observed(self) -> Measurement:
        """The difference on the labelled posts that both decided."""
        return self.estimator.difference(self.metric, self.both, self.level)

    @cached_property
    def worst(self) -> Measurement:
        """The difference with all that is missing against the first system."""
        return self._against("", "_other")

    @cached_property
    def best(self) -> Measurement:
        """The difference with all that is missing against the second system."""
        return self._against("_other", "")

    @property
    def overall(self) -> Measurement:
        """The observed difference, with an interval and a p that hold in all three cases."""
        if not self.has_gaps or math.isnan(self.observed.estimate):
            return self.observed
        cases = [self.observed, self.worst, self.best]
        estimates, lows, highs, p = np.array(
            [(each.estimate, each.low, each.high, each.p) for each in cases]
        ).T
        return replace(
            self.observed,
            low=float(lows.min()),
            high=float(highs.max()),
            p=float(p.max()) if len(set(np.sign(estimates))) == 1 else 1.0,
            method=f"{self.observed.method}, at worst and at best",
        )

    @property
    def has_gaps(self) -> bool:
        """Whether the difference depends on a decision or a label that is missing."""
        return self.metric != "flag_rate" and bool(self.unresolved or any(self.undecided_by))

    @property
    def undecided_by(self) -> tuple[int, int]:
        """How many of the posts that count lack the first system's decision, and how many the second's."""
        return int((self._counted.status != "ok").sum()), int((self._counted.status_other != "ok").sum())

    @property
    def unresolved(self) -> int:
        """How many of the posts that count have an unresolved label."""
        return int(self._counted.unresolved.sum())

    def posts_needed(self, gap: float) -> float:
        """Return the labelled posts that give 80% power for that gap, or NaN for weights or scores."""
        if self.estimator.posts is not None or is_oversampled(self.both) or self.metric not in stats.METRICS:
            return math.nan
        posts = complete(self.both)
        arrays = posts.gold, posts.flagged, posts.flagged_other
        return stats.posts_needed(self.metric, *arrays, gap=gap, clusters=posts.cluster)

    @cached_property
    def _counted(self) -> pd.DataFrame:
        """A post that neither system decided does not tell them apart."""
        both = self.both[self.both.gold.notna() | self.both.unresolved]
        return both[(both.status == "ok") | (both.status_other == "ok")]

    def _against(self, own: str, rival: str) -> Measurement:
        """`own` and `rival` are the endings of the two systems' columns."""
        if not self.has_gaps:
            return self.observed
        fill = self._worst_scores if self.metric == "roc_auc" else self._worst_flags
        filled = self._counted.assign(**fill(own, rival), status="ok", status_other="ok")
        both = pd.concat([filled, self.both.drop(filled.index)])
        return self.estimator.difference(self.metric, both, self.level)

    def _worst_flags(self, own: str, rival: str) -> dict[str, np.ndarray]:
        posts, sign = self._counted, -1 if self.metric in LOWER_IS_BETTER else 1

        def lead(case: tuple[np.ndarray, np.ndarray, np.ndarray]) -> float:
            first, second = (self.estimator.value(self.metric, posts, case[0], flags) for flags in case[1:])
            # Rounding keeps the order of the rows from breaking a tie.
            return math.inf if math.isnan(first - second) else round(sign * (first - second), 9)

        cases = worst_cases(posts.gold.astype(float).to_numpy(), decided(posts, own), decided(posts, rival))
        gold, first, second = (each.astype(bool) for each in min(cases, key=lead))
        return {"gold": gold, f"flagged{own}": first, f"flagged{rival}": second}

    def _worst_scores(self, own: str, rival: str) -> dict[str, np.ndarray]:
        """A post is unsafe where the rival ranks it higher. Only ranks count, so they replace the scores."""
        ranks = [self._counted[f"score{each}"].rank(pct=True).to_numpy() for each in (own, rival)]
        gold, *flags = next(worst_cases(self._counted.gold.astype(float).to_numpy(), *ranks))
        # A missing score goes below or above all ranks, which run from 0 to 1.
        first, second = np.where(np.isnan(ranks), 3 * np.array(flags) - 1, ranks)
        return {"gold": gold.astype(bool), f"score{own}": first, f"score{rival}": second}
