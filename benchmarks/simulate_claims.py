"""How often each claim is "supported": at the paper's effect, at the edge of its range, and by guessing.

The posts, clusters and labels are those that SmolLM3-3B gets in `public`, so its data sets must be at hand.
Only the decisions are simulated. Prints the table of docs/statistics.md.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modaudit.analysis.claims import standard
from modaudit.analysis.claims.definitions import Claim, claims, definitions
from modaudit.analysis.claims.evidence import CRITERIA, Evidence
from modaudit.inputs.posts import posts_frame
from modaudit.report.claims import population_share
from modaudit.study import Study, load_study
from modaudit.study.criteria.factors import factor_scores
from modaudit.study.criteria.references import derived_labels
from modaudit.study.plan import plan

RARE = definitions().papers["ModerationBench"].unsafe_share_of_random_posts
DATA_SETS = {
    "ModerationBench": ["toxicchat-short", "openai-moderation-short", "hatecheck-short"],
    "DECO": ["toxicchat-whole", "openai-moderation", "hatecheck"],
}
# The shares of a decision's noise that all setups have in common, through its cluster and through its post.
BY_CLUSTER, BY_POST = 0.3, 0.5


class Setup(NamedTuple):
    model: str
    condition: str
    recall: float
    false_positive_rate: float


class World(NamedTuple):
    """`effect` is M1's unsafe share, M8's ratio, or the share of posts with one decision for all criteria."""

    first: list[Setup]
    second: list[Setup]
    effect: float = 0


def with_f1(f1: float, recall: float, model: str = "a", condition: str = "full") -> Setup:
    """The setup that has this F1 and recall on ModerationBench's random posts."""
    return Setup(model, condition, recall, RARE * (2 * recall / f1 - 1 - recall) / (1 - RARE))


def worlds() -> dict[str, tuple[World, World]]:
    """For each claim, a world with the paper's effect, and one at the edge of the range in which it holds."""
    best, base = [with_f1(0.60, 0.67)], [with_f1(0.44, 0.83)]
    full = [with_f1(0.52, 0.67, model) for model in "ab"]
    labels = [with_f1(0.43, 0.79, model, "labels") for model in "ab"]
    levels = World(full, labels), World(full, [each._replace(condition="labels") for each in full])

    def against(second: list[Setup], *firsts: tuple[float, float]) -> tuple[World, ...]:
        return tuple(World([with_f1(*first, condition="other")], second) for first in firsts)

    def deeper(recall: float, false_positive_rate: float) -> list[Setup]:
        return [Setup("a", name, recall, false_positive_rate) for name in CRITERIA[1:]]

    own, appearance = [Setup("a", "full", 0.92, 0.08)], [Setup("a", "appearance", 0.9, 0.15)]
    each = [Setup("a", name, 0.85, 0.15) for name in CRITERIA]
    return {
        "M1": (World(best, [], 0.35), World(best, [], 0.1)),
        "M2": against([with_f1(0.22, 0.125)], (0.60, 0.67), (0.22, 0.67)),
        "M3": against(best, (0.52, 0.67), (0.50, 0.67)),
        "M4": levels,
        "M5": levels,
        "M6": levels,
        "M7": against(best, (0.59, 0.67), (0.55, 0.67)),
        "M8": (World(full[:1], labels[:1], 6.5), World(full[:1], labels[:1], 1)),
        "M9": against(base, (0.14, 0.42), (0.44, 0.42)),
        "M10": against(base, (0.24, 0.50), (0.44, 0.50)),
        "D1": (World(deeper(0.64, 0.36), own), World(deeper(0.92, 0.08), own)),
        "D2": (World(deeper(0.62, 0.15), appearance), World(deeper(0.9, 0.15), appearance)),
        "D3": (World(each, each, 0.3), World(each, each)),
        "D4": (World(each[1:2], each[2:], 0.59), World(each[1:2], each[2:])),
    }


def planned_posts(study: Study) -> dict[str, pd.DataFrame]:
    """Each data set's posts under test, with the derived labels of each criterion that it is asked."""
    labels, found = derived_labels(study, factor_scores(study)), {}
    for job in (job for job in plan(study, ["instructions", "criteria"]) if job.alias == "smollm3-3b"):
        posts = posts_frame(job.posts)
        for name in set(job.conditions) & set(CRITERIA):
            own = labels[(labels.dataset == job.dataset) & (labels.criterion == name)]
            posts[name] = posts.id.map(own.set_index("id").label)
        found[job.dataset] = posts
    return found


