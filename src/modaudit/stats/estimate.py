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
        if math.isnan(self.estimate):
            return "undefined"
        if math.isnan(self.low) or math.isnan(self.high):
            return f"{self.estimate:z.2f} (no interval)"
        return f"{self.estimate:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


def undefined(n: int) -> Estimate:
    return Estimate(math.nan, math.nan, math.nan, n, "undefined")
