"""Notebook 13's findings, in sentences computed from its tables."""

from collections.abc import Iterator

import pandas as pd

from modaudit.analysis.claims.table import claims
from modaudit.analysis.large.verdicts import AS_RELEASED, REWEIGHTED, in_short, papers_prevalence
from modaudit.analysis.performance import SIGNIFICANT

_OWN_QUESTION = "A fuller policy makes models' errors more alike"


def claim_findings(verdicts: pd.DataFrame) -> Iterator[str]:
    known = claims()
    for key, rows in verdicts.groupby("id", sort=False):
        parts = [f"{key}. {in_short(known[str(key)]) if key in known else _OWN_QUESTION}."]
        for posts, own in rows.groupby("posts", sort=False):
            opening = "As released" if posts == AS_RELEASED else f"At {papers_prevalence():.1%} unsafe"
            each = (f"{row.verdict} on {row.data}, {row.value}" for row in own.itertuples())
            parts.append(f"{opening}: {'; '.join(each)}.")
        yield " ".join(parts)


def reweighting_changes(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The contrasts whose verdict changes, or whose estimate crosses a bound of the claim's range."""
    sides = (
        verdicts.loc[verdicts.posts == name, ["id", "data", "value", "verdict"]]
        for name in (AS_RELEASED, REWEIGHTED)
    )
    both, known = next(sides).merge(next(sides), on=["id", "data"], suffixes=("", "_reweighted")), claims()
    crosses = [
        len({known[key].low < each.estimate < known[key].high for each in values}) > 1
        for key, *values in zip(both.id, both.value, both.value_reweighted, strict=True)
    ]
    return both[(both.verdict != both.verdict_reweighted) | pd.Series(crosses)]


def threshold_shares(tried: pd.DataFrame) -> pd.DataFrame:
    """How much of the models' lead over the deployed system goes when that system's threshold is tuned."""
    own = tried[tried.id == "M2"].set_index(["data", "posts"])
    tuned = own.value[own.choice == "a tuned threshold"]
    lead = own.value[own.choice == "as written"].loc[tuned.index]
    shares = [1 - b.estimate / a.estimate if a.low > 0 else None for a, b in zip(lead, tuned, strict=True)]
    return pd.DataFrame({"lead": lead, "lead_when_tuned": tuned}).assign(share_owed=shares).reset_index()


def threshold_findings(shares: pd.DataFrame) -> Iterator[str]:
    for row in shares[shares.posts == AS_RELEASED].itertuples():
        yield (
            f"On {row.data}, the models' lead in F1 over the deployed system is {row.lead}, "
            f"and {row.lead_when_tuned} once its threshold is tuned."
        )


def rank_findings(changes: pd.DataFrame) -> Iterator[str]:
    taus = (
        f"{row.kendall_tau:z.2f} by F1 and {row.tau_by_mcc:z.2f} by MCC on {row.data} ({row.systems} systems)"
        for row in changes.itertuples()
    )
    yield f"Kendall's tau between the rankings as released and reweighted is {'; '.join(taus)}."


def error_findings(shared: pd.DataFrame) -> Iterator[str]:
    values = [each.estimate for each in shared.ndi]
    yield (
        f"Models {'are not always shown to ' * bool(shared.p.max() > SIGNIFICANT)}err on the same "
        f"posts: within gold labels, NDI is {min(values):.2f} to {max(values):.2f}, where unrelated errors "
        f"give 1. Over {len(shared)} samples, the largest permutation p is {shared.p.max():.2g}."
    )


def steering_findings(steered: pd.DataFrame) -> Iterator[str]:
    for policy, rows in steered.groupby("policy", sort=False):
        totals = rows.groupby("model")[["let_go", "caught"]].sum()
        each = (f"{row.Index} {row.let_go} of {row.caught}" for row in totals.itertuples())
        yield f"Caught posts that are let go when the policy is {policy}: {', '.join(each)}."
