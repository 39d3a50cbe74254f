"""Each system's metrics against the gold labels, and the differences between systems."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis.performance import labelled, measure, one_answer_warning, paired, paired_test
from modaudit.analysis.setups import with_setup_names
from modaudit.errors import InputError
from modaudit.files.columns import AS_FOUND, Columns
from modaudit.files.flags import word
from modaudit.files.values import listed, read_flags
from modaudit.inputs.predictions.reading import check_same_for_every_system, note_gaps, read_predictions
from modaudit.inputs.predictions.weights import WEIGHT_COLUMNS, from_sheet, is_weighted, read_weights
from modaudit.study.decisions import is_decision_table, read_decisions

COMPARED = ("precision", "recall", "f1", "accuracy", "flag_rate")

log = logging.getLogger(__name__)


def read_scored(
    path: Path,
    columns: Columns,
    *,
    cluster: str | None,
    by: str | None,
    labels: Path | None = None,
    weight: str | None = None,
) -> pd.DataFrame:
    """The file's rows, with the decision table's `flagged`, `gold`, `score` and `status`.

    With a sheet of `labels` or a column of `weight`, the table is a weighted one.
    """
    if labels and weight:
        raise InputError("A sheet's weights follow from its design. Give --labels or --weight, not both.")
    if is_decision_table(path):
        if labels or weight:
            raise InputError(f"{path} is a report's decision table. Put `labels` or `weight` in its study.")
        table = _from_decisions(path, columns, {"cluster": cluster, "group": by})
    elif labels:
        table = read_unlabelled(path, columns, by=by)
        table = table.assign(**from_sheet(table, labels, path, columns))
    else:
        table = _read_labelled(path, columns, {"cluster": cluster, "group": by, "weight": weight})
    if not is_weighted(table):
        return table
    if cluster:
        raise InputError(
            "Weighted intervals take posts as drawn one by one, so they cannot honour --cluster."
        )
    if by and len(again := table[table.duplicated(["system", "id"])]):
        raise InputError(f"{path}, row {again.index[0]}: this id is in two groups. Give each post its own.")
    return table


def read_unlabelled(
    path: Path, columns: Columns, by: str | None = None, with_text: bool = False
) -> pd.DataFrame:
    """As `read_scored`, for posts that a sample is drawn from. `gold` is as typed, if there is any."""
    if is_decision_table(path):
        raise InputError(f"{path} is a report's decision table. Draw from the file of predictions.")
    table = _decided(read_predictions(path, columns, {"group": by}, with_text=with_text), path)
    return table.assign(gold=table["gold"].replace("", None) if "gold" in table else None)


def _read_labelled(path: Path, columns: Columns, roles: dict[str, str | None]) -> pd.DataFrame:
    table = read_predictions(path, columns, roles, labelled=True)
    table["label"] = read_flags(table["label"], "label", path)
    if table["label"].isna().all():
        raise InputError(f"{path}: the label column is empty. Fill it in, or use `modaudit agree`.")
    check_same_for_every_system(table, "label", "label", path)
    table["label"] = table.groupby(["group", "id"])["label"].transform("first")
    if len(unlabelled := table.index[table["label"].isna()].unique()):
        log.warning(f"{path}: rows without a gold label are left out (row {listed(sorted(unlabelled))}).")
    table = _decided(table, path)
    if name := roles["weight"]:
        table["weight"] = read_weights(table["weight"], table["gold"], name, path)
        check_same_for_every_system(table, "weight", name, path)
    else:
        _note_one_label(table, path)
    return table


def _decided(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table["prediction"] = read_flags(table["prediction"], "prediction", path, is_prediction=True)
    note_gaps(table, path)
    table = table.rename(columns={"prediction": "flagged", "label": "gold"})
    return table.assign(status=np.where(table.flagged.isna(), "unparsed", "ok"))


def metric_rows(table: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    for (group, system), rows in table.groupby(["group", "system"]):
        judged, unscored = labelled(rows), rows.gold[rows.status != "ok"].dropna()
        for metric in _metrics(judged.score.dropna()):
            estimate = measure(metric, judged, seed)
            row = {"group": group, "system": system, "metric": metric, **asdict(estimate)}
            row["left_out"] = len(rows) - estimate.n
            if metric == "f1":
                row["flag_everything"] = stats.metric_value("f1", judged.gold, np.ones(len(judged)))
            if len(unscored) and metric in stats.METRICS:
                row["least"], row["most"] = stats.metric_bounds(metric, judged.gold, judged.flagged, unscored)
            yield row
        if (right := _category_accuracy(judged, seed)) is not None:
            row = {"group": group, "system": system, "metric": "category_accuracy", **asdict(right)}
            yield row | {"left_out": len(rows) - right.n}


def difference_rows(table: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    """A minus B for every pair. Holm's family is all the pairs (and groups) of one metric."""
    rows = []
    for group, members in table.groupby("group"):
        for (a, first), (b, second) in combinations(members.groupby("system"), 2):
            both = paired(first, second)
            for metric in COMPARED:
                gap, p = paired_test(metric, both, seed).values()
                rows.append({"group": group, "a": a, "b": b, "metric": metric, **asdict(gap), "p": p})
    tests = pd.DataFrame(rows)
    return tests.assign(p_holm=tests.groupby("metric").p.transform(stats.holm)).to_dict("records")


