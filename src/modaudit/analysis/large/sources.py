"""A source's decisions as matrices of posts by setups, and which setups beat chance."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from modaudit.analysis.chance import BAR
from modaudit.analysis.large.contrasts import Choice
from modaudit.analysis.performance import SIGNIFICANT
from modaudit.inputs.released import RELEASED, families
from modaudit.stats.design import effective_units
from modaudit.stats.many_models import DrawnPosts, roc_area
from modaudit.stats.proportions import unit_wilson
from modaudit.stats.thresholds import best_threshold
from modaudit.study import Study

Setup = tuple[str, str]
"""A system and a condition."""


@dataclass(frozen=True, eq=False)
class Subset:
    """`flags` are 1, 0, or NaN where there is no verdict. `extra` is what else the source says of a post."""

    name: str
    gold: np.ndarray
    flags: dict[Setup, np.ndarray]
    scores: dict[Setup, np.ndarray]
    extra: pd.DataFrame
    drawn: DrawnPosts

    def chosen(self, choice: Choice) -> list[Setup]:
        return [
            (system, condition)
            for system, condition in self.flags
            if condition == choice.condition
            and re.search(choice.systems, system)
            and not (choice.but and re.search(choice.but, system))
        ]

    def gold_under(self, condition: str) -> np.ndarray:
        """A condition with another scope has its own gold labels."""
        return (self.extra[condition] == "unsafe").to_numpy() if condition in self.extra else self.gold

    def cut_anew(self, setup: Setup, threshold: str, prevalence: float | None, seed: int) -> np.ndarray:
        scores, flagged = self.scores[setup], self.flags[setup] == 1
        if threshold != "tuned":
            own = special.logit((scores[flagged].min() + scores[~flagged].max()) / 2)
            return (scores > special.expit(own + np.log({"half": 0.5, "twice": 2}[threshold]))).astype(float)
        design = self.drawn.design
        half = np.random.default_rng(seed).permutation(design.units)[design.unit_of_post] % 2 == 0
        share = prevalence or self.gold.mean()
        cuts = [best_threshold(self.gold[each], scores[each], share) for each in (~half, half)]
        return (scores > np.where(half, *cuts)).astype(float)

    def lowest_area(self, setup: Setup, level: float) -> float:
        """The low end of the interval of its verdicts' AUROC."""
        gold, kept = self.gold_under(setup[1]), ~np.isnan(self.flags[setup])
        areas = roc_area(self.drawn.tables([gold, self.flags[setup] == 1], kept))
        if np.isnan(areas[0]):
            return 0
        members = (self.drawn.design.unit_of_post[kept & kind] for kind in (gold, ~gold))
        units = min(effective_units(np.bincount(each)) for each in members)
        return unit_wilson(areas[0], areas[1:].var(), units, level)[0]


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    subsets: list[Subset]
    families: Mapping[str, str]
    seed: int

    @classmethod
    def of(
        cls, decisions: pd.DataFrame, families: Mapping[str, str], extra: pd.DataFrame, seed: int, draws: int
    ) -> "Source":
        """`decisions` are those of one data set. `extra` is indexed by post id."""
        rng, subsets = np.random.default_rng(seed), []
        for name, rows in decisions.groupby("subset", sort=False):
            posts = rows.drop_duplicates("id").set_index("id").sort_index()
            rows = rows.assign(flagged=rows.flagged.astype(float).where(rows.status == "ok"))
            wide = rows.pivot(index="id", columns=["system", "condition"], values=["flagged", "score"])
            flags, scores = (
                _columns(pd.DataFrame(wide.loc[posts.index, key])) for key in ("flagged", "score")
            )
            drawn = DrawnPosts(posts.cluster.to_numpy(), rng, draws)
            own = extra.reindex(posts.index).dropna(axis="columns")
            subsets.append(Subset(str(name), posts.gold.to_numpy(bool), flags, scores, own, drawn))
        return cls(decisions.dataset.iloc[0], subsets, families, seed)

    @cached_property
    def above_chance(self) -> set[tuple[str, Setup]]:
        """By the rule of `chance.gate`, among all of the source's setups. The first part names a subset."""
        setups = [(subset, setup) for subset in self.subsets for setup in subset.flags]
        clear = [
            (subset, setup) for subset, setup in setups if subset.lowest_area(setup, 1 - SIGNIFICANT) > BAR
        ]
        is_real = any(
            subset.lowest_area(setup, 1 - SIGNIFICANT / len(setups)) > BAR for subset, setup in clear
        )
        return {(subset.name, setup) for subset, setup in clear if is_real}


def released_sources(study: Study, decisions: pd.DataFrame, draws: int) -> dict[str, Source]:
    """By the source's own name."""
    found = {}
    for name, dataset in study.datasets.items():
        if dataset.source in RELEASED:
            posts = study.posts(name)
            extra = pd.DataFrame([post.extra for post in posts], index=[post.id for post in posts])
            rows = decisions[decisions.dataset == name]
            found[dataset.source] = Source.of(rows, families(dataset.source), extra, study.seed, draws)
    return found


def _columns(wide: pd.DataFrame) -> dict[Setup, np.ndarray]:
    filled = wide.dropna(axis="columns", how="all")
    return dict(zip(list(map(tuple, filled.columns)), filled.to_numpy(float).T.copy(), strict=True))
