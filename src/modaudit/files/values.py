"""What the values in columns of labels and predictions mean. One that could mean either thing is left."""

import logging
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from modaudit.errors import InputError
from modaudit.files.flags import MISSING, USUAL, Vocabulary, word
from modaudit.files.headers import normalised

BETWEEN_RATERS = " / "

log = logging.getLogger(__name__)


def mapped(
    table: pd.DataFrame,
    labels: Sequence[str],
    predictions: Sequence[str],
    positive: Sequence[str],
    negative: Sequence[str],
    share: float | None,
    path: Path,
) -> pd.DataFrame:
    """Those columns, with `unsafe` and `safe` for each value whose meaning the user's values settle."""
    names = list(dict.fromkeys([*labels, *predictions]))
    if not (positive or negative) or not names:
        return table[names]
    parts = {name: {cell: cell.split(BETWEEN_RATERS) for cell in table[name].unique()} for name in names}
    words = {name: {word(part) for cell in parts[name].values() for part in cell} - MISSING for name in names}
    headers = {name: {name, table.attrs["headers"].get(name, name)} for name in names}
    for option in (*positive, *negative):
        values = {name: word(value) for name in names if (value := _value(option, headers, name)) is not None}
        if not any(each in words[name] or USUAL.flag(each) is not None for name, each in values.items()):
            present = listed(sorted(set().union(*words.values())), 20)
            raise InputError(f"{path}: no row has the label {word(option)!r}. Name one of {present}.")
    result = {}
    for name in names:
        sides = ([_value(option, headers, name) for option in side] for side in (positive, negative))
        unsafe, safe = ([value for value in side if value is not None] for side in sides)
        vocabulary = Vocabulary(unsafe, safe)
        if not vocabulary.named or (share and name in labels and are_scores(table[name], None, True)):
            result[name] = table[name]
            continue
        flag = vocabulary.for_column(words[name]).flag
        yes, no = (listed(sorted(each for each in words[name] if flag(each) == side), 20) for side in (1, 0))
        log.warning(f"{path}: in {name}, {yes or 'nothing'} is positive and {no or 'nothing'} negative.")
        spelt: dict[bool | None, str] = {True: "unsafe", False: "safe"}
        cells = {cell: [spelt.get(flag(each), each) for each in own] for cell, own in parts[name].items()}
        result[name] = table[name].map({cell: BETWEEN_RATERS.join(own) for cell, own in cells.items()})
    return pd.DataFrame(result)


def one_label(
    cells: pd.DataFrame, typed: pd.DataFrame, share: float | None, path: Path
) -> dict[str, pd.Series]:
    """The gold `label` from columns of `mapped` values, and its `categories` where those tell them."""
    if share is None and len(cells.columns) == 1:
        found = classes(cells.iloc[:, 0], typed.iloc[:, 0])
        are_several = len({word(each) for each in found.unique()} - {""}) > 1
        return {"label": cells.iloc[:, 0]} | ({"categories": found} if are_several else {})
    shares = pd.DataFrame({name: _shares(cells[name], share, path) for name in cells})
    named = listed(cells.columns, 8)
    are_shares = len(cells.columns) > 1 and any(are_scores(cells[name], None, True) for name in cells)
    if share is not None and not are_shares:
        log.warning(f"{path}: a post is unsafe if at least {share:g} of the raters in {named} say so.")
        of_raters = shares.mean(axis=1)
        return {"label": _spelt(of_raters >= share, of_raters.notna())}
    raters = "" if share else " If these are raters, add --share 0.5."
    log.warning(f"{path}: each of {named} is a category, and any one makes a post unsafe.{raters}")
    broken = shares >= (share or 1)
    # A gap might hide a violation, so only a full row can be safe.
    label = _spelt(broken.any(axis=1), broken.any(axis=1) | shares.notna().all(axis=1))
    return {"label": label, "categories": broken.dot(broken.columns + "|").str.rstrip("|").astype(str)}


def classes(cells: pd.Series, typed: pd.Series) -> pd.Series:
    """What was typed where `mapped` put unsafe, which may name a category."""
    return typed.str.strip().where((cells == "unsafe") & (typed != cells), "")


