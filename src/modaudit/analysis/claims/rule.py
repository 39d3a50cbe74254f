"""What a study finds on a claim, and the rule that makes a verdict of it."""

from dataclasses import dataclass

from modaudit.analysis.verdict import verdict
from modaudit.stats import Estimate

MARGIN = 0.05
UNTESTABLE, INCONCLUSIVE = "not testable here", "inconclusive"


@dataclass(frozen=True)
class Check:
    """The same measure under another choice, of a `kind` such as `threshold`, `model` or `data set`."""

    kind: str
    choice: str
    estimate: Estimate


@dataclass(frozen=True)
class Outcome:
    """What a study found on one claim. `doubt` says why it cannot decide, whatever the interval.

    `skill` names the metric, for a claim that takes the AUROC where there are scores.
    """

    claim: str
    estimate: Estimate | None = None
    remark: str = ""
    doubt: str = ""
    checks: tuple[Check, ...] = ()
    skill: str = ""

    def verdict(self, low: float, high: float) -> str:
        """In the claims table's words, for a claim that holds between `low` and `high`."""
        if self.estimate is None:
            return UNTESTABLE
        return INCONCLUSIVE if self.doubt or self.moved_by(low, high) else reading(self.estimate, low, high)

    def moved_by(self, low: float, high: float) -> list[Check]:
        """The checks whose interval reads otherwise than the study's own."""
        own = self.estimate and reading(self.estimate, low, high)
        return [check for check in self.checks if reading(check.estimate, low, high) != own]


def reading(estimate: Estimate, low: float, high: float) -> str:
    """What one interval says by itself."""
    words = {"supported": "supported", "contradicted": "not supported"}
    return words.get(verdict(estimate, low, high), INCONCLUSIVE)
