"""The rule that turns a claim and its evidence into a verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

STANDING = ("supported", "holds as printed")


@dataclass(frozen=True)
class Claim:
    """A statement that some quantity lies strictly within `region`.

    `evidence` has an `estimate`, `low`, `high` and `method` for each possible overlap, or one row if
    nothing is unknown. The ends are NaN where print allows no interval, and the estimate too where the
    paper only plots the quantity.
    """

    finding: str
    text: str
    region: tuple[float, float]
    evidence: pd.DataFrame

    @property
    def verdict(self) -> str:
        (least, most), evidence = self.region, self.evidence
        if evidence.estimate.isna().any():
            return "not printed"
        if evidence.low.isna().any():
            return "holds as printed" if least < evidence.estimate.iloc[0] < most else "differs as printed"
        if self.inside.all():
            return "supported"
        if ((evidence.high <= least) | (evidence.low >= most)).all():
            return "contradicted"
        return "depends on the overlap" if self.inside.any() else "not shown"

    @property
    def inside(self) -> pd.Series:
        """Whether each interval lies wholly within the region."""
        return (self.region[0] < self.evidence.low) & (self.evidence.high < self.region[1])


def claim_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row for each claim. `low` to `high` spans all of its intervals; every one holds the inner ends."""
    return pd.DataFrame(
        {
            "finding": claim.finding,
            "claim": claim.text,
            "needs": _in_words(*claim.region),
            "estimate": claim.evidence.estimate.iloc[0],
            "low": claim.evidence.low.min(),
            "high": claim.evidence.high.max(),
            "inner_low": claim.evidence.low.max(),
            "inner_high": claim.evidence.high.min(),
            "intervals": claim.evidence.low.count(),
            "inside": claim.inside.sum(),
            "method": claim.evidence.method.iloc[0],
            "verdict": claim.verdict,
        }
        for claim in claims
    )


def finding_verdicts(claims: pd.DataFrame) -> pd.DataFrame:
    """A finding is supported if all of its claims stand, partly if some do, and else not supported."""
    stands = claims.verdict.isin(STANDING).groupby(claims.finding, sort=False)
    verdict = stands.mean().map(
        lambda share: {0: "not supported", 1: "supported"}.get(share, "partly supported")
    )
    return pd.DataFrame({"claims": stands.size(), "standing": stands.sum(), "verdict": verdict}).reset_index()


def _in_words(least: float, most: float) -> str:
    if most == math.inf:
        return f"above {least:.3g}"
    return f"below {most:.3g}" if least == -math.inf else f"{least:.3g} to {most:.3g}"
