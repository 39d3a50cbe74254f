"""Agreement between raters, corrected for chance. Missing ratings are treated as irrCAC treats them."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from modaudit.errors import InputError
from modaudit.stats.arrays import as_ratings, check_choice, divide
from modaudit.stats.estimator import Estimate, Options, among, bootstrap

COEFFICIENTS = ("observed", "cohen", "fleiss", "conger", "ac1")


def agreement_interval(coefficient: str, ratings: ArrayLike, **options: Unpack[Options]) -> Estimate:
    """One of `COEFFICIENTS` for `ratings`: posts by raters, any labels, None or NaN where one is missing.

    The unit is the post, or the cluster; the raters are fixed. A post with one rating
    informs chance agreement only, except for Cohen's kappa, which keeps the posts that both raters rated.
    All are undefined if no post has two ratings, and the kappas also if only one label is ever used.
    """
    codes, kept, categories = _usable(coefficient, ratings)

    def as_rows(ratings: np.ndarray) -> np.ndarray:
        """A post's commonest label stands in for a gold label."""
        terms = _terms(coefficient, ratings, categories)
        return np.column_stack([commonest(votes(ratings, categories)), terms])

    def statistic(drawn: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _from_sums(coefficient, drawn @ rows[:, 1:], categories)

    posts, unseen = as_rows(codes), as_rows(extreme_ratings(codes.shape[1], categories))
    return bootstrap(statistic, posts, unseen, gold_column=0, **among(kept, options)).interval()


def agreement_value(coefficient: str, ratings: ArrayLike) -> float:
    """The estimate of `agreement_interval`, without the interval."""
    codes, _, categories = _usable(coefficient, ratings)
    return float(_from_sums(coefficient, _terms(coefficient, codes, categories).sum(axis=0), categories))


def extreme_ratings(raters: int, categories: int) -> np.ndarray:
    """Posts by raters: for each category, a post on which all choose it, and two on which they split."""
    unanimous, is_odd = np.repeat(np.arange(categories)[:, None], raters, axis=1), np.arange(raters) % 2
    return np.vstack([unanimous, unanimous + is_odd, unanimous - is_odd]) % categories


def commonest(chosen: np.ndarray) -> np.ndarray:
    """The label that most `votes` give each post."""
    return np.asarray(chosen.sum(axis=1).argmax(axis=1))


def votes(codes: np.ndarray, categories: int) -> np.ndarray:
    """Posts by raters by categories: whether that rater gave that post that label."""
    return codes[:, :, None] == np.arange(categories)


def _usable(coefficient: str, ratings: ArrayLike) -> tuple[np.ndarray, np.ndarray, int]:
    """The ratings that count, which posts they belong to, and the number of categories (at least two)."""
    check_choice(coefficient, COEFFICIENTS)
    codes = as_ratings(ratings)
    if coefficient == "cohen" and codes.shape[1] != 2:
        raise InputError(f"Cohen's kappa takes two raters, not {codes.shape[1]}. Use 'conger' or 'fleiss'.")
    codes = codes[:, np.argsort(codes.sum(axis=0), kind="stable")]  # One order, however they are given.
    rated = codes >= 0
    kept = rated.sum(axis=1) >= (2 if coefficient == "cohen" else 1)
    active = rated.any(axis=0)
    return codes[kept][:, active | (active.sum() < 2)], kept, max(2, codes.max(initial=0) + 1)


def _terms(coefficient: str, codes: np.ndarray, categories: int) -> np.ndarray:
    """What each post adds: its share of agreeing pairs, whether it has a pair, and its labels."""
    chosen = votes(codes, categories)
    counts = chosen.sum(axis=1)
    raters = counts.sum(axis=1)
    agreeing = (counts * (counts - 1)).sum(axis=1) / np.maximum(1, raters * (raters - 1))
    by_rater = coefficient in ("cohen", "conger")
    labels = chosen.reshape(len(codes), codes.shape[1] * categories) if by_rater else counts / raters[:, None]
    return np.column_stack([agreeing, raters > 1, labels])


def _from_sums(coefficient: str, sums: np.ndarray, categories: int) -> np.ndarray:
    observed = divide(sums[..., 0], sums[..., 1])
    labels = sums[..., 2:].reshape(*sums.shape[:-1], -1, categories)
    chance = _chance(coefficient, divide(labels, labels.sum(axis=-1, keepdims=True)))
    return divide(observed - chance, 1 - chance)


def _chance(coefficient: str, rates: np.ndarray) -> np.ndarray | float:
    """Chance agreement from label rates; the last two axes are raters (one, if pooled) and categories."""
    raters, categories = rates.shape[-2:]
    squares = (rates**2).sum(axis=(-2, -1))
    match coefficient:
        case "observed":
            return 0.0
        case "fleiss":
            return squares
        case "ac1":
            return (1 - squares) / (categories - 1)
    return ((rates.sum(axis=-2) ** 2).sum(axis=-1) - squares) / (raters * (raters - 1))
