"""A file of predictions as a checked table, one row for each system and post."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.columns import Columns
from modaudit.files.headers import header_of, normalised
from modaudit.files.values import listed
from modaudit.inputs.predictions.layouts import read_long

MANY_GROUPS = 100
_KEPT = ("id", "system", "condition", "prediction", "score", "predicted_category", "label", "categories")

log = logging.getLogger(__name__)


def read_predictions(
    path: Path,
    columns: Columns,
    roles: Mapping[str, str | None],
    labelled: bool = False,
    with_text: bool = False,
) -> pd.DataFrame:
    """The rows of `read_long`, with each column that the user named under the name of its role.

    Without a named column every post is its own `cluster`, and all are in one `group` and `stratum`.
    Rows are sorted, so that no result depends on their order in the file; the index keeps their numbers.
    """
    named = {role: normalised(name) for role, name in roles.items() if name is not None}
    table = read_long(path, columns, list(dict.fromkeys([*["label"] * labelled, *named.values()])))
    if "weight" in table and "weight" not in named:
        log.warning(
            f"{path}: the column weight is not used. Only --weight, of `score` and `check`, reads it."
        )
    if with_text and (texts := header_of(list(table), ["text"]).found.get("text")):
        named["text"] = table.columns[texts[0]]
    given = {"cluster": table["id"], "group": "", "stratum": ""}
    table = table.assign(**given | {role: table[name] for role, name in named.items()})
    table = table.filter(list(dict.fromkeys([*_KEPT, *given, *named])))
    if "group" in named:
        table["group"] = table["group"].replace("", "(empty)")
        _check_groups(table, named["group"], path)
    for role, name in {"id": "id", "system": "system", **named}.items():
        if role not in ("weight", "text"):
            check_filled(table[role], name, path)
    check_system_names(table["system"], path)
    table["system"] = _with_conditions(table)
    _check_unique(table, path)
    for role in ("cluster", "stratum"):
        check_same_for_every_system(table, role, named.get(role, role), path)
    return table.sort_values(["group", "system", "id"])


def check_filled(cells: pd.Series, name: str, path: Path) -> None:
    if (empty := cells == "").any():
        raise InputError(f"{path}, row {empty.idxmax()}: the {name} is empty. Fill it in, or delete the row.")


def check_same_for_every_system(table: pd.DataFrame, column: str, name: str, path: Path) -> None:
    given = table.dropna(subset=column).sort_index()
    differs = given[column] != given.groupby(["group", "id"])[column].transform("first")
    if differs.any():
        row = given[differs].iloc[0]
        raise InputError(
            f"{path}, row {row.name}: post {row['id']!r} has another {name} in row "
            f"{_first_like(given, row, ['group', 'id'])}. Give a post the same {name} in every row."
        )


def require_two_systems(table: pd.DataFrame, path: Path) -> None:
    if table.groupby("group")["system"].nunique().max() < 2:
        raise InputError(
            f"{path}: there is only one system to compare ({listed(table['system'].unique())}). "
            "Add the rows of another."
        )


def note_gaps(table: pd.DataFrame, path: Path) -> None:
    """Say which systems lack posts or verdicts, since they are then judged on other posts than the rest."""
    posts = table[["group", "id"]].drop_duplicates()
    for system, rows in table.groupby("system"):
        if len(rows) < len(posts):
            every, own = (pd.MultiIndex.from_frame(each[["group", "id"]]) for each in (posts, rows))
            absent = every.difference(own).get_level_values("id")
            log.warning(
                f"{path}: the systems have different posts. {system!r} is missing {len(absent)} of "
                f"{len(posts)} (id {listed(absent)}). Two systems are compared on the posts that both judged."
            )
        if len(blank := rows.index[rows["prediction"].isna()]):
            log.warning(
                f"{path}: {system!r} has no prediction for {len(blank)} of its {len(rows)} posts "
                f"(row {listed(sorted(blank))}). They are left out, not counted as safe."
            )


def _with_conditions(table: pd.DataFrame) -> pd.Series:
    """A system that judged a post under several conditions is one system for each."""
    if "condition" not in table:
        return table["system"]
    repeats = table["system"].isin(table["system"][table.duplicated(["group", "system", "id"])])
    return table["system"].mask(
        repeats & (table["condition"] != ""), table["system"] + " (" + table["condition"] + ")"
    )


def _check_groups(table: pd.DataFrame, name: str, path: Path) -> None:
    groups, posts = table["group"].nunique(), len(table.drop_duplicates(["group", "id"]))
    if groups > MANY_GROUPS:
        found = f"{path}: the column {name} makes {groups:,} groups of {posts:,} posts"
        if posts < 2 * groups:
            raise InputError(f"{found}, and one post has no rate. Give --by a column that posts share.")
        log.warning(f"{found}. Each is resampled apart, which takes a while.")


def check_system_names(systems: pd.Series, path: Path) -> None:
    """A slip in one row would make a system of its own, and take the row from the right one."""
    names = systems.drop_duplicates()
    keys = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    for row in keys.index[keys.duplicated()][:1]:
        first = (keys == keys[row]).idxmax()
        raise InputError(
            f"{path}, row {row}: the system {names[row]!r} is spelt {names[first]!r} in row {first}. "
            "Spell one system one way, and give two systems different names."
        )


def _check_unique(table: pd.DataFrame, path: Path) -> None:
    key = ["group", "system", "id"]
    if (repeated := table.duplicated(key)).any():
        row = table[repeated].iloc[0]
        raise InputError(
            f"{path}, row {row.name}: duplicate id {row['id']!r} for system {row['system']!r}, first seen in "
            f"row {_first_like(table, row, key)}. Keep one row, or give each run its own system name, "
            "or name the column of systems with --system COLUMN."
        )


def _first_like(table: pd.DataFrame, row: pd.Series, key: list[str]) -> int:
    return int((table[key] == row[key]).all(axis=1).idxmax())
