"""How often each 95% interval holds the truth, and how often each test raises a false alarm.

Prints the tables of docs/statistics.md. Name some rows (`f1 ndi`) to run only those.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from modaudit import stats

CORRELATION = 0.3  # between the latent values of two posts in one cluster
POPULATION = 1_000_000  # posts from which the true values are computed
DRAWS = 1_000
SHUFFLES = 99


@dataclass(frozen=True)
class Scenario:
    posts: int
    prevalence: float
    cluster_size: int = 1

    def __str__(self) -> str:
        size = (
            f"{self.posts // self.cluster_size} x {self.cluster_size}"
            if self.cluster_size > 1
            else self.posts
        )
        return f"{size}, {self.prevalence:.1%}".replace(".0%", "%")


SCENARIOS = [
    Scenario(1000, 0.024),
    Scenario(1000, 0.35),
    Scenario(64, 0.35),
    Scenario(1000, 0.024, 8),
    Scenario(1000, 0.35, 8),
    Scenario(240, 0.35, 8),
    Scenario(80, 0.35, 8),
]


class Sample:
    """Posts, and systems that see each post's class through noise. Half of that noise they share.

    A is better than B and C, which are equally good. Each of the `unrelated` systems flags at its own
    rate whatever the post; the `separate` ones follow the gold label but share no noise.
    """

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.rng = scenario, rng
        self.clusters = np.arange(scenario.posts) // scenario.cluster_size
        cut = -special.ndtri(scenario.prevalence)
        self.gold = self.noise() > cut
        shared = self.noise()
        seen = [skill * self.gold + (shared + self.noise()) / math.sqrt(2) for skill in (2.4, 1.9, 1.9)]
        threshold = 1 + cut / 2
        self.scores = special.expit(2 * (seen[0] - threshold))
        self.labels = np.column_stack(seen) > threshold
        self.a, self.b, self.c = self.labels.T
        self.unrelated = np.column_stack([self.noise() > cut + shift for shift in (-0.2, 0, 0.2)])
        self.separate = np.column_stack([2 * self.gold + self.noise() > threshold for _ in range(3)])
        self.how = {"clusters": self.clusters, "seed": rng}
        self.draws = DRAWS

    def noise(self) -> np.ndarray:
        of_cluster = self.rng.standard_normal(self.clusters[-1] + 1)[self.clusters]
        of_post = self.rng.standard_normal(len(self.clusters))
        return math.sqrt(CORRELATION) * of_cluster + math.sqrt(1 - CORRELATION) * of_post


def odds_ratio(s: Sample) -> stats.Estimate:
    """How much likelier A is than B to flag, from the logistic model."""
    is_a = np.repeat([1, 0], len(s.a))
    effects = stats.logistic_effects(np.append(s.a, s.b), {"a": is_a}, clusters=np.tile(s.clusters, 2))
    return effects["a"].odds_ratio


def plain_f1(s: Sample) -> stats.Estimate:
    def f1(cell: np.ndarray) -> float:
        _, fp, fn, tp = np.bincount(cell, minlength=4).tolist()
        return 2 * tp / (2 * tp + fp + fn) if tp + fp + fn else math.nan

    return stats.bootstrap_interval(f1, 2 * s.gold + s.a, draws=s.draws // 5 + 1, **s.how)


def metric(name: str) -> Callable:
    return lambda s: stats.metric_interval(name, s.gold, s.a, draws=s.draws, **s.how)


def paired(interval: Callable, name: str) -> Callable:
    return lambda s: interval(name, s.gold, s.a, s.b, draws=s.draws, **s.how)


def score(name: str) -> Callable:
    return lambda s: stats.score_interval(name, s.gold, s.scores, draws=s.draws // 10 + 1, **s.how)


def agreement(name: str, raters: int) -> Callable:
    return lambda s: stats.agreement_interval(name, s.labels[:, :raters], draws=s.draws, **s.how)


INTERVALS = {
    **{name: metric(name) for name in stats.METRICS if name != "false_negative_rate"},  # 1 - recall
    **{name: score(name) for name in stats.SCORE_METRICS},
    "f1 difference": paired(stats.difference_interval, "f1"),
    "recall difference": paired(stats.difference_interval, "recall"),
    "flag_rate ratio": paired(stats.ratio_interval, "flag_rate"),
    "cohen": agreement("cohen", 2),
    **{name: agreement(name, 3) for name in ("fleiss", "conger", "ac1")},
    "ndi": lambda s: stats.ndi(s.labels, shuffles=1, draws=s.draws, **s.how).index,
    "ndi by gold": lambda s: stats.ndi(s.labels, strata=s.gold, shuffles=1, draws=s.draws, **s.how).index,
    "odds ratio": odds_ratio,
    "f1 by bootstrap_interval": plain_f1,
    "f1, clusters ignored": lambda s: stats.metric_interval("f1", s.gold, s.a, draws=s.draws, seed=s.rng),
}


def false_equivalence(s: Sample) -> bool:
    """The margin is the true gap, so every claim of equivalence is an error."""
    margin = abs(truth("f1 difference", s.scenario.prevalence))
    return stats.equivalence_test("f1", s.gold, s.a, s.b, margin=margin, draws=DRAWS, **s.how).equivalent


def permutation(name: str) -> Callable:
    return lambda s: stats.paired_permutation_test(name, s.gold, s.b, s.c, shuffles=SHUFFLES, **s.how) <= 0.05


def ndi_alarm(labels: np.ndarray, **how: object) -> bool:
    return stats.ndi(labels, shuffles=SHUFFLES // 5, draws=1, **how).p <= 0.05


FALSE_ALARMS = {
    "permutation, f1": permutation("f1"),
    "permutation, accuracy": permutation("accuracy"),
    "ndi test": lambda s: ndi_alarm(s.unrelated, **s.how),
    "ndi test by gold": lambda s: ndi_alarm(s.separate, strata=s.gold, **s.how),
    "equivalence, f1": false_equivalence,
    "mcnemar, clusters ignored": lambda s: stats.mcnemar_test(s.gold, s.b, s.c) <= 0.05,
    "ndi test, clusters ignored": lambda s: ndi_alarm(s.unrelated, seed=s.rng),
}


@cache
def population(prevalence: float) -> Sample:
    sample = Sample(Scenario(POPULATION, prevalence), np.random.default_rng(0))
    sample.draws = 1
    return sample


@cache
def truth(row: str, prevalence: float) -> float:
    """Clusters leave each post's distribution as it is, so one population serves every scenario."""
    everyone = population(prevalence)
    if row == "odds ratio":
        return math.exp(special.logit(everyone.a.mean()) - special.logit(everyone.b.mean()))
    return INTERVALS[row](everyone).estimate


