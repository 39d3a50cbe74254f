"""One contrast's comparisons on one source, and their pooled value with any of them left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from modaudit.analysis.large.contrasts import Choice, Contrast
from modaudit.analysis.large.sources import Setup, Source, Subset
from modaudit.stats import Estimate
from modaudit.stats.many_models import STATISTICS, Pool, Term, at_prevalence, chance_agreement
from modaudit.stats.reweighting import Reweighted

KINDS = ("model", "family", "subset")


@dataclass(frozen=True)
class _Pairing:
    """The setups on each side, and the models that they stand for. One of a group has an empty side."""

    first: tuple[Setup, ...]
    second: tuple[Setup, ...]
    models: tuple[str, ...]


class Comparisons:
    """With a `prevalence`, posts are reweighted to that share of unsafe ones."""

    def __init__(
        self, source: Source, contrast: Contrast, prevalence: float | None, placebo: bool = False
    ) -> None:
        self._source, self._contrast, self._prevalence = source, contrast, prevalence
        self._placebo, self._rng = contrast.placebo if placebo else None, np.random.default_rng(source.seed)
        made = [
            (term, pairing.models, self._passes(subset, pairing))
            for subset in source.subsets
            for pairing in _pairings(subset, contrast)
            for term in self._terms(subset, pairing)
        ]
        self._units = [
            {"model": models, "family": term.families, "subset": (term.subset,)} for term, models, _ in made
        ]
        self.is_first = np.array([term.is_first for term, *_ in made])
        self.passing = np.array([passes for *_, passes in made])
        designs = {subset.name: subset.drawn.design for subset in source.subsets}
        self._pool = Pool([term for term, *_ in made], designs, contrast.ratio, source.seed)
        self.beats_chance = self._pool.has_both_sides(self.passing)

    def pooled(self, by_family: bool = True) -> Reweighted:
        """Of the comparisons that pass the chance gate or, if none does, of all."""
        return self._pool.pooled(self.passing | (not self.beats_chance), by_family and self._contrast.general)

    def names(self, kind: str, among: np.ndarray) -> list[str]:
        return list(dict.fromkeys(name for at in np.flatnonzero(among) for name in self._units[at][kind]))

    def without_each(self) -> Iterator[tuple[str, str, Estimate]]:
        """A unit that every comparison needs cannot be left out. One that every counted one needs can."""
        for kind in KINDS:
            for name in self.names(kind, self.passing):
                if self._pool.has_both_sides(others := ~self._involves(kind, name)):
                    yield (
                        kind,
                        name,
                        self._pool.pooled(others & self.passing, self._contrast.general).interval(),
                    )

    def each_model(self) -> Iterator[tuple[str, bool, Estimate]]:
        """Whether it beats chance, and its own value. Among groups, it meets the whole second one."""
        rivals = (
            ~self.is_first & (self.passing | (not self.beats_chance)) & (self._contrast.pairing == "groups")
        )
        for name in self.names("model", self.is_first):
            own = self._involves("model", name)
            passes = bool((own & self.passing).any())
            yield (
                name,
                passes,
                self._pool.pooled(own & (self.passing | (not passes)) | rivals, False).interval(),
            )

    def each_subset(self) -> Iterator[tuple[str, Estimate]]:
        for name in self.names("subset", self.passing):
            own = self._involves("subset", name) & self.passing
            yield name, self._pool.pooled(own, self._contrast.general).interval()

    def _involves(self, kind: str, name: str) -> np.ndarray:
        return np.array([name in units[kind] for units in self._units])

    def _passes(self, subset: Subset, pairing: _Pairing) -> bool:
        judged = (setup for side in self._contrast.gated for setup in getattr(pairing, side))
        return all((subset.name, setup) in self._source.above_chance for setup in judged)

    def _terms(self, subset: Subset, pairing: _Pairing) -> Iterator[Term]:
        contrast = self._contrast
        first = [self._flags(subset, setup, contrast.first) for setup in pairing.first]
        second = [self._flags(subset, setup, contrast.second) for setup in pairing.second]
        kept = np.asarray(~np.isnan([*first, *second]).any(axis=0))
        if contrast.only_labelled_by:
            kept &= (subset.extra.labelled_by == contrast.only_labelled_by).to_numpy()
        first, second = self._with_placebo(
            [each == 1 for each in first], [each == 1 for each in second], kept
        )
        if contrast.measure == "excess_collapse":
            differ = subset.gold != subset.gold_under(contrast.first.condition)
            sides = [([differ, first[0] == second[0]], STATISTICS["recall"])]
            sides += [([subset.gold, *first, *second], chance_agreement)]
        else:
            statistic = at_prevalence(STATISTICS[contrast.measure], self._prevalence)
            sides = [([subset.gold, *flags], statistic) for flags in (first, second)]
        families = tuple(self._source.families[name] for name in pairing.models)
        for is_first, (bits, statistic) in zip((True, False), sides, strict=True):
            if len(bits) > 1:
                values = subset.drawn.ends(statistic, subset.drawn.tables(bits, kept))
                yield Term(is_first, subset.name, int(kept.sum()), families, values)

    def _flags(self, subset: Subset, setup: Setup, choice: Choice) -> np.ndarray:
        if choice.threshold:
            return subset.cut_anew(setup, choice.threshold, self._prevalence, self._source.seed)
        return np.nan_to_num(subset.flags[setup]) if self._contrast.unparsed_as_safe else subset.flags[setup]

    def _with_placebo(
        self, first: list[np.ndarray], second: list[np.ndarray], kept: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        if self._placebo == "shuffled":
            return [self._rng.permutation(each) for each in first], second
        if self._placebo == "swapped":
            swapped = self._rng.random(len(kept)) < 0.5
            return list(np.where(swapped, second, first)), list(np.where(swapped, first, second))
        if self._placebo == "matched rate":
            return first, [self._matched(own, other, kept) for own, other in zip(second, first, strict=True)]
        return first, second

    def _matched(self, flags: np.ndarray, model: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Changed at random until they are as many as the model's."""
        surplus = int(flags[kept].sum() - model[kept].sum())
        changed = self._rng.choice(
            np.flatnonzero(kept & (flags == (surplus > 0))), abs(surplus), replace=False
        )
        return np.asarray(flags ^ np.isin(np.arange(len(flags)), changed))


def _pairings(subset: Subset, contrast: Contrast) -> list[_Pairing]:
    firsts, seconds = subset.chosen(contrast.first), subset.chosen(contrast.second)
    if contrast.pairing == "groups":
        return [_Pairing((each,), (), each[:1]) for each in firsts] + [
            _Pairing((), (each,), each[:1]) for each in seconds
        ]
    if contrast.pairing == "rival":
        return [_Pairing((first,), (second,), first[:1]) for first, second in product(firsts, seconds)]
    both = [(first, second) for first, second in product(firsts, seconds) if first[0] == second[0]]
    return [
        _Pairing(tuple(a for a, _ in each), tuple(b for _, b in each), tuple(a[0] for a, _ in each))
        for each in combinations(both, 2 if contrast.pairing == "pairs" else 1)
    ]
