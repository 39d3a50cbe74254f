"""The second turns that a study asks for, as one row for each system, post and source."""

import logging
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modaudit.backends import Answer, Request
from modaudit.backends.inference import NEVER_ANSWERED, NOT_ASKED, DryRun, Replay
from modaudit.errors import InputError
from modaudit.inputs.policy import Policy
from modaudit.inputs.posts import sample
from modaudit.methods import second_turn
from modaudit.methods.instructions import Instructions
from modaudit.methods.interface import reply_limit
from modaudit.study.config import Study
from modaudit.study.justifications.quotes import QuoteMatcher, nearest_label
from modaudit.study.plan import Job, plan

_FROM_DECISION = ["dataset", "sample", "system", "id", "cluster", "label"]
_COLUMNS = [*_FROM_DECISION, "source", "status", "rules", "quotes", "matches", "explanation"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Justified:
    """The reasons that a study's systems gave for their decisions."""

    replies: pd.DataFrame
    """`rules` holds the cited rules' numbers, and `matches` the kind of match of each of `quotes`.

    Quotes and explanations may repeat the post, so they belong in nothing that is published.
    """
    policies: dict[tuple[str, str], Policy]
    """What each system read, by sample and system."""


def justify(study: Study) -> Justified:
    """Stored answers are replayed. Only posts with a verdict under the full policy get a second turn."""
    asked = [(job, row) for job in justified_jobs(study) for row in second_turns(study, job)]
    policies = {(row["sample"], job.system): job.policy for job, row in asked}
    return Justified(pd.DataFrame([row for _, row in asked], columns=_COLUMNS), policies)


def justified_jobs(study: Study) -> list[Job]:
    """Return the jobs that get second turns, in the order of the study's `systems`."""
    if (settings := study.justifications) is None:
        return []
    able = [job for job in plan(study, ["instructions"]) if "full" in job.conditions]
    if unknown := set(settings.systems) - {job.system for job in able}:
        known = ", ".join(dict.fromkeys(job.system for job in able)) or "none"
        raise InputError(
            f"Study {study.name}, justifications: {min(unknown)!r} has no run with instructions at the level "
            f"full. Add one, or choose among the systems that do: {known}."
        )
    jobs = [job for system in dict.fromkeys(settings.systems) for job in able if job.system == system]
    subsets = {post.subset for job in jobs for post in job.posts}
    if unknown := set(settings.subsets or ()) - subsets:
        raise InputError(
            f"Study {study.name}, justifications: these systems met no subset {min(unknown)!r}. "
            f"Choose among {sorted(subsets)}."
        )
    return jobs


def second_turns(study: Study, job: Job) -> list[dict[str, Any]]:
    """Return the job's rows of `Justified.replies`."""
    settings, method, matcher = study.justifications, job.conditions["full"], QuoteMatcher(job.policy)
    assert settings
    assert isinstance(method, Instructions)
    wanted = (post for post in job.posts if not settings.subsets or post.subset in settings.subsets)
    if settings.disputed:
        disputed = _disputed(study, job.dataset)
        wanted = (post for post in wanted if post.id in disputed)
    posts = {post.id: post for post in job.shown(sample(wanted, settings.posts, study.seed))}
    table = job.decisions
    # A dry run takes a first turn that is still to come to get a verdict.
    table = table[(table.status == "ok") | (table.problem == NOT_ASKED.text)]
    table = table[(table.condition == "full") & table.id.isin(posts)].fillna({"label": job.policy.safe.code})
    decisions, rows = table.to_dict("records"), []
    turns = [second_turn.first_turn(method, posts[d["id"]], d["label"], d["confidence"]) for d in decisions]
    limit = reply_limit(settings, job.model)
    for source in dict.fromkeys(settings.sources):
        requests = [second_turn.request(turn, source, job.policy, limit) for turn in turns]
        answers = _answers(job, requests, f"{job.system}, {job.dataset}, rules by {source}")
        for decision, answer in zip(decisions, answers, strict=True):
            row = {name: decision[name] for name in _FROM_DECISION} | {"source": source}
            row |= {"status": answer.status, "rules": (), "quotes": (), "matches": (), "explanation": ""}
            if source == "scoring":
                rows.append(row | _scored(answer, job.policy, row["label"]))
            else:
                rows.append(row | _quoted(answer, matcher, row["label"]))
    return rows


def _answers(job: Job, requests: list[Request], title: str) -> list[Answer]:
    """A second turn holds the decision, so a file of answers lacks those that another threshold changed."""
    if not isinstance(job.session, Replay) or job.session.asks(job.model):
        return job.session.answer(job.model, requests, title)
    answers = DryRun(job.session.store, NEVER_ANSWERED).answer(job.model, requests, title)
    if lacking := sum(answer.status == "error" for answer in answers):
        log.warning(f"{title}: the file of answers lacks {lacking}, which count as errors.")
    return answers


def _disputed(study: Study, dataset: str) -> set[str]:
    """The ids of the posts whose labels differ between systems or, in a dry run, still may."""
    decisions = pd.concat(job.decisions for job in justified_jobs(study) if job.dataset == dataset)
    full = decisions[decisions.condition == "full"]
    differs = full.groupby("id").label.transform("nunique") > 1
    return set(full.id[differs | (full.problem == NOT_ASKED.text)])


def _scored(answer: Answer, policy: Policy, label: str) -> dict[str, Any]:
    if answer.status != "ok":
        return {}
    text = second_turn.rule_choices(policy)[answer.scores.index(max(answer.scores))]
    return {"rules": (nearest_label([rule for rule in policy.rules if rule.text == text], label),)}


def _quoted(answer: Answer, matcher: QuoteMatcher, label: str) -> dict[str, Any]:
    if answer.status not in ("ok", "truncated"):
        return {}
    reply = second_turn.parse_justification(answer.text)
    matches = [matcher.match(quote, label) for quote in reply.quotes or ()]
    return {
        "status": "unparsed" if answer.status == "ok" and reply.quotes is None else answer.status,
        "rules": tuple(sorted({number for match in matches for number in match.rules})),
        "quotes": reply.quotes or (),
        "matches": tuple(match.kind for match in matches),
        "explanation": reply.explanation,
    }
