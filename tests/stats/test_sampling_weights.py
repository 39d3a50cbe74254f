"""A sample that keeps every unsafe post and some safe ones says what the whole data set would."""

import numpy as np
import pytest
from sklearn import metrics as sk

from modaudit import stats
from modaudit.errors import InputError

SKLEARN = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
SKLEARN |= {"accuracy": sk.accuracy_score, "mcc": sk.matthews_corrcoef}
SCORES = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
SCORES |= {"brier": sk.brier_score_loss}
UNSAFE, SAFE, WEIGHT, RECALL, FALSE_ALARMS = 100, 400, 5, 0.8, 0.05


def sample(rng):
    gold = np.arange(UNSAFE + SAFE) < UNSAFE
    return gold, rng.random(len(gold)) < np.where(gold, RECALL, FALSE_ALARMS), np.where(gold, 1, WEIGHT)


GOLD, FLAGGED, WEIGHTS = sample(np.random.default_rng(0))


@pytest.mark.parametrize("metric", SKLEARN)
def test_metrics_and_their_differences_match_scikit_learn(metric):
    rival = sample(np.random.default_rng(1))[1]
    own, other = (SKLEARN[metric](GOLD, each, sample_weight=WEIGHTS) for each in (FLAGGED, rival))
    found = stats.metric_interval(metric, GOLD, FLAGGED, weights=WEIGHTS, seed=0)
    assert found.low < found.estimate == pytest.approx(own)
    gap = stats.difference_interval(metric, GOLD, FLAGGED, rival, weights=WEIGHTS, seed=0)
    assert gap.estimate == pytest.approx(own - other)


@pytest.mark.parametrize("metric", SCORES)
def test_metrics_of_scores_match_scikit_learn(metric):
    scores = np.random.default_rng(0).beta(1 + 2 * GOLD, 2)
    found = stats.score_interval(metric, GOLD, scores, weights=WEIGHTS, seed=0, draws=50)
    assert found.estimate == pytest.approx(SCORES[metric](GOLD, scores, sample_weight=WEIGHTS))


def test_bounds_count_a_missing_decision_by_its_weight():
    assert stats.metric_bounds("precision", [1], [1], [0], weights=[1, 3]) == (0.25, 1)


def test_equal_weights_change_nothing():
    for metric in ("recall", "f1"):
        plain = stats.metric_interval(metric, GOLD, FLAGGED, seed=0)
        assert stats.metric_interval(metric, GOLD, FLAGGED, weights=np.full(len(GOLD), 7.3), seed=0) == plain


@pytest.mark.parametrize("metric", ["precision", "f1", "flag_rate"])
def test_the_interval_covers_the_value_of_the_population(metric):
    caught, alarms, rng = UNSAFE * RECALL, SAFE * WEIGHT * FALSE_ALARMS, np.random.default_rng(0)
    true = {
        "precision": caught / (caught + alarms),
        "f1": 2 * caught / (UNSAFE + caught + alarms),
        "flag_rate": (caught + alarms) / (UNSAFE + SAFE * WEIGHT),
    }[metric]
    found = [
        stats.metric_interval(metric, gold, flagged, weights=weights, seed=0, draws=400)
        for gold, flagged, weights in (sample(rng) for _ in range(200))
    ]
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.92
    assert np.mean([each.high - each.low for each in found]) < 0.3


@pytest.mark.parametrize("weights", [[1, 0], [1, -1], [1, np.nan], [1, np.inf], [1]])
def test_weights_that_no_sample_could_have_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        stats.proportion_interval([True, False], weights=weights, seed=0)


def test_weights_that_follow_the_gold_label_do_not_widen_the_interval_of_the_auroc():
    scores = np.random.default_rng(0).beta(1 + 4 * GOLD, 2)
    plain, weighted = (
        stats.score_interval("roc_auc", GOLD, scores, weights=each, seed=0)
        for each in (None, np.where(GOLD, 1, 25))
    )
    assert [weighted.low, weighted.high] == pytest.approx([plain.low, plain.high], abs=0.005)


def test_a_statistic_of_whole_rows_refuses_weights():
    with pytest.raises(InputError, match="weights"):
        stats.bootstrap_interval(np.mean, FLAGGED, weights=WEIGHTS, seed=0)
