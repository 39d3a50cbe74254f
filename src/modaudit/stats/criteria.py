"""Measures for one system under two criteria. Every array is posts by criteria."""

import math
from typing import Unpack

import numpy as np
import pandas as pd

from modaudit.stats.arrays import Seed, divide
from modaudit.stats.estimator import Estimate, Options, among, undefined
from modaudit.stats.paired import difference_test
from modaudit.stats.proportions import proportion_interval
from modaudit.stats.scores import roc_area_difference


def pair_accuracies(
    labels: np.ndarray, flagged: np.ndarray, **options: Unpack[Options]
) -> tuple[Estimate, Estimate]:
    """SPA and DPA (DECO 3.3): the share of posts with both decisions right, where labels agree and differ.

    The unit is the cluster. Each is undefined if no post is of its kind.
    """
    right, differ = both_right(labels, flagged), labels_differ(labels)
    same, different = (proportion_interval(right[kind], **among(kind, options)) for kind in (~differ, differ))
    return same, different


def dpa_difference(
    labels: np.ndarray, flagged: np.ndarray, rival: np.ndarray, **options: Unpack[Options]
) -> tuple[Estimate, float]:
    """The DPA of `flagged` minus that of `rival` on the same posts, and its p. The unit is the cluster."""
    differ = labels_differ(labels)
    own, other = (both_right(labels, each)[differ] for each in (flagged, rival))
    return difference_test("accuracy", np.ones_like(own), own, other, **among(differ, options))


def independent_dpa(weights: np.ndarray, labels: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The DPA of a system whose errors under the two criteria are independent, for each row of `weights`.

    It is `w r1 s2 + (1 - w) r2 s1`. Each criterion's recall r and specificity s are taken over all posts,
    and w is the share of the posts with different labels that are unsafe under the first criterion.
    `weights` is draws by posts. The result is NaN if no post has different labels.
    """
    labels, flagged = labels.astype(bool), flagged.astype(bool)
    recall = divide(weights @ (labels & flagged), weights @ labels)
    specificity = divide(weights @ (~labels & ~flagged), weights @ ~labels)
    only_unsafe_under = weights @ (labels & ~labels[:, ::-1])
    expected = np.nan_to_num(only_unsafe_under * recall * specificity[:, ::-1])
    return divide(expected.sum(axis=1), only_unsafe_under.sum(axis=1))


def both_right(labels: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    return np.asarray((labels == flagged).all(axis=1))


def labels_differ(labels: np.ndarray) -> np.ndarray:
    return np.asarray(labels[:, 0] != labels[:, 1])


def blind_twin(scores: np.ndarray, flagged: np.ndarray, *, seed: Seed) -> np.ndarray:
    """The decisions of a system that has one score for all criteria and flags as many posts under each.

    That score is the post's mean rank, so no criterion's scale outweighs another's. Ties fall by lot.
    A system that already has a single score, however it is rescaled for each criterion, is its own twin.
    """
    pooled = pd.DataFrame(scores).rank().sum(axis="columns")
    order = np.lexsort([np.random.default_rng(seed).random(len(scores)), -pooled])
    return np.asarray(np.argsort(order)[:, None] < flagged.sum(axis=0))


def selectivity(labels: np.ndarray, scores: np.ndarray, **options: Unpack[Options]) -> Estimate:
    """How much better a criterion's labels are ranked by its own score than by the other's, in AUROC.

    Each criterion gives a contrast, and this is the weaker. Noise in one score would lift their mean.
    It is 0 for a system with a single score, and undefined unless both criteria have both labels.
    """
    return weakest_lead(labels, scores, scores[:, ::-1], **options)


def weakest_lead(
    labels: np.ndarray, scores: np.ndarray, rivals: np.ndarray, **options: Unpack[Options]
) -> Estimate:
    """The least, over criteria, of the `roc_area_difference` between the score and its rival.

    Its ends are the least of theirs, so it lies above 0 only if each does by itself.
    """
    leads = [
        roc_area_difference(*columns, **options) for columns in zip(labels.T, scores.T, rivals.T, strict=True)
    ]
    estimate, low, high = np.min([(each.estimate, each.low, each.high) for each in leads], axis=0).tolist()
    if math.isnan(estimate):
        return undefined(len(labels))
    return Estimate(estimate, low, high, len(labels), leads[0].method)
