"""A claim on trial: its comparisons meet the chance gate, and are pooled under each reasonable choice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from modaudit.analysis import fits
from modaudit.analysis.chance import gate
from modaudit.analysis.claims.rule import Check, Outcome
from modaudit.analysis.performance import labelled, scored
from modaudit.analysis.setups import SETUP
from modaudit.analysis.wording import METRIC_NAMES
from modaudit.stats import Estimate
from modaudit.stats.estimate import undefined
from modaudit.stats.measures import Measure, Side, difference
from modaudit.stats.reweighting import Compared, is_defined, reweighted

AT_CHANCE = "Every comparison has a setup that is not clearly above chance"
_POST = ["dataset", "id"]


@dataclass(frozen=True, eq=False)
class Contest:
    """One comparison: some setups' verdicts on the same posts, in one order, and who must beat chance."""

    sides: Sequence[pd.DataFrame]
    judged: Sequence[pd.DataFrame]

    @classmethod
    def of(
        cls, *sides: pd.DataFrame, judged: Sequence[pd.DataFrame] = (), needs_gold: bool = True
    ) -> "Contest":
        """By default all sides are `judged`. With `needs_gold`, it is empty unless each has both labels."""
        kept = [(labelled if needs_gold else scored)(rows).set_index("id", drop=False) for rows in sides]
        ids = kept[0].index[np.all([kept[0].index.isin(rows.index) for rows in kept], axis=0)]
        if needs_gold and any(rows.gold[ids].nunique() < 2 for rows in kept):
            ids = ids[:0]
        return cls([rows.loc[ids].reset_index(drop=True) for rows in kept], judged or sides)

    @cached_property
    def units(self) -> dict[str, tuple[str, ...]]:
        models = (rows.model.iloc[0] for rows in self.sides if rows.method.iloc[0] != "baseline")
        return {"model": tuple(dict.fromkeys(models)), "data set": (self.sides[0].dataset.iloc[0],)}


