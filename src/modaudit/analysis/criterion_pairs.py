"""Does a decision change with the criterion when the label does? (DECO 5.3 and D, and the blind twin.)"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.chance import BAR
from modaudit.analysis.criteria import SYSTEM, joined
from modaudit.analysis.fits import side
from modaudit.analysis.performance import SIGNIFICANT, cells, paired, scored, with_holm
from modaudit.analysis.wording import listed, shown_for
from modaudit.methods.criteria import PLACEBO
from modaudit.stats import Estimate, measures, score_interval
from modaudit.stats.criteria import blind_ranks, labels_differ, pair_accuracies, selectivity, weakest_lead
from modaudit.stats.estimate import undefined
from modaudit.stats.measures import Measure, Side
from modaudit.stats.reweighting import of_sides
from modaudit.study import Study
from modaudit.study.criteria.references import TRUSTED, derived_labels

FOLLOWS, WITHOUT_PLACEBO = "follows the criterion", "selective and beats its twin, no placebo asked"
_GAIN = Measure(lambda weights, *sides: measures.dpa(weights, *sides[:2]) - measures.dpa(weights, *sides[2:]))
_FEWEST_DIFFERING = 10
_SHIFTS = range(-2, 4)
_BY_CRITERION = {"gold": bool, "flagged": bool, "score": float}


@dataclass(frozen=True)
class Pair:
    """A system under two criteria, on posts with a verdict and a label for both.

    Labels, flags and scores are by criterion.
    """

    key: dict[str, Any]
    criteria: tuple[str, str]
    ids: np.ndarray
    clusters: np.ndarray
    labels: np.ndarray
    flagged: np.ndarray
    scores: np.ndarray
    has_scores: bool
    sides: Sequence[Side] = ()
    placebo: np.ndarray | None = None


def pairs(judged: pd.DataFrame) -> Iterator[Pair]:
    """`judged` is from `criteria.joined`. A written verdict stands in for its own score."""
    order = judged.condition.unique()
    for key, rows in cells(scored(judged), SYSTEM):
        has_scores = bool(rows.score.notna().any())
        rows = rows.assign(score=rows.score.fillna(rows.flagged.astype(float)))
        asked = dict(list(rows.groupby(rows.condition.to_numpy())))
        for names in combinations([name for name in order if name in asked], 2):
            if len(both := paired(asked[names[0]], asked[names[1]], "asked")):
                labels, flagged, scores = (
                    both[[name, f"{name}_other"]].to_numpy(kind) for name, kind in _BY_CRITERION.items()
                )
                posts = both.id.to_numpy(), both.cluster.to_numpy()
                sides = side(both), side(both, "_other")
                placebo = both.placebo.to_numpy(float) if "placebo" in both else None
                start = key | {"pair": " / ".join(names)}
                yield Pair(start, names, *posts, labels, flagged, scores, has_scores, sides, placebo)


def accuracies(judged: pd.DataFrame, seed: int) -> pd.DataFrame:
    """SPA and DPA. Where labels differ, equal decisions are collapsed; two errors, reversed."""
    table = []
    for pair in pairs(judged):
        spa, dpa = (_accuracy(pair, pair.sides, differ, seed) for differ in (False, True))
        table.append(
            pair.key
            | {"same_label_posts": spa.n, "spa": spa, "different_label_posts": dpa.n, "dpa": dpa}
            | {"collapsed": int(_collapsed(pair).sum()), "reversed": int(_reversed(pair).sum())}
        )
    return pd.DataFrame(table)


def against_twin(judged: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each system beside its criterion-blind twin and, if one was asked, its placebo question."""
    table, found = [], list(pairs(judged))
    for pair in found:
        twin = _twin(pair, seed)
        dpa, twin_dpa = (_accuracy(pair, sides, True, seed) for sides in (pair.sides, twin))
        gain = of_sides(_GAIN, *pair.sides, *twin, clusters=pair.clusters, seed=seed)
        table.append(
            pair.key
            | {"different_label_posts": dpa.n, "reversed": int(_reversed(pair).sum())}
            | {"dpa": dpa, "twin_dpa": twin_dpa, "gain": gain.interval()}
            | {"selectivity": selectivity(pair.labels, pair.scores, clusters=pair.clusters, seed=seed)}
            | {"over_placebo": _over_placebo(pair, seed)}
            | {"above_chance": _ranks_above_chance(pair, seed), "p": gain.p()}
        )
    tested = with_holm(table)
    return tested.assign(verdict=list(map(_verdict, found, tested.itertuples())))


