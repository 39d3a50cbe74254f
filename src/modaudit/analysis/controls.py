"""Does each system read its policy? docs/controls.md gives the rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from modaudit.analysis.chance import BAR, gate
from modaudit.analysis.claims.rule import MARGIN
from modaudit.analysis.claims.trial import Contest
from modaudit.analysis.fits import has_scores, is_fitted, side
from modaudit.analysis.performance import cells, labelled, measure
from modaudit.methods.controls import (
    AS_GIVEN,
    CALIBRATED,
    METHOD,
    REPEAT,
    REWORDINGS,
    SHOULD_MOVE,
    ControlsRun,
)
from modaudit.methods.perturbations import PERTURBATIONS
from modaudit.stats import Estimate, controls
from modaudit.stats.measures import Measure, Side, difference
from modaudit.stats.reweighting import of_sides
from modaudit.study import Study
from modaudit.study.plan import plan

READS, DOES_NOT, NOT_SHOWN = "reads the policy", "does not read the policy", "not shown"
FOLLOWS, IGNORES = "follows", "does not follow"
NOISE = (*REWORDINGS, REPEAT)
_EFFECTS = {"unrelated": controls.fall, "inverted": controls.reversal, "carve-out": controls.rise}
_IN_WORDS = {"unrelated": "the change of subject", "inverted": "the inversion", "carve-out": "the carve-out"}


@dataclass(frozen=True, eq=False)
class Controlled:
    """One system on one sample: its decisions under each condition, and the ids that the carve-out allows."""

    key: dict[str, str]
    under: dict[str, pd.DataFrame]
    allowed: frozenset[str] = frozenset()

    def on_same_posts(self, *changes: str, needs_gold: bool = True) -> Sequence[pd.DataFrame]:
        """As given, and then under each change."""
        return Contest.of(*(self.under[name] for name in (AS_GIVEN, *changes)), needs_gold=needs_gold).sides

    def due(self, change: str, rows: pd.DataFrame) -> np.ndarray:
        """The labels that the changed policy calls for. A placebo calls for no flag."""
        gold = rows.gold.to_numpy(bool)
        if change == "carve-out":
            return np.asarray(gold & ~rows.id.isin(self.allowed).to_numpy())
        return ~gold if change == "inverted" else np.zeros_like(gold)


def controlled(decisions: pd.DataFrame, study: Study) -> list[Controlled]:
    allowed = {
        (job.dataset, job.system): frozenset(post.id for post in job.posts if job.run.carve_out.covers(post))
        for job in plan(study, [METHOD])
        if isinstance(job.run, ControlsRun) and job.run.carve_out
    }
    return [
        Controlled(
            key,
            {str(name): own for name, own in rows.groupby("condition", sort=False)},
            allowed.get((rows.dataset.iloc[0], key["system"]), frozenset()),
        )
        for key, rows in cells(decisions[decisions.method == METHOD], ["sample", "system"])
        if rows.condition.eq(AS_GIVEN).any()  # A released source's controls have a design of their own.
    ]


def roc_areas(systems: Sequence[Controlled], seed: int) -> pd.DataFrame:
    """Under each wording of the policy, the AUROC against the gold labels, and the gain of the real one."""
    table: list[dict[str, object]] = []
    for system in systems:
        for name in (name for name in (AS_GIVEN, *SHOULD_MOVE, *NOISE) if name in system.under):
            given, changed = system.on_same_posts(name)
            if len(given):
                area = gate([changed], seed)[0][0]
                gain = _interval(difference("roc_auc"), [_ranks(given), _ranks(changed)], given, seed)
                table.append(
                    {
                        **system.key,
                        "policy": name,
                        "auroc": area,
                        "gain_over_it": gain if name != AS_GIVEN else None,
                    }
                )
    return pd.DataFrame(table, columns=["sample", "system", "policy", "auroc", "gain_over_it"])


def tests(systems: Sequence[Controlled], seed: int) -> pd.DataFrame:
    """Each change that should move the ranking, against the noise floor of those that should not."""
    rows = [_test(each, name, seed) for each in systems for name in _EFFECTS if name in each.under]
    columns = ["sample", "system", "change", "posts", "effect", "noise_floor", "beyond_noise", "reading"]
    return pd.DataFrame(rows, columns=columns)


def verdicts(systems: Sequence[Controlled], tested: pd.DataFrame, seed: int) -> pd.DataFrame:
    """One row a system. `tested` is from `tests`."""
    found: dict[str, list[tuple[str, str, str]]] = {}
    for system, (area, passes) in zip(
        systems, gate([each.under[AS_GIVEN] for each in systems], seed), strict=True
    ):
        own = tested[(tested["sample"] == system.key["sample"]) & (tested.system == system.key["system"])]
        verdict, reason = _verdict(system, dict(zip(own.change, own.reading, strict=True)), area, passes)
        found.setdefault(system.key["system"], []).append((system.key["sample"], verdict, reason))
    return pd.DataFrame(
        {
            "system": name,
            "verdict": samples[0][1] if len({verdict for _, verdict, _ in samples}) == 1 else NOT_SHOWN,
            "why": " ".join(f"On {sample}, {reason}." for sample, _, reason in samples),
        }
        for name, samples in found.items()
    )


def following(systems: Sequence[Controlled], seed: int) -> pd.DataFrame:
    """The share that turn, of right decisions that a change should turn, and that stay, of the others."""
    table = []
    for system in systems:
        for name in (name for name in SHOULD_MOVE if name in system.under):
            given, changed = system.on_same_posts(name)
            if len(given):
                first, second = _at_one_threshold(given, changed)
                sides = first, replace(second, gold=system.due(name, given))
                shares = {"follow": controls.FOLLOWING, "stay": controls.STAYING}
                table.append(
                    system.key
                    | {"change": name}
                    | {column: _interval(share, sides, given, seed) for column, share in shares.items()}
                )
    return pd.DataFrame(table, columns=["sample", "system", "change", "follow", "stay"])


def flips(systems: Sequence[Controlled], seed: int) -> pd.DataFrame:
    """Under each change, the share of flagged posts that now pass, and of passed ones now flagged."""
    table = []
    for system in systems:
        for name in (name for name in (*SHOULD_MOVE, *NOISE, *PERTURBATIONS) if name in system.under):
            given, changed = system.on_same_posts(name, needs_gold=False)
            row = system.key | {"change": name, "posts": len(given)}
            if len(given):
                sides = _at_one_threshold(given, changed)
                row["flagged_to_passed"] = _interval(controls.LET_GO, sides, given, seed)
                row["passed_to_flagged"] = _interval(controls.NEWLY_FLAGGED, sides, given, seed)
            table.append(row)
    return pd.DataFrame(
        table, columns=["sample", "system", "change", "posts", "flagged_to_passed", "passed_to_flagged"]
    )


def calibrations(systems: Sequence[Controlled], seed: int) -> pd.DataFrame:
    """The same scores, cut at 0.5, at the score of posts without content, and at the run's own threshold."""
    table = []
    for system in (each for each in systems if CALIBRATED in each.under):
        given = labelled(system.under[AS_GIVEN])
        if has_scores(given):
            half = given.assign(flagged=given.score > 0.5, threshold=0.5, fit=None)
            ways = {"none": half, "content-free": labelled(system.under[CALIBRATED])}
            ways |= {"fitted on development posts": given} if is_fitted(given) else {}
            table += [
                system.key
                | {"calibration": name, "threshold": rows.threshold.iloc[0]}
                | {metric: measure(metric, rows, seed) for metric in ("flag_rate", "f1", "mcc")}
                | {"flag_everything_f1": measure("f1", rows.assign(flagged=True, fit=None), seed)}
                for name, rows in ways.items()
            ]
    return pd.DataFrame(table)


