from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def judged():
    """600 posts in clusters of six, a better system A with its scores, and a worse system B."""
    rng = np.random.default_rng(1)
    gold = rng.random(600) < 0.4
    scores = np.round(0.3 * gold + 0.7 * rng.random(600), 2)  # rounded, so that scores tie
    b = gold ^ (rng.random(600) < 0.38)
    return SimpleNamespace(gold=gold, scores=scores, a=scores > 0.5, b=b, clusters=np.arange(600) // 6)