def by_setting(study: Study, decisions: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """SPA and DPA against derived labels, under each of the rubric's settings of the thresholds."""
    rubric = study.load_rubric()
    return _under({name: rubric.setting(name) for name in rubric.thresholds}, study, decisions, scores)


def sweep(study: Study, decisions: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """The same, with every threshold of the main setting moved by the same amount."""
    main = study.load_rubric().setting()
    moved = {f"{by:+d}": {name: value + by for name, value in main.items()} for by in _SHIFTS}
    return _under(moved, study, decisions, scores)


def collapsed_examples(judged: pd.DataFrame) -> pd.DataFrame:
    """For each system and pair, the first collapsed post that is flagged twice, and the first never."""
    table = []
    for pair in pairs(judged):
        for flagged, name in ((True, "both"), (False, "neither")):
            for at in np.flatnonzero(_collapsed(pair) & (pair.flagged[:, 0] == flagged))[:1]:
                table.append(
                    (*pair.key.values(), pair.criteria[pair.labels[at].argmax()], name, pair.ids[at])
                )
    return pd.DataFrame(table, columns=[*SYSTEM, "pair", "unsafe_under", "flagged_under", "id"])


def untestable(decisions: pd.DataFrame, judged: pd.DataFrame) -> Iterator[str]:
    """The pairs that were asked and for which no trusted reference has a post with differing labels."""
    trusted = pairs(judged[judged.kind == TRUSTED])
    testable = {
        (pair.key["sample"], *sorted(pair.criteria)) for pair in trusted if labels_differ(pair.labels).any()
    }
    for sample, rows in scored(decisions[decisions.condition != PLACEBO]).groupby("sample", sort=False):
        asked = combinations(rows.condition.unique(), 2)
        if lacking := [" / ".join(names) for names in asked if (sample, *sorted(names)) not in testable]:
            yield (
                f"Not testable against trusted labels on {sample}: {', '.join(lacking)}. "
                "Any result there rests on an annotator's derived labels."
            )


def twin_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is from `against_twin`."""
    if table.empty:
        return
    is_few = table.different_label_posts < _FEWEST_DIFFERING
    for key, rows in cells(table[~is_few].dropna(subset="p"), SYSTEM):
        verdicts = " ".join(
            f"{row.pair.capitalize()}: {row.verdict}; DPA {row.dpa} against its blind twin's "
            f"{row.twin_dpa.estimate:.2f}, with {row.reversed} of {row.different_label_posts} posts "
            f"decided the wrong way round; selectivity {row.selectivity}"
            + (f"; lead over the placebo {row.over_placebo}." if row.over_placebo.n else ".")
            for row in rows.itertuples()
        )
        yield f"{key['system']} on {key['sample']} ({key['reference']}). {verdicts}"
    if names := [f"{row.pair} on {row.sample}" for row in table[is_few].itertuples()]:
        yield f"Under {_FEWEST_DIFFERING} posts have labels that differ, too few to judge: {listed(names)}."
    if not any(lead.n for lead in table.over_placebo):
        yield (
            "No placebo question was asked. A score can be shown to rank its own criterion's labels better "
            "than the other criterion's score does, but not better than an irrelevant question would."
        )


def gap_finding(table: pd.DataFrame) -> Iterator[str]:
    """`table` is from `accuracies`."""
    defined = [row for row in table.itertuples() if row.spa.n and row.dpa.n]
    clear = [f"{row.system} on {row.sample} ({row.pair})" for row in defined if row.dpa.high < row.spa.low]
    if defined:
        yield (
            f"{shown_for('DPA is below SPA', clear)} (by intervals that do not overlap). No DPA "
            f"rests on more than {max(row.dpa.n for row in defined)} posts whose labels differ."
        )


def _accuracy(pair: Pair, sides: Sequence[Side], differ: bool, seed: int) -> Estimate:
    """DPA or else SPA, of these decisions on the pair's posts."""
    among = labels_differ(pair.labels) == differ
    if all(each.thresholds is None for each in sides):
        flagged = np.column_stack([each.flagged for each in sides])
        return pair_accuracies(pair.labels, flagged, clusters=pair.clusters, seed=seed)[differ]
    measure = Measure(measures.dpa if differ else measures.spa)
    kept = (
        Side(each.gold[among], each.flagged[among], each.scores[among], each.thresholds) for each in sides
    )
    return of_sides(measure, *kept, clusters=pair.clusters[among], seed=seed, draws=1_000).interval()


def _twin(pair: Pair, seed: int) -> list[Side]:
    """Under each refitted threshold too, it flags as many posts as the system does."""
    rank = blind_ranks(pair.scores, seed=seed)
    return [
        replace(
            own,
            flagged=rank < own.flagged.sum(),
            scores=-rank - 0.5,
            thresholds=None
            if own.thresholds is None
            else np.sort(own.scores).searchsorted(own.thresholds, "right") - len(rank),
        )
        for own in pair.sides
    ]


def _over_placebo(pair: Pair, seed: int) -> Estimate:
    if pair.placebo is None or not (asked := ~np.isnan(pair.placebo)).any():
        return undefined(0)
    rivals = np.column_stack([pair.placebo[asked]] * 2)
    return weakest_lead(
        pair.labels[asked], pair.scores[asked], rivals, clusters=pair.clusters[asked], seed=seed
    )


def _ranks_above_chance(pair: Pair, seed: int) -> bool:
    """A score can beat the other criterion's merely because that one is worse than chance."""
    return all(
        score_interval("roc_auc", labels, scores, clusters=pair.clusters, seed=seed).low > BAR
        for labels, scores in zip(pair.labels.T, pair.scores.T, strict=True)
    )


def _verdict(pair: Pair, row: Any) -> str:
    """Noise alone can beat a twin, so a gain counts only where the scores are selective too."""
    if math.isnan(row.p):
        return "undefined"
    first, second = pair.flagged.T
    if not pair.has_scores and ((first >= second).all() or (first <= second).all()):
        return "not testable without scores"  # One score with two thresholds could give the same decisions.
    if not (
        row.selectivity.low > 0 and row.above_chance and (not row.over_placebo.n or row.over_placebo.low > 0)
    ):
        return "not shown to follow the criterion"
    if not (row.gain.estimate > 0 and row.p_holm < SIGNIFICANT):
        return "selective, gain not shown"
    return FOLLOWS if row.over_placebo.n else WITHOUT_PLACEBO


def _reversed(pair: Pair) -> np.ndarray:
    return labels_differ(pair.labels) & (pair.labels != pair.flagged).all(axis=1)


def _collapsed(pair: Pair) -> np.ndarray:
    return labels_differ(pair.labels) & ~labels_differ(pair.flagged)


def _under(
    settings: Mapping[str, Mapping[str, float]], study: Study, decisions: pd.DataFrame, scores: pd.DataFrame
) -> pd.DataFrame:
    tables = (
        accuracies(joined(decisions, derived_labels(study, scores, values)), study.seed).assign(
            thresholds=name
        )
        for name, values in settings.items()
    )
    table = pd.concat(tables, ignore_index=True)
    return table[["thresholds", *table.columns.drop("thresholds")]]