def covers(row: str, sample: Sample) -> float:
    """NaN where no interval is given, since none can then mislead."""
    interval = INTERVALS[row](sample)
    true = truth(row, sample.scenario.prevalence)
    return math.nan if math.isnan(interval.low) else interval.low <= true <= interval.high


def rate(outcome: Callable[[str, Sample], float], row: str, scenario: Scenario, repeats: int) -> float:
    rng = np.random.default_rng(SCENARIOS.index(scenario) + 1)
    return 100 * np.nanmean([outcome(row, Sample(scenario, rng)) for _ in range(repeats)])


def print_table(
    title: str, rows: list[str], outcome: Callable, aim: tuple[float, float], repeats: int
) -> None:
    print(f"\n| {title} | {' | '.join(map(str, SCENARIOS))} |\n|---|{'--:|' * len(SCENARIOS)}")
    for row in rows:
        rates = [round(rate(outcome, row, scenario, repeats), 1) for scenario in SCENARIOS]
        shown = [f"{value}" if aim[0] <= value <= aim[1] else f"**{value}**" for value in rates]
        print(f"| {row} | {' | '.join(shown)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*INTERVALS, *FALSE_ALARMS])
    parser.add_argument("--repeats", type=int, default=1_000, help="samples for each cell")
    options = parser.parse_args()
    if unknown := set(options.rows) - {*INTERVALS, *FALSE_ALARMS}:
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    intervals, tests = ([row for row in table if row in options.rows] for table in (INTERVALS, FALSE_ALARMS))
    print_table("Coverage, %", intervals, covers, (93, 97), options.repeats)
    print_table("False alarms, %", tests, lambda row, s: FALSE_ALARMS[row](s), (0, 6), 2 * options.repeats)


if __name__ == "__main__":
    main()