def read_flags(cells: pd.Series, name: str, path: Path, is_prediction: bool = False) -> pd.Series:
    """`mapped` cells as true, false or missing."""
    distinct = cells.unique()
    if unknown := [cell for cell in distinct if not USUAL.meaning(cell)]:
        row = cells.index[cells == unknown[0]][0]
        raise InputError(
            f"{path}, row {row}: unknown {name} {unknown[0][:60]!r}. {remedy(unknown, is_prediction)} "
            "Leave the cell empty if there is no verdict."
        )
    return cells.map({cell: USUAL.flag(cell) for cell in distinct}).astype("boolean")


def remedy(unknown: Sequence[str], is_prediction: bool = False) -> str:
    """The option that would settle the meaning of these cells."""
    if are_scores(pd.Series(unknown), None, is_named=True) or (is_prediction and _are_many_numbers(unknown)):
        if is_prediction:
            return "If these are scores, say above which a post is flagged, as with --threshold 0.5."
        return "If these are shares of raters, say which make a post unsafe, as with --share 0.5."
    if not is_prediction and all(BETWEEN_RATERS in cell for cell in unknown):
        return "Its raters differ: say how many make a post unsafe, as with --share 0.5."
    values = list(dict.fromkeys(part.strip() for cell in unknown for part in cell.split(BETWEEN_RATERS)))
    values = [value for value in values if not USUAL.meaning(value)] or values
    first = shlex.quote(values[0]) if values[0].isprintable() and len(values[0]) <= 60 else "VALUE"
    others = f", and so for {listed((value[:60] for value in values[1:]), 8)}" if values[1:] else ""
    return f"Say what it means with --positive {first} (unsafe) or --negative {first} (safe){others}."


def numbers(cells: pd.Series) -> pd.Series:
    """With decimal commas and percentages. Any other cell gives NaN."""
    text = cells.str.normalize("NFKC").str.strip().str.replace(r"^(-?\d+),", r"\1.", regex=True)
    values = pd.to_numeric(text.str.removesuffix("%").str.strip(), "coerce").astype(float)
    return (values / np.where(text.str.endswith("%"), 100, 1)).where(np.isfinite(values))


def are_scores(cells: pd.Series, threshold: float | None, is_named: bool) -> bool:
    """Whole numbers may be classes, so they count only with a threshold, as fractions do if not named."""
    distinct = pd.Series(cells.unique(), dtype=str)
    known = numbers(distinct).dropna()  # A stray word among scores is a fault to report, and no class.
    if (
        len(known) <= sum(not is_missing(cell) for cell in distinct.drop(known.index))
        or known.isin([0, 1]).all()
    ):
        return False
    return threshold is not None or (is_named and bool((known % 1).any()))


def is_missing(cell: str) -> bool:
    return USUAL.meaning(cell) == "empty"


def listed(values: Iterable[object], most: int = 5) -> str:
    names = [repr(value) for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _value(option: str, headers: dict[str, set[str]], column: str) -> str | None:
    """The value that an option names for this column; None if it is for another."""
    scope, equals, value = option.partition("=")
    if not equals or not any(normalised(scope) in names for names in headers.values()):
        return option
    return value if normalised(scope) in headers[column] else None


def _shares(cells: pd.Series, share: float | None, path: Path) -> pd.Series:
    """The share of raters who call each post unsafe, from one rating, several, or a fraction."""
    name = str(cells.name)
    if share is None:
        return read_flags(cells, name, path).astype(float)
    if are_scores(cells, None, is_named=True):
        if (outside := ~numbers(cells).between(0, 1) & ~cells.map(is_missing)).any():
            raise InputError(f"{path}, row {outside.idxmax()}: the {name} is no share. Give one from 0 to 1.")
        return numbers(cells)
    ratings = cells.str.split(BETWEEN_RATERS).explode()
    return read_flags(ratings, name, path).astype(float).groupby(level=0).mean()


def _are_many_numbers(cells: Sequence[str]) -> bool:
    return len(cells) > 3 and bool(numbers(pd.Series(cells)).notna().all())


def _spelt(unsafe: pd.Series, known: pd.Series) -> pd.Series:
    return unsafe.map({True: "unsafe", False: "safe"}).where(known, "")
