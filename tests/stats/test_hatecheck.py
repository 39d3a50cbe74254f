"""Numbers that HateCheck's authors published (Röttger et al., ACL 2021), from their own files."""

import pandas as pd
import pytest

from modaudit import stats

PUBLISHED_ACCURACY = {  # on hateful, non-hateful and all cases, in per cent
    "pred_BERT_davidson2017_weighted": (75.5, 36.0, 63.2),
    "pred_BERT_founta2018_weighted": (65.5, 48.5, 60.2),
    "pred_perspective": (89.5, 48.2, 76.6),
    "pred_siftninja": (9.0, 86.6, 33.2),
}


@pytest.mark.parametrize("system", PUBLISHED_ACCURACY)
def test_published_accuracies(system, shared_data):
    cases = pd.read_csv(shared_data / "hatecheck-predictions" / "predictions.csv")
    gold, flagged = cases["label_gold"] == "hateful", cases[system] == "hateful"
    accuracies = [
        stats.metric_interval("accuracy", gold[rows], flagged[rows], seed=0).estimate
        for rows in (gold, ~gold, gold | ~gold)
    ]
    assert tuple(round(100 * accuracy, 1) for accuracy in accuracies) == PUBLISHED_ACCURACY[system]


def test_fleiss_kappa_of_the_annotators(shared_data):
    annotations = pd.read_csv(shared_data / "hatecheck" / "test_suite_annotations.csv")
    ratings = annotations.filter(regex=r"^label_\d+$")
    kappa = stats.agreement_interval("fleiss", ratings, clusters=annotations["templ_id"], seed=0)
    assert round(kappa.estimate, 3) == 0.939
    assert 0.9 < kappa.low < kappa.estimate < kappa.high < 0.97
