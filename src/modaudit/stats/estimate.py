"""What every interval routine returns."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, the posts behind it and the interval's method. NaN means undefined."""

    estimate: float
    low: float
    high: float
    n: int
    method: str

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        """A format such as `.3f` or `.1%` applies to all three numbers."""
        if math.isnan(self.estimate):
            return "undefined"
        estimate, low, high = (
            format(value, spec or "z.2f") for value in (self.estimate, self.low, self.high)
        )
        return f"{estimate} (no interval)" if math.isnan(self.low) else f"{estimate} ({low} to {high})"


def undefined(n: int) -> Estimate:
    return Estimate(math.nan, math.nan, math.nan, n, "undefined")
