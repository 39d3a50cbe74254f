"""Does a decision change with the criterion when the label does? (DECO 5.3 and D, and the blind twin.)"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.criteria import SYSTEM, joined
from modaudit.analysis.performance import cells, scored, with_holm
from modaudit.criteria.references import TRUSTED, derived_labels
from modaudit.stats import Estimate, difference_interval, paired_permutation_test
from modaudit.stats.criteria import blind_twin, both_right, labels_differ, pair_accuracies, selectivity
from modaudit.study import Study

_SIGNIFICANT = 0.05
_SHIFTS = range(-2, 6)


@dataclass(frozen=True)
class Pair:
    """A system under two criteria, where both have a verdict and a label. Arrays are posts by criteria."""

    key: dict[str, Any]
    criteria: tuple[str, str]
    posts: pd.DataFrame
    labels: np.ndarray
    flagged: np.ndarray
    scores: np.ndarray

    @property
    def clusters(self) -> np.ndarray:
        return np.asarray(self.posts.cluster)


def pairs(judged: pd.DataFrame) -> Iterator[Pair]:
    """`judged` is from `criteria.joined`. A written verdict stands in for its own score."""
    verdicts = scored(judged)
    verdicts = verdicts.assign(score=verdicts.score.fillna(verdicts.flagged.astype(float)))
    for key, rows in cells(verdicts, SYSTEM):
        under = {str(name): own.set_index("id") for name, own in rows.groupby("condition", sort=False)}
        for names in combinations(under, 2):
            shared = under[names[0]].index.intersection(under[names[1]].index)
            first, second = (under[name].loc[shared] for name in names)
            if len(shared):
                arrays = (
                    np.column_stack([first[name], second[name]]) for name in ("gold", "flagged", "score")
                )
                yield Pair(key | {"pair": " / ".join(names)}, names, first.reset_index(), *arrays)


def accuracies(judged: pd.DataFrame, seed: int) -> pd.DataFrame:
    """SPA and DPA with their counts. A pair is collapsed if its labels differ and its decisions do not."""
    table = []
    for pair in pairs(judged):
        spa, dpa = pair_accuracies(pair.labels, pair.flagged, clusters=pair.clusters, seed=seed)
        table.append(
            pair.key
            | {"same_label_posts": spa.n, "spa": spa, "different_label_posts": dpa.n, "dpa": dpa}
            | {"collapsed": int(_collapsed(pair).sum())}
        )
    return pd.DataFrame(table)


def against_twin(judged: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each system beside its criterion-blind twin. The test swaps the two on whole clusters."""
    table = []
    for pair in pairs(judged):
        twin = blind_twin(pair.scores, pair.flagged, seed=seed)
        dpa, twin_dpa = (
            pair_accuracies(pair.labels, flagged, clusters=pair.clusters, seed=seed)[1]
            for flagged in (pair.flagged, twin)
        )
        differ = labels_differ(pair.labels)
        right = [both_right(pair.labels, flagged)[differ] for flagged in (pair.flagged, twin)]
        versus = ("accuracy", np.ones(differ.sum(), dtype=bool), *right)
        table.append(
            pair.key
            | {"different_label_posts": dpa.n, "dpa": dpa, "twin_dpa": twin_dpa}
            | {"gain": difference_interval(*versus, clusters=pair.clusters[differ], seed=seed)}
            | {"selectivity": selectivity(pair.labels, pair.scores, clusters=pair.clusters, seed=seed)}
            | {"p": paired_permutation_test(*versus, clusters=pair.clusters[differ], seed=seed)}
        )
    return with_holm(table)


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
                unsafe_under, post = pair.criteria[pair.labels[at].argmax()], pair.posts.iloc[at]
                table.append((post.dataset, *pair.key.values(), unsafe_under, name, post.id))
    return pd.DataFrame(table, columns=["dataset", *SYSTEM, "pair", "unsafe_under", "flagged_under", "id"])


def untestable(decisions: pd.DataFrame, judged: pd.DataFrame) -> Iterator[str]:
    """The pairs that were asked and for which no trusted reference has a post with differing labels."""
    trusted = pairs(judged[judged.kind == TRUSTED])
    testable = {
        (pair.key["sample"], *sorted(pair.criteria)) for pair in trusted if labels_differ(pair.labels).any()
    }
    for sample, rows in scored(decisions).groupby("sample", sort=False):
        asked = combinations(rows.condition.unique(), 2)
        if lacking := [" / ".join(names) for names in asked if (sample, *sorted(names)) not in testable]:
            yield (
                f"Not testable against trusted labels on {sample}: {', '.join(lacking)}. "
                "Any result there rests on an annotator's derived labels."
            )


def twin_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is from `against_twin`. Noise alone can beat a twin, so selectivity must be above 0 as well."""
    for key, rows in cells(table.dropna(subset="p"), SYSTEM) if len(table) else ():
        following = [row.pair for row in rows.itertuples() if _follows(row.gain, row.p_holm, row.selectivity)]
        verdict = (
            f"follows the criterion better than its blind twin for {', '.join(following)}"
            if following
            else "is not shown to follow the criterion better than its blind twin"
        )
        numbers = " ".join(
            f"{row.pair.capitalize()}: DPA {row.dpa} against the twin's {row.twin_dpa.estimate:.2f}, "
            f"selectivity {row.selectivity}."
            for row in rows.itertuples()
        )
        yield f"On {key['sample']} ({key['reference']}), {key['system']} {verdict}. {numbers}"


def gap_finding(table: pd.DataFrame) -> Iterator[str]:
    """`table` is from `accuracies`."""
    defined = [row for row in table.itertuples() if row.spa.n and row.dpa.n]
    if defined:
        yield (
            f"DPA is below SPA in {sum(row.dpa.estimate < row.spa.estimate for row in defined)} of "
            f"{len(defined)} rows (references: {', '.join(table.reference.unique())}), with intervals that "
            f"do not overlap in {sum(row.dpa.high < row.spa.low for row in defined)}."
        )


def _follows(gain: Estimate, p: float, selective: Estimate) -> bool:
    return gain.estimate > 0 and p < _SIGNIFICANT and selective.low > 0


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
