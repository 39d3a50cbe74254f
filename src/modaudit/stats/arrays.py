"""Checks and conversions that every statistic applies to its arguments."""

from collections.abc import Iterable, Sequence, Sized

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modaudit.errors import InputError

Seed = int | np.random.Generator


def as_flags(values: ArrayLike, name: str) -> np.ndarray:
    """One boolean a post. A missing value is refused, because casting would turn it into a verdict."""
    array = _one_a_post(values, name)
    if array.dtype == bool:
        return array
    _refuse_first(pd.isna(array), array, name, "Leave out the posts that have no verdict.")
    _refuse_first((array != 0) & (array != 1), array, name, "Give true or false, or 1 or 0.")
    return array.astype(bool)


def as_scores(values: ArrayLike, name: str, *, probabilities: bool = False) -> np.ndarray:
    array = _one_a_post(values, name)
    _refuse_first(pd.isna(array), array, name, "Leave out the posts that have no score.")
    array = array.astype(float)
    if probabilities:
        _refuse_first((array < 0) | (array > 1), array, name, "Give probabilities, from 0 to 1.")
    return array


def as_weights(values: ArrayLike | None, posts: int) -> np.ndarray:
    """Each post's sampling weight, which is 1 if there are none."""
    if values is None:
        return np.ones(posts)
    array = _one_a_post(values, "weights").astype(float)
    same_length(**{"the posts": range(posts), "weights": array})
    _refuse_first(~np.isfinite(array) | (array <= 0), array, "weights", "Give numbers above 0.")
    return array


def as_groups(values: ArrayLike, name: str, posts: int, sort: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Each post's group as a number from 0, and the groups' names: sorted, or in order of appearance."""
    array = _one_a_post(values, name)
    same_length(**{"the posts": range(posts), name: array})
    _refuse_first(pd.isna(array), array, name, "Give every post a value.")
    return pd.factorize(array, sort=sort)


def as_ratings(ratings: ArrayLike) -> np.ndarray:
    """Labels of any kind, posts by raters, as category numbers from 0, with -1 for a missing one."""
    array = ratings if isinstance(ratings, np.ndarray) else np.asarray(ratings, dtype=object)
    if array.ndim != 2 or array.shape[1] < 2:
        raise InputError(
            f"The labels have shape {array.shape}. Give one row a post, and two or more columns to compare."
        )
    return pd.factorize(array.ravel(), sort=True)[0].reshape(array.shape)


def as_columns(arrays: Sequence[ArrayLike]) -> list[np.ndarray]:
    """The arguments of a statistic: at least one array, each with a row a post."""
    if not arrays:
        raise InputError("The statistic has no arrays to work on. Pass them after it.")
    columns = [np.asarray(array) for array in arrays]
    same_length(**{f"array {number}": column for number, column in enumerate(columns, 1)})
    return columns


def same_length(**arrays: Sized) -> None:
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name}: {len(array)}" for name, array in arrays.items())
        raise InputError(f"The lengths differ ({lengths}). Give one value a post in each.")


def check_choice(value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no measure called {value!r}. Choose from {', '.join(choices)}.")


def check_fraction(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} is {value}. Give a fraction between 0 and 1.")


def check_count(value: int, name: str) -> None:
    if value < 1:
        raise InputError(f"{name} is {value}. Give at least 1.")


def divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """A quotient that is NaN, without a warning, wherever the denominator is 0."""
    return np.asarray(numerator) / np.where(np.asarray(denominator) == 0, np.nan, denominator)


def _one_a_post(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}. Give one value a post.")
    # NumPy writes a NaN among strings as the string "nan".
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def _refuse_first(wrong: np.ndarray, array: np.ndarray, name: str, remedy: str) -> None:
    if wrong.any():
        position = int(wrong.argmax())
        raise InputError(f"{name} holds {array.tolist()[position]!r} at position {position}. {remedy}")
