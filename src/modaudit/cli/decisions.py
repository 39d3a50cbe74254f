"""The decision table that a command's files and options stand for. Each setup in it is a `system`."""

import shlex
from pathlib import Path

import pandas as pd

from modaudit.analysis.setups import with_setup_names
from modaudit.errors import InputError
from modaudit.files.columns import AS_FOUND, Columns
from modaudit.files.decisions import SAMPLING_WEIGHT, is_decision_table, read_decisions
from modaudit.files.tables import MissingColumnError
from modaudit.files.values import listed
from modaudit.inputs.posts.labels import read_labels
from modaudit.inputs.predictions.decisions import decision_table, post_of_row, post_texts, read_rows
from modaudit.inputs.predictions.reading import open_predictions
from modaudit.inputs.predictions.sheet import Population
from modaudit.inputs.predictions.weights import from_sheet, is_weighted

_OF_A_POST = ["group", "id", "cluster", "gold", "undecided", "categories", "weight", "drawn_from"]
_OF_A_POST += [SAMPLING_WEIGHT]
_OF_A_DECISION = ["group", "id", "system", "flagged", "score", "status", "predicted_category"]


def read_labelled(
    path: Path, columns: Columns, cluster: str | None, by: str | None, labels: Path | None, weight: str | None
) -> pd.DataFrame:
    """Read a report's table or a file of predictions, with its own gold labels or a sheet of `labels`."""
    if labels and weight:
        raise InputError("A sheet's weights follow from its design. Give --labels or --weight, not both.")
    if is_decision_table(path):
        if labels or weight:
            raise InputError(f"{path} is a report's decision table. Put `labels` or `weight` in its study.")
        table = _from_report(path, columns, cluster, by)
    else:
        if labels:
            population = read_population(path, columns, cluster, by)
            rows = population.rows.assign(**from_sheet(labels, population))
        else:
            rows, _ = read_rows(path, columns, cluster=cluster, group=by, weight=weight, has_labels=True)
        if is_weighted(rows) and by and len(again := rows[rows.duplicated(["system", "id"])]):
            raise InputError(
                f"{path}, row {again.index[0]}: this id is in two groups. Give each post its own."
            )
        table = _as_table(rows, rows)
    if is_weighted(table) and table.cluster.nunique() < table.id.nunique():
        raise InputError(
            f"{path}: weighted intervals take posts as drawn one by one, so they cannot honour clusters. "
            "If the posts were drawn so, give --cluster id."
        )
    return table


def read_population(
    path: Path, columns: Columns, cluster: str | None = None, by: str | None = None
) -> Population:
    """Read the file of all the posts that a sample is drawn from."""
    if is_decision_table(path):
        raise InputError(f"{path} is a report's decision table. Draw from the file of predictions.")
    rows, values = read_rows(path, columns, cluster=cluster or "id", group=by)
    if is_weighted(rows):
        raise InputError(
            f"{path} has a column weight, so it is a sample. Give the file of all the posts, or rename "
            "that column if it holds something else."
        )
    return Population(path, columns, rows, None if values.texts is None else post_texts(values))


def read_candidate(path: Path, columns: Columns, first: Path) -> pd.DataFrame:
    """Read a second file of decisions on the posts of the `first`. It needs no labels."""
    if is_decision_table(path):
        return _from_report(path, columns, None, None)
    try:
        rows, values = read_rows(path, columns)
    except MissingColumnError:
        rows, values = read_rows(path, columns.model_copy(update={"label": ()}))
    if not is_decision_table(first):
        posts = post_texts(open_predictions(first, columns))
        rows["id"] = post_of_row(values, posts).loc[rows.index].fillna(rows.id)
    return rows.assign(gold=read_labels(values).gold.loc[rows.index])


def side_by_side(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Join one system's rows from each of two files. The first gives the posts, and either a post's label."""
    reference, candidate = old.system.iloc[0], new.system.iloc[0]
    if not old.id.isin(new.id).any():
        raise InputError(
            f"{candidate} has none of the posts of {reference}, such as {old.id.iloc[0]!r}. Give both "
            "the same posts, and name the column of ids with --id COLUMN."
        )
    gold = old.id.map(new.set_index("id").gold).astype("boolean")
    if len(changed := old.id[(old.gold != gold).fillna(False)]):
        raise InputError(
            f"{candidate}: the post {changed.iloc[0]!r} has another label in {reference}. Give a post the "
            "same id and label in both files."
        )
    return _as_table(pd.concat([old, new]), old if is_weighted(old) else old.fillna({"gold": gold}))


def system_named(table: pd.DataFrame, name: str | None, option: str, path: Path) -> str:
    """Return the system that an option means. An only system needs no name, nor does an only condition."""
    known = sorted(table.system.unique())
    fits, problem = known, f"--{option} is missing"
    if name is not None:
        fits = (
            [each for each in known if each == name]
            or [each for each in known if each.casefold() == " ".join(name.split()).casefold()]
            or [each for each in known if each.startswith(f"{name} (")]
        )
        problem = f"{name!r} has several conditions" if fits else f"there is no system {name!r}"
    if len(fits) == 1:
        return str(fits[0])
    example = shlex.quote((fits or known)[-1 if option == "candidate" else 0])
    raise InputError(
        f"{path}: {problem}. Choose among {listed(fits or known, 30)}, as with --{option} {example}."
    )


def require_two_systems(table: pd.DataFrame, path: Path) -> None:
    """Raise InputError unless some group has two systems to compare."""
    if table.groupby("group").system.nunique().max() < 2:
        only = listed(table.system.unique())
        raise InputError(f"{path}: there is only one system to compare ({only}). Add the rows of another.")


def _as_table(rows: pd.DataFrame, posts: pd.DataFrame) -> pd.DataFrame:
    posts = posts.filter(_OF_A_POST).drop_duplicates(["group", "id"])
    return decision_table(rows.filter(_OF_A_DECISION), posts, "group")


def _from_report(path: Path, columns: Columns, cluster: str | None, by: str | None) -> pd.DataFrame:
    """Criteria and controls are left out. A post that the study never gave a system is not missing."""
    if columns != AS_FOUND:
        raise InputError(f"{path} is a report's decision table, whose columns are known. Name none.")
    table = read_decisions(path).query("method not in ['criteria', 'controls']")
    if unknown := {cluster, by} - {None, *table.columns}:
        raise InputError(f"{path} has no column {unknown.pop()!r}. Choose among {listed(table.columns, 30)}.")
    if table.gold.isna().all():
        raise InputError(f"{path}: no post has a gold label. Add labels to the study, and run it again.")
    table, cluster = with_setup_names(table), cluster or ("id" if is_weighted(table) else "cluster")
    ids, clusters = (table.dataset + "/" + table[name].astype(str) for name in ("id", cluster))
    table = table.assign(
        system=table.name, id=ids, cluster=clusters, group=table[by].astype(str) if by else ""
    )
    return table[table.columns.intersection([*_OF_A_POST, *_OF_A_DECISION])]
