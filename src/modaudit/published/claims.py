"""ModerationBench's five key findings, split into claims that its printed numbers can test.

The split and the wording are this project's. Comparisons are on Random Posts, where the findings are stated.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from modaudit.published.intervals import only_matrix
from modaudit.published.overlaps import compare_f1
from modaudit.published.tables import printed, printed_subsets, stated
from modaudit.published.verdicts import Claim
from modaudit.stats import Estimate, difference_interval, proportion_interval, ratio_interval

POSITIVE = (0.0, math.inf)
BMS = ("BMS", "deployed")
GEMINI = ("gemini3.5", "full policy")


@dataclass(frozen=True)
class KeyFindings:
    """`margin` is the gap in F1 that still counts as level; `tolerance`, the relative slack of "about"."""

    counts: pd.DataFrame
    margin: float
    tolerance: float
    seed: int
    draws: int

    def claims(self) -> list[Claim]:
        return [*self._coverage(), *self._instructions(), *self._details(), *self._examples(), *self._guard()]

    def _coverage(self) -> Iterator[Claim]:
        finding, near = "(a) The platform misses unsafe posts", printed_subsets().loc["Near-moderated"]
        share = proportion_interval(np.arange(near.posts) < near.unsafe, seed=self.seed)
        region = self._about(stated("Near-moderated percent unsafe") / 100)
        yield Claim(finding, "Unsafe share of Near-moderated Posts", region, _one(share))

    def _instructions(self) -> Iterator[Claim]:
        finding = "(b) Instructed models beat the platform"
        for system in self.counts.system[self.counts.setup == "full policy"].unique():
            yield Claim(finding, f"F1, {system} minus BMS", POSITIVE, self._f1((system, "full policy"), BMS))
        region = self._about(stated("F1 ratio of gemini3.5 to BMS"))
        yield Claim(finding, "F1, gemini3.5 over BMS", region, self._f1(GEMINI, BMS, ratio_interval))
        gap = self._f1(("gemma4", "full policy"), GEMINI)
        yield Claim(finding, "F1, gemma4 minus gemini3.5", (-self.margin, math.inf), gap)

    def _details(self) -> Iterator[Claim]:
        finding = "(c) Policy details help"
        for system, patterns in printed("flag-patterns").groupby("system"):
            ratio, text = (
                _one(_flag_ratio(patterns, self.seed)),
                f"Flags of {system}, with details over without",
            )
            yield Claim(finding, f"{text}: fewer", (-math.inf, 1), ratio)
            yield Claim(finding, f"{text}: about half", self._about(stated("flag ratio with details")), ratio)
        for subset, pairs in printed("agreement").groupby("subset", sort=False):
            gain = (pairs.labels_details - pairs.labels).mean()
            yield Claim(
                finding, f"Mean AC1 on {subset} Posts, with details minus without", POSITIVE, _bare(gain)
            )
        region = self._about(stated("largest percent gain in F1 with details") / 100)
        yield Claim(finding, "Largest relative gain in F1 with details", region, _bare(math.nan))

    def _examples(self) -> Iterator[Claim]:
        finding = "(d) Examples match instructions, at a cost"
        gap = self._f1(("gemini3.5", "examples"), GEMINI)
        yield Claim(finding, "F1 of gemini3.5, examples minus full policy", (-self.margin, self.margin), gap)
        ratios = cost_ratios().set_index(["system", "unit"]).ratio
        slower = (stated("open-weight time ratio with examples"), math.inf)
        dearer = self._about(stated("frontier cost and time ratio with examples"))
        for what, system, unit, region in [
            ("Time", "gemma4", "seconds a post", slower),
            ("Time", "gemini3.5", "seconds a post", dearer),
            ("Cost", "gemini3.5", "US dollars a run", dearer),
        ]:
            text = f"{what} of {system}, examples over full policy"
            yield Claim(finding, text, region, _bare(ratios[system, unit]))

    def _guard(self) -> Iterator[Claim]:
        finding = "(e) llama-guard trails its base model"
        for setup in ("own policy", "Bluesky policy"):
            gap = self._f1(("llama4", "Bluesky policy"), ("llama-guard", setup))
            yield Claim(finding, f"F1, llama4 minus llama-guard ({setup})", POSITIVE, gap)

    def _f1(
        self, a: tuple[str, str], b: tuple[str, str], interval: Callable[..., Estimate] = difference_interval
    ) -> pd.DataFrame:
        first, second = (only_matrix(self.counts, "Random", *row) for row in (a, b))
        return compare_f1(first, second, interval, seed=self.seed, draws=self.draws)

    def _about(self, value: float) -> tuple[float, float]:
        return value * (1 - self.tolerance), value * (1 + self.tolerance)


def cost_ratios() -> pd.DataFrame:
    """What prototypical examples cost each model, as a multiple of what the full policy costs it."""
    costs = printed("costs")[["system", "unit", "full_policy", "prototypical"]]
    return costs.assign(ratio=costs.prototypical / costs.full_policy)


def _flag_ratio(patterns: pd.DataFrame, seed: int) -> Estimate:
    """Figure 11 prints how the policy levels overlap, so this pairing is known."""
    posts = patterns.loc[patterns.index.repeat(patterns.posts)]
    any_gold = np.zeros(len(posts), dtype=bool)  # a flag rate does not look at it
    return ratio_interval("flag_rate", any_gold, posts.labels_details == 1, posts.labels == 1, seed=seed)


def _one(estimate: Estimate) -> pd.DataFrame:
    return pd.DataFrame([asdict(estimate)])


def _bare(value: float) -> pd.DataFrame:
    return pd.DataFrame([{"estimate": value, "low": math.nan, "high": math.nan, "method": "no interval"}])