@dataclass(frozen=True, eq=False)
class Trial:
    """`claim` is an id of the claims table. A measure `by_label` tells violations apart.

    `written` is the same claim on the comparisons that lack scores, where the others have them.
    """

    claim: str
    measure: Measure
    contests: Sequence[Contest]
    remark: str = ""
    doubt: str = ""
    skill: str = ""
    by_label: bool = False
    written: "Trial | None" = None

    @cached_property
    def usable(self) -> list[Contest]:
        """The comparisons on which the measure is defined."""
        met = (each for each in self.contests if len(each.sides[0]))
        return [each for each in met if is_defined(self.measure, self._sides(each, fits.AS_SET))]

    def outcome(self, seed: int) -> Outcome:
        if not self.usable:
            return Outcome(self.claim)
        counted, doubt, remark = self.gated(seed)
        samples = dict.fromkeys(each.sides[0]["sample"].iloc[0] for each in counted)
        models = dict.fromkeys(name for each in counted for name in each.units["model"])
        count = f"{len(counted)} comparison{'s' * (len(counted) > 1)}"
        remarks = (f"From {count} of {', '.join(models)} on {', '.join(samples)}.", remark, self.remark)
        return Outcome(
            self.claim,
            self.estimate(counted, seed),
            " ".join(filter(None, remarks)),
            " ".join(filter(None, (doubt, self.doubt))),
            tuple(self._checks(counted, seed)),
            self.skill,
        )

    def gated(self, seed: int) -> tuple[list[Contest], str, str]:
        """The comparisons that count, a doubt and a remark. If none passes, all count, under that doubt."""
        setups = {_key(rows): rows for each in self.usable for rows in each.judged}
        found = dict(zip(setups, gate(list(setups.values()), seed), strict=True))
        passing = [each for each in self.usable if all(found[_key(rows)][1] for rows in each.judged)]
        if not any(area.n and not np.isnan(area.estimate) for area, _ in found.values()):
            return self.usable, "Without gold labels of both kinds, chance is not ruled out.", ""
        failing: dict[str, dict[str, None]] = {}
        for (sample, system, *_), (_, passes) in found.items():
            if not passes:
                failing.setdefault(system, {})[sample] = None
        named = "; ".join(f"{system} on {', '.join(samples)}" for system, samples in failing.items())
        if not passing:
            return self.usable, f"{AT_CHANCE}: {named}.", ""
        lost = len(self.usable) - len(passing)
        return passing, "", f"Another {lost} left out, as not clearly above chance: {named}." * bool(lost)

    def estimate(self, contests: Sequence[Contest], seed: int, rule: str = fits.AS_SET) -> Estimate:
        """The one estimator, for the claim itself and for every check of it."""
        if not contests:
            return undefined(0)
        comparisons, posts = self.compared(contests, rule)
        clusters = posts.groupby(["dataset", "cluster"]).ngroup()
        return reweighted(self.measure, comparisons, clusters, seed=seed).interval()

    def compared(
        self, contests: Sequence[Contest], rule: str = fits.AS_SET
    ) -> tuple[list[Compared], pd.DataFrame]:
        """The comparisons as arrays, and a row for each of their posts."""
        posts = pd.concat([each.sides[0] for each in contests]).drop_duplicates(_POST, ignore_index=True)
        index = pd.MultiIndex.from_frame(posts[_POST])
        positions = (index.get_indexer(pd.MultiIndex.from_frame(each.sides[0][_POST])) for each in contests)
        return [
            Compared(at, self._sides(each, rule), each.units["model"])
            for at, each in zip(positions, contests, strict=True)
        ], posts

    def _sides(self, contest: Contest, rule: str) -> list[Side]:
        if self.by_label:
            return fits.labelled_sides(contest.sides, rule)
        sides = [fits.side(rows, rule=rule) for rows in contest.sides]
        return [replace(each, thresholds=None) for each in sides] if self._ignores_thresholds else sides

    @property
    def _ignores_thresholds(self) -> bool:
        return self.skill == METRIC_NAMES["roc_auc"]

    def _checks(self, counted: Sequence[Contest], seed: int) -> Iterator[Check]:
        for rule in () if self._ignores_thresholds else fits.OTHER_THRESHOLDS:
            if any(fits.moves(rows, rule) for each in counted for rows in each.sides):
                yield Check("threshold", rule, self.estimate(counted, seed, rule))
        yield from without_each(self.usable, counted, lambda kept: self.estimate(kept, seed))
        if self.written and (other := self.written.outcome(seed)).estimate and not other.doubt:
            yield Check("verdicts", f"the verdicts without scores, on {other.skill}", other.estimate)


def without_each(
    everything: Sequence[Contest],
    counted: Sequence[Contest],
    estimate: Callable[[Sequence[Contest]], Estimate],
) -> Iterator[Check]:
    """A unit that every comparison needs cannot be left out. One that every counted comparison needs can."""
    for kind in ("model", "data set"):
        for name in dict.fromkeys(name for each in counted for name in each.units[kind]):
            if any(name not in each.units[kind] for each in everything):
                kept = [each for each in counted if name not in each.units[kind]]
                yield Check(kind, f"without {name}", estimate(kept))


def on_skill(claim: str, metric: str, contests: Iterable[Contest], remark: str = "") -> Trial:
    """The first side's AUROC less the second's or, if no comparison has scores on both, its `metric`."""
    met = [each for each in contests if len(each.sides[0])]
    ranked = [each for each in met if all(map(fits.has_scores, each.sides))]
    unranked = [each for each in met if each not in ranked]
    written = Trial(claim, difference(metric), unranked, remark, skill=METRIC_NAMES.get(metric, metric))
    if not ranked:
        return written
    return Trial(claim, difference("roc_auc"), ranked, remark, skill=METRIC_NAMES["roc_auc"], written=written)


def _key(rows: pd.DataFrame) -> tuple[str, ...]:
    """A setup is judged once against each source of labels."""
    return tuple(rows.iloc[0].reindex([*SETUP, "reference"], fill_value=""))