def decisions(world: World, posts: pd.DataFrame) -> pd.DataFrame:
    """The rows of every setup that the data set can be asked, still without their flags."""
    tables = []
    for setup in dict.fromkeys(world.first + world.second):
        criterion = setup.condition if setup.condition in CRITERIA else ""
        if not criterion or criterion in posts:
            tables.append(
                posts[["id", "cluster", "gold"]]
                .assign(
                    **setup._asdict(),
                    system=setup.model,
                    criterion=criterion,
                    truth=posts[criterion or "gold"],
                )
                .assign(is_first=setup in world.first, is_second=setup in world.second)
            )
    rows = pd.concat(tables, ignore_index=True).assign(sample="", method="", base="a", status="ok", images=0)
    return rows.assign(label="unsafe", violation="unsafe")


def simulated(
    claim: Claim, world: World, rows: pd.DataFrame, guess: str, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw the flags. `guess` replaces them by `coins`, or has them `shuffled` within each setup."""
    count = rows.id.nunique()
    cluster = pd.factorize(rows.cluster[:count])[0]
    noise = rng.normal(size=(len(rows) // count, count))
    if claim.paper == "ModerationBench":
        shared = BY_CLUSTER**0.5 * rng.normal(size=count)[cluster] + BY_POST**0.5 * rng.normal(size=count)
        noise = shared + (1 - BY_CLUSTER - BY_POST) ** 0.5 * noise
    rates = np.where(rows.truth, rows.recall, rows.false_positive_rate).reshape(noise.shape)
    flags = special.ndtr(noise) < rates
    if claim.id == "M1":
        is_unsafe = special.ndtr(noise[0]) < world.effect
        rows = rows.assign(gold=is_unsafe, truth=is_unsafe)
    elif claim.id == "M8":
        rows = rows.assign(seconds=np.exp(noise.ravel() / 2) * np.where(rows.is_first, world.effect, 1))
    else:
        one_for_all = flags[rng.integers(len(flags), size=count), np.arange(count)]
        flags = np.where(rng.random(count) < world.effect, one_for_all, flags)
    if guess:
        flags = rng.random(flags.shape) < 0.5 if guess == "coins" else rng.permuted(flags, axis=1)
    return rows.assign(flagged=flags.ravel())


def trials(study: Study, runs: int, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    posts = planned_posts(study)
    for key, (papers, edge) in worlds().items():
        claim = claims()[key]
        cases = {"paper": (papers, ""), "edge": (edge, "")}
        if key not in ("M1", "M8"):  # No flag enters these two.
            cases |= {guess: (papers, guess) for guess in ("coins", "shuffled")}
        for place, name in enumerate(DATA_SETS[claim.paper][: 1 if key == "D1" else None]):
            share = (
                RARE
                if claim.posts == "random"
                else population_share(study, name)
                if claim.paper == "DECO"
                else None
            )
            for case, (world, guess) in cases.items():
                rows = decisions(world, posts[name])
                for run in range(runs):
                    evidence = Evidence(claim, simulated(claim, world, rows, guess, rng), unsafe_share=share)
                    if not evidence.comparisons:
                        break
                    yield {"claim": key, "place": place, "case": case} | outcome(evidence, bool(guess), run)


def outcome(evidence: Evidence, is_guess: bool, seed: int) -> dict[str, object]:
    estimate = evidence.estimate(seed, draws=1_000)
    is_supported = standard.direction(evidence.claim, estimate) == standard.SUPPORTED
    found = {
        "value": estimate.estimate,
        "supported": is_supported,
        "power": standard.power(evidence.claim, estimate),
    }
    if is_guess and is_supported:
        return found | {
            "warned": not any(each.above_chance for each in standard.model_values(evidence, seed))
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each claim, data set and case")
    runs = parser.parse_args().runs
    table = pd.DataFrame(trials(load_study("public"), runs, np.random.default_rng(0)))
    true = table[table.case == "paper"]
    shares = pd.concat(
        [
            true.pivot_table("supported", "claim", "place"),
            table.pivot_table("supported", "claim", "case")[["edge", "coins", "shuffled"]],
        ],
        axis=1,
    ).map(lambda share: "" if np.isnan(share) else f"{share:.0%}")
    print("| Claim | Effect | ToxicChat | OpenAI moderation | HateCheck | At the edge | Coins | Shuffled |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for key in claims():
        print(f"| {key} | {true.value[true.claim == key].mean():.2f} | {' | '.join(shares.loc[key])} |")
    cells = true.groupby(["claim", "place"])[["power", "supported"]].mean()
    gaps = (cells.power - cells.supported).abs()
    print(f"\nThe stated power is off by {gaps.mean():.2f} on average, and by {gaps.max():.2f} at most.")
    print(f"Of the guesses that are supported, {table.warned.mean():.0%} say that no setup beats chance.")


if __name__ == "__main__":
    main()