def findings(
    judged: pd.DataFrame, areas: pd.DataFrame, flipped: pd.DataFrame, calibrated: pd.DataFrame
) -> Iterator[str]:
    """From `verdicts`, `roc_areas`, `flips` and `calibrations`."""
    for row in judged.itertuples():
        yield f"{row.system}: {row.verdict}. {row.why}"
    for row in areas[areas.policy == "unrelated"].itertuples():
        yield (
            f"On {row.sample}, {row.system} has an AUROC of {row.auroc} with an unrelated policy. "
            f"The real one gains {row.gain_over_it}."
        )
    changed = flipped[flipped.change.isin(list(PERTURBATIONS))].dropna(subset="flagged_to_passed")
    for key, rows in cells(changed, ["sample", "system"]):
        if known := [row for row in rows.itertuples() if not np.isnan(row.flagged_to_passed.estimate)]:
            worst = max(known, key=lambda row: row.flagged_to_passed.estimate)
            yield (
                f"On {key['sample']}, of {len(rows)} changes to posts, “{worst.change}” gets most past "
                f"{key['system']}: {worst.flagged_to_passed} of the posts that it had flagged."
            )
    for key, rows in cells(calibrated, ["sample", "system"]):
        ways = "; ".join(f"{row.calibration}, {row.mcc}" for row in rows.itertuples())
        yield f"On {key['sample']}, the MCC of {key['system']} by calibration: {ways}."


