"""Prediction-powered inference for a share: PPI++, by Angelopoulos, Duchi and Zrnic (arXiv 2311.01453)."""

import numpy as np

from modaudit.stats.bootstrap import critical_value


def prediction_powered_interval(
    gold: np.ndarray, scores: np.ndarray, unlabelled: np.ndarray, level: float = 0.95
) -> tuple[float, float]:
    """The normal interval of ppi-python's `ppi_mean_ci`, from a uniform sample's labels and scores.

    `unlabelled` holds the other posts' scores. A sample with no unsafe post gives no width.
    """
    spread = np.append(scores, unlabelled).var(ddof=1) * (1 + len(gold) / len(unlabelled))
    trust = np.clip(np.cov(gold, scores, ddof=0)[0, 1] / spread, 0, 1) if spread else 0
    errors = gold - trust * scores
    estimate = trust * unlabelled.mean() + errors.mean()
    variance = trust**2 * unlabelled.var() / len(unlabelled) + errors.var() / len(gold)
    reach = critical_value(level) * np.sqrt(variance)
    return float(estimate - reach), float(estimate + reach)
