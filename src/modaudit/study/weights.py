"""A data set's `labels` or `weight`, as columns of the decision table."""

import logging

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.headers import normalised
from modaudit.files.paths import users_path
from modaudit.inputs.predictions.weights import from_sheet, read_weights
from modaudit.study.config import Study

log = logging.getLogger(__name__)


def with_weights(study: Study, decisions: pd.DataFrame) -> pd.DataFrame:
    """Those of a study without either setting stay as they are."""
    for name, entry in study.datasets.items():
        if not entry.weight and any("weight" in post.extra for post in study.posts(name)[:1]):
            log.warning(f"{entry.source}: the column weight is not used without `weight: weight`.")
    if not study.is_weighted or decisions.empty:
        return decisions
    ((name, entry),) = study.datasets.items()
    path, posts = users_path(entry.source, study.folder), study.posts(name)
    if entry.labels:
        rows = decisions.assign(system=decisions.system + "/" + decisions.condition)
        return decisions.assign(
            **from_sheet(rows, users_path(entry.labels, study.folder), path, entry.columns)
        )
    column = normalised(str(entry.weight))
    if column not in posts[0].extra:
        raise InputError(
            f"{path} has no column {column!r} with one value a post. Mend `weight` in the study."
        )
    if decisions.cluster.nunique() < decisions.id.nunique():
        raise InputError(f"{path}: weighted intervals take posts as drawn one by one. If so, rename cluster.")
    cells = pd.Series({post.id: post.extra[column] for post in posts}, dtype=str)
    gold = pd.Series([post.gold for post in posts], dtype="boolean")
    if gold.isna().all():
        raise InputError(
            f"{path}: `weight` serves gold labels, and there are none. Name them under `columns`."
        )
    return decisions.assign(weight=decisions.id.map(read_weights(cells, gold, column, path, "post")))
