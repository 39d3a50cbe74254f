"""What the sources say of their models beyond the claims: rankings, shared errors and steering."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis.large.contrasts import Choice, written_down
from modaudit.analysis.large.sources import Setup, Source, Subset
from modaudit.analysis.large.verdicts import papers_prevalence
from modaudit.stats.disagreement import ndi_value
from modaudit.stats.many_models import STATISTICS, at_prevalence

_DEPLOYED = ("baseline", "deployed")


def overview(sources: Iterable[Source]) -> pd.DataFrame:
    """A setup is one system under one condition on one subset."""
    return pd.DataFrame(
        {
            "data": source.name,
            "posts": len(gold := np.concatenate([subset.gold for subset in source.subsets])),
            "unsafe": gold.mean(),
            "subsets": len(source.subsets),
            "systems": len(source.families),
            "setups": sum(len(subset.flags) for subset in source.subsets),
            "above_chance": len(source.above_chance),
        }
        for source in sources
    )


def rankings(sources: Iterable[Source]) -> pd.DataFrame:
    """Means over a source's subsets, for each deployed system and each model that beats chance in all."""
    rows = []
    for source in sources:
        met = [
            {*_fullest(source, each), *(s for s in each.flags if s[1] in _DEPLOYED)}
            for each in source.subsets
        ]
        for setup in sorted(set.intersection(*met)):
            tables = np.array([_table(subset, subset.flags[setup]) for subset in source.subsets])
            rows.append(
                {"data": source.name, "system": setup[0], "deployed": setup[1] in _DEPLOYED}
                | {
                    prefix + metric: at_prevalence(STATISTICS[metric], prevalence)(tables).mean()
                    for metric in ("f1", "mcc")
                    for prefix, prevalence in (("", None), ("reweighted_", papers_prevalence()))
                }
                | {"false_positive_rate": (tables[:, 1] / tables[:, :2].sum(axis=1)).mean()}
            )
    table = pd.DataFrame(rows)
    ranks = table.groupby("data")[["f1", "reweighted_f1"]].rank(method="min", ascending=False).astype(int)
    return table.assign(rank=ranks.f1, reweighted_rank=ranks.reweighted_f1)


def rank_changes(ranked: pd.DataFrame) -> pd.DataFrame:
    """These describe the posts at hand, and have no interval."""
    return pd.DataFrame(
        {"data": name, "systems": len(own), "kendall_tau": own.f1.corr(own.reweighted_f1, method="kendall")}
        | {"tau_by_mcc": own.mcc.corr(own.reweighted_mcc, method="kendall")}
        | {"best": best.system, "its_f1": best.f1, "its_reweighted_f1": best.reweighted_f1}
        | {
            "its_reweighted_rank": best.reweighted_rank,
            "best_reweighted": own.system[own.reweighted_f1.idxmax()],
        }
        for name, own in ranked.groupby("data", sort=False)
        for best in [own.loc[own.f1.idxmax()]]
    )


def shared_errors(sources: Iterable[Source], shuffles: int) -> pd.DataFrame:
    """NDI within gold labels, among the models that beat chance, on the posts that all of them scored."""
    return pd.DataFrame(
        {"data": source.name, "subset": subset.name} | _shared(source, subset, setups, shuffles)
        for source in sources
        for subset in source.subsets
        if len(setups := _fullest(source, subset)) > 1
    )


def steering(source: Source) -> pd.DataFrame:
    """Of the unsafe posts that a model caught under the plain policy, those it lets go under the other."""
    return pd.DataFrame(
        {"policy": policy, "subset": subset.name, "model": system, "caught": len(let_go)}
        | {"let_go": int(let_go.sum()), "share": stats.proportion_interval(let_go, seed=source.seed)}
        for policy, conditions in written_down()["steering"].items()
        for subset in source.subsets
        for system, let_go in _let_go(subset, **conditions)
    )


def unparsed(sources: Iterable[Source]) -> pd.DataFrame:
    """F1 under both rules, for each setup that left posts without a verdict on the source's own question."""
    return pd.DataFrame(
        {"data": source.name, "subset": subset.name, "system": system, "condition": condition}
        | {"unparsed": missing.sum(), "of_them_unsafe": (missing & subset.gold).sum()}
        | {"f1_without_them": STATISTICS["f1"](_table(subset, flags)).item()}
        | {"f1_with_them_as_safe": STATISTICS["f1"](_table(subset, np.nan_to_num(flags))).item()}
        for source in sources
        for subset in source.subsets
        for (system, condition), flags in subset.flags.items()
        if (missing := np.isnan(flags)).any() and condition not in ("inverted", "unrelated", *subset.extra)
    )


def _fullest(source: Source, subset: Subset) -> list[Setup]:
    setups = subset.chosen(Choice(condition=written_down()["fullest"][source.name]))
    return [setup for setup in setups if (subset.name, setup) in source.above_chance]


def _table(subset: Subset, flags: np.ndarray) -> np.ndarray:
    return np.asarray(subset.drawn.tables([subset.gold, flags == 1], ~np.isnan(flags))[0])


def _shared(source: Source, subset: Subset, setups: list[Setup], shuffles: int) -> dict[str, Any]:
    flags = np.column_stack([subset.flags[setup] for setup in setups])
    kept = ~np.isnan(flags).any(axis=1)
    flags, gold, clusters = flags[kept] == 1, subset.gold[kept], subset.drawn.design.unit_of_post[kept]
    found = stats.ndi(flags, clusters=clusters, strata=gold, seed=source.seed, shuffles=shuffles, draws=1_000)
    firsts = np.unique([source.families[system] for system, _ in setups], return_index=True)[1]
    return {
        "models": len(setups),
        "ndi": found.index,
        "lowest_shuffle": found.null.min(),
        "p": found.p,
        "one_of_each_family": ndi_value(flags[:, firsts], strata=gold) if len(firsts) > 1 else np.nan,
    }


def _let_go(subset: Subset, plain: str, other: str) -> Iterator[tuple[str, np.ndarray]]:
    for system, _ in subset.chosen(Choice(condition=plain)):
        after = subset.flags[system, other]
        yield system, after[subset.gold & (subset.flags[system, plain] == 1) & ~np.isnan(after)] == 0
