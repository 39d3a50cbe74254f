"""A verdict for each claim on each source, by the rule of docs/claims.md, and the tables that show it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill

import pandas as pd

from modaudit.analysis.claims.rule import Check, Outcome, reading
from modaudit.analysis.claims.table import Claim, claims
from modaudit.analysis.claims.trial import AT_CHANCE
from modaudit.analysis.large.comparisons import KINDS, Comparisons
from modaudit.analysis.large.contrasts import Contrast, contrasts
from modaudit.analysis.large.sources import Source
from modaudit.analysis.published import stated
from modaudit.analysis.verdict import in_words
from modaudit.stats import Estimate

AS_RELEASED, REWEIGHTED = "as released", "reweighted"
SUPPORTED, NOT_SUPPORTED = "supported", "not supported"
_MEASURES = {
    "M3": "F1 of open models less that of closed ones",
    "M6": "AC1 between two models' flags, full policy less labels alone",
    "M7": "F1, examples less instructions",
    "M9": "F1 of Llama Guard less that of small open models",
    "M10": "F1 of gpt-oss-safeguard less its base's",
}


def papers_prevalence() -> float:
    return stated("Random percent unsafe") / 100


def in_short(claim: Claim) -> str:
    """Its statement without the paper's random posts, which no source has."""
    statement = re.sub("On random posts, |random ", "", claim.statement)
    return statement[0].upper() + statement[1:]


@dataclass(frozen=True)
class Result:
    """One contrast at one share of unsafe posts. `these_models` resamples the posts alone."""

    contrast: Contrast
    posts: str
    outcome: Outcome
    p: float
    these_models: Estimate
    placebo: Estimate | None
    families: int
    models: list[tuple[str, bool, Estimate]]

    @property
    def verdict(self) -> str:
        return self.outcome.verdict(*self.contrast.holds)

    @property
    def key(self) -> dict[str, str]:
        return {"id": self.contrast.claim, "data": self.contrast.source, "posts": self.posts}

    @property
    def why(self) -> str:
        """The reason for no verdict."""
        if self.verdict in (SUPPORTED, NOT_SUPPORTED) or self.outcome.doubt:
            return self.outcome.doubt
        assert self.outcome.estimate
        if self.reads(self.outcome.estimate) not in (SUPPORTED, NOT_SUPPORTED):
            return "The interval is too wide."
        moved = [check.choice for check in self.outcome.moved_by(*self.contrast.holds)]
        return f"Moved by: {'; '.join(moved[:3])}{f'; {len(moved) - 3} more' * (len(moved) > 3)}."

    def reads(self, estimate: Estimate) -> str:
        return reading(estimate, *self.contrast.holds)


def judge_all(sources: Mapping[str, Source]) -> list[Result]:
    return [
        judge(sources[contrast.source], contrast, prevalence)
        for contrast in contrasts()
        if contrast.source in sources
        for prevalence in [None, papers_prevalence()][: 1 + contrast.reweighted]
    ]


def judge(source: Source, contrast: Contrast, prevalence: float | None = None) -> Result:
    own = Comparisons(source, contrast, prevalence)
    pooled, doubt, placebo = own.pooled(), contrast.doubt, None
    checks = [
        Check(kind, f"without {'the family ' * (kind == 'family')}{name}", estimate)
        for kind, name, estimate in own.without_each()
    ]
    for name in contrast.checks:
        other = Comparisons(source, contrast.under(name), prevalence)
        if other.beats_chance:
            checks.append(Check("choice", name, other.pooled().interval()))
    if not own.beats_chance:
        doubt = f"{AT_CHANCE}."
    elif contrast.placebo and reading(pooled.interval(), *contrast.holds) == SUPPORTED:
        placebo = Comparisons(source, contrast, prevalence, placebo=True).pooled().interval()
        if (reading(placebo, *contrast.holds) == SUPPORTED) != (contrast.placebo == "matched rate"):
            doubt = f"It falls to the placebo ({contrast.placebo})."
    estimate = pooled.interval()
    nearest_bound = min(contrast.holds, key=lambda bound: abs(bound - estimate.estimate))
    return Result(
        contrast,
        REWEIGHTED if prevalence else AS_RELEASED,
        Outcome(contrast.claim, estimate, doubt=doubt, checks=tuple(checks)),
        pooled.p(nearest_bound),
        own.pooled(by_family=False).interval(),
        placebo,
        len(own.names("family", own.passing)),
        list(own.each_model()),
    )


