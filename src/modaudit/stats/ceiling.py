"""Each rater's reference: the majority of the post's other raters.

`ratings` is posts by raters, and holds 1 for unsafe, 0 for safe, and NaN where a rater gave no verdict.
"""

import numpy as np


def majority_of_others(ratings: np.ndarray) -> np.ndarray:
    """Posts by raters. NaN where that rater gave no verdict, and where the others are tied or absent.

    A majority that included the rater would flatter them. A tie depends on the others alone, so leaving it
    out favours neither the rater nor a system that takes their seat.
    """
    votes = 2 * ratings - 1
    lead = np.nansum(votes, axis=1, keepdims=True) - votes
    return np.where(np.abs(lead) > 0, lead > 0, np.nan)