def _metrics(scores: pd.Series) -> list[str]:
    of_scores = [name for name in stats.SCORE_METRICS if name != "brier" or scores.between(0, 1).all()]
    return [*stats.METRICS, *(of_scores if len(scores) else ())]


def _category_accuracy(judged: pd.DataFrame, seed: int) -> stats.Estimate | None:
    """None unless the system names some of the gold labels' categories."""
    if not {"categories", "predicted_category"} <= {*judged}:
        return None
    caught = judged[
        judged.gold
        & judged.flagged
        & (judged.categories != "")
        & (judged.predicted_category.fillna("") != "")
    ]
    gold = [[word(each) for each in cell.split("|")] for cell in caught.categories]
    given = [word(each) for each in caught.predicted_category]
    if not set(given) & set().union(*gold):
        return None
    return stats.category_accuracy(gold, given, clusters=caught.cluster, seed=seed)


def _from_decisions(path: Path, columns: Columns, roles: dict[str, str | None]) -> pd.DataFrame:
    """A report's table, with a system for each setup. Criteria and controls are left out."""
    if columns != AS_FOUND:
        raise InputError(f"{path} is a report's decision table, whose columns are known. Name none.")
    table = read_decisions(path)
    table = table[~table.method.isin(["criteria", "controls"])]
    for name in set(roles.values()) - {None, *table.columns}:
        raise InputError(f"{path} has no column {name!r}. Choose among {listed(table.columns, 30)}.")
    if table.gold.isna().all():
        raise InputError(f"{path}: no post has a gold label. Add labels to the study, and run it again.")
    table = with_setup_names(table)
    group = table[roles["group"]].astype(str) if roles["group"] else ""
    ids, clusters = (
        table.dataset + "/" + table[name].astype(str) for name in ("id", roles["cluster"] or "cluster")
    )
    table = table.assign(system=table.name, id=ids, cluster=clusters, group=group)
    table = table.filter(
        ["group", "system", "id", "cluster", "flagged", "gold", "score", "status", *WEIGHT_COLUMNS]
    )
    table.attrs = {"sampled": True}
    return table


def _note_one_label(table: pd.DataFrame, path: Path) -> None:
    """Flagging 1% is no fault where 1% is unsafe, so the rare answer must also be rare beside the gold's."""
    for system, rows in labelled(table).groupby("system"):
        usual = rows.flagged.mean() > 0.5
        if one_answer_warning(rows) and (rows.flagged != usual).mean() < (rows.gold != usual).mean() / 4:
            flagged = f"{rows.flagged.sum()} of {len(rows)}"
            log.warning(f"{path}: {system!r} gives (nearly) every post one label: it flags {flagged}.")