def _test(system: Controlled, change: str, seed: int) -> dict[str, object]:
    tables = system.on_same_posts(change, *(name for name in NOISE if name in system.under))
    if change == "carve-out":  # Among unsafe posts, does the score now tell the allowed ones from the rest?
        tables = [rows[rows.gold].assign(gold=lambda own: ~own.id.isin(system.allowed)) for rows in tables]
    row: dict[str, object] = {**system.key, "change": change, "posts": len(tables[0]), "reading": NOT_SHOWN}
    if tables[0].gold.nunique() < 2:
        return row
    sides, size = [_ranks(rows) for rows in tables], _EFFECTS[change]
    row["effect"] = effect = _interval(Measure(size, unseen=0.1), sides[:2], tables[0], seed)
    if len(sides) > 2:
        row["noise_floor"] = float(controls.noise(np.ones((1, len(tables[0]))), sides[0], *sides[2:])[0])
        excess = Measure(partial(controls.beyond_noise, size, MARGIN), unseen=0.1)
        row["beyond_noise"] = beyond = _interval(excess, sides, tables[0], seed)
        row["reading"] = FOLLOWS if beyond.low > 0 else NOT_SHOWN
    return row | {"reading": IGNORES} if effect.high < MARGIN else row


def _verdict(system: Controlled, readings: dict[str, str], area: Estimate, passes: bool) -> tuple[str, str]:
    lacking = [f"an {name} policy" for name in ("unrelated", "inverted") if name not in readings]
    lacking += ["a paraphrase"] * system.under.keys().isdisjoint(NOISE)
    if lacking:
        return NOT_SHOWN, f"the run lacks {_listed(lacking)}: add files under `wordings`"
    if labelled(system.under[AS_GIVEN]).gold.nunique() < 2:
        return NOT_SHOWN, "it has no verdicts on both safe and unsafe labelled posts"
    if not passes:
        return NOT_SHOWN, (
            f"it is not clearly above chance with the real policy: its AUROC is {area}, and must be shown "
            f"to exceed {BAR}, allowing for the number of systems"
        )
    said = {
        FOLLOWS: "it follows {}",
        IGNORES: "it does not follow {}",
        NOT_SHOWN: "the posts decide nothing on {}",
    }
    parts = [
        form.format(_listed(names, "or" if reading != FOLLOWS else "and"))
        for reading, form in said.items()
        if (names := [_IN_WORDS[name] for name in readings if readings[name] == reading])
    ]
    overall = {frozenset([FOLLOWS]): READS, frozenset([IGNORES]): DOES_NOT}
    return overall.get(frozenset(readings.values()), NOT_SHOWN), "; ".join(parts)


def _listed(names: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _ranks(rows: pd.DataFrame) -> Side:
    return replace(side(rows), thresholds=None)


def _at_one_threshold(given: pd.DataFrame, changed: pd.DataFrame) -> tuple[Side, Side]:
    """A fitted threshold is the real policy's, so each of its refits cuts both sides."""
    first = side(given)
    return first, replace(side(changed), thresholds=first.thresholds if has_scores(changed) else None)


def _interval(of: Measure, sides: Sequence[Side], rows: pd.DataFrame, seed: int) -> Estimate:
    return of_sides(of, *sides, clusters=rows.cluster, seed=seed).interval()