def contrast_table() -> pd.DataFrame:
    return pd.DataFrame(
        {"id": each.claim, "data": each.source, "measure": each.measure}
        | {"first": each.first.condition, "second": each.second.condition, "holds_if": in_words(*each.holds)}
        | {"differs": each.differs}
        for each in contrasts()
    )


def beside_claims(judged: pd.DataFrame) -> pd.DataFrame:
    """ModerationBench's rows of a `verdict_table`, with where each claim holds and the paper's number."""
    rows = []
    for row in judged[judged.id.str.startswith("M")].to_dict("records"):
        claim = claims()[row["id"]]
        number = re.match(r"(?:about )?(-?\d\.\d+)", claim.published)
        measure = _MEASURES.get(row["id"], claim.measure.format("F1"))
        rows.append(
            row
            | {"claim": f"{row['id']}. {fill(in_short(claim), 48)}\n({fill(measure, 52)})"}
            | {"holds_above": claim.low, "holds_below": claim.high}
            | {"paper": float(number[1]) if number else None}
        )
    return pd.DataFrame(rows)


def verdict_table(results: Sequence[Result]) -> pd.DataFrame:
    """`models_for` and `models_against` count the models whose own interval decides the claim."""
    rows = []
    for result in results:
        alone = Counter(result.reads(estimate) for _, passes, estimate in result.models if passes)
        rows.append(
            result.key
            | {"value": result.outcome.estimate, "p": result.p, "verdict": result.verdict, "why": result.why}
            | {"these_models": result.these_models, "families": result.families, "models": alone.total()}
            | {"models_for": alone[SUPPORTED], "models_against": alone[NOT_SUPPORTED]}
        )
    return pd.DataFrame(rows)


def model_table(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        result.key | {"model": name, "beats_chance": passes, "value": estimate}
        for result in results
        for name, passes, estimate in result.models
    )


def subset_table(source: Source, claim: str) -> pd.DataFrame:
    """A claim's value within each subset of a source, as released."""
    contrast = next(each for each in contrasts() if (each.claim, each.source) == (claim, source.name))
    return pd.DataFrame(Comparisons(source, contrast, None).each_subset(), columns=["subset", "value"])


def choice_table(results: Sequence[Result]) -> pd.DataFrame:
    """Each contrast as written, under each other choice, and under its placebo."""

    def tried(result: Result) -> Iterator[tuple[str, Estimate | None]]:
        yield "as written", result.outcome.estimate
        yield from (
            (check.choice, check.estimate) for check in result.outcome.checks if check.kind == "choice"
        )
        yield f"placebo: {result.contrast.placebo}", result.placebo

    return pd.DataFrame(
        result.key | {"choice": choice, "value": estimate, "reads": result.reads(estimate)}
        for result in results
        for choice, estimate in tried(result)
        if estimate
    )


def leave_one_out_table(results: Sequence[Result]) -> pd.DataFrame:
    rows = []
    for result in results:
        whole = result.outcome.estimate
        assert whole
        for kind in KINDS:
            checks = [check for check in result.outcome.checks if check.kind == kind]
            if values := {check.choice: check.estimate.estimate for check in checks if check.estimate.n}:
                left = pd.Series(values)
                rows.append(
                    result.key
                    | {"left_out": kind, "units": len(checks), "lowest": left.min(), "highest": left.max()}
                    | {"moves_most": (left - whole.estimate).abs().idxmax()}
                    | {
                        "read_otherwise": sum(
                            result.reads(each.estimate) != result.reads(whole) for each in checks
                        )
                    }
                )
    return pd.DataFrame(rows)


def source_table(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Sources are not pooled, so to leave one out is to ask which verdicts the others still give."""
    rows = []
    for (claim, posts), own in verdicts.groupby(["id", "posts"], sort=False):
        given = {name: list(own.data[own.verdict == name]) for name in (SUPPORTED, NOT_SUPPORTED)}
        rows.append(
            {"id": claim, "posts": posts, "sources": len(own)}
            | {name.replace(" ", "_") + "_by": ", ".join(names) for name, names in given.items()}
            | {"lost_without": ", ".join(names[0] for names in given.values() if len(names) == 1)}
        )
    return pd.DataFrame(rows)
