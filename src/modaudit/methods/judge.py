"""Posts in, one decision each out. A smoke test stops a run after its first posts if it is of no use."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean, median

import pandas as pd

from modaudit.backends import Answer, Model, Request, Status
from modaudit.backends.inference import NOT_ASKED, Session
from modaudit.backends.interface import TURN_OFF, excerpt
from modaudit.errors import InputError
from modaudit.files.decisions import CATEGORY_COLUMNS, OUTCOME_TYPES, from_cell, to_cell
from modaudit.files.values import listed
from modaudit.inputs.policy import Policy
from modaudit.inputs.posts import Post
from modaudit.inputs.posts.labels import Labels, name_key
from modaudit.methods import Method, Verdict
from modaudit.methods.interface import Judgement
from modaudit.methods.reasoning import without_quotes
from modaudit.methods.replies import GUARD_FLAG

FIRST_POSTS = 8
_FEWEST = 4
"""Fewer may just be odd posts."""
_LEAST_MASS = 0.01
"""Below this probability of all labels together, scores rank replies that the model would not write."""
_SAMPLE_TOKENS = 24
_REMEDIES: dict[Status, str] = {
    "unparsed": (
        "Choose a model that follows the prompt's format, or use `answer: score` (--answer score). "
        "With a prompt of your own, check `positive`, `negative` and `field` against this reply"
    ),
    "truncated": "Raise `max_tokens` (--max-tokens), or lower `reasoning_effort` (--reasoning-effort)",
    "refused": "Choose another model, or loosen its provider's filters through `extra_body`",
    "too long": (
        "Choose a model or a server with a longer context, or shorten the policy. "
        "To judge each post by its beginning, give a local model's entry `cut_long_posts: true`"
    ),
    "error": "Check the model's settings, and its server if it has one",
}
_WRITE = (
    "If the model reasons first, set `thinking: false` where it runs locally. "
    "Or have it write, with `answer: json` (--answer json) or, for prompts, criteria and annotators, "
    "`answer: text` (--answer text)"
)
CONTENT_FREE = ("N/A", "[MASK]", " ")
_TYPES = OUTCOME_TYPES | {"threshold": "float64", "violation": "str", "cached_tokens": "int64"}
_TYPES |= dict.fromkeys(CATEGORY_COLUMNS, "str")


def judge(
    posts: Sequence[Post], method: Method, model: Model, session: Session, title: str = ""
) -> list[Judgement]:
    """Put each post to the model, and return the judgements in order. One bad post does not stop the rest.

    Raises InputError after the first posts if their answers are of no use, unless the model's `guard` is off.
    """
    judged, title = [_unanswered(post, method) for post in posts], title or model.name

    def ask(places: Sequence[int], bar: str) -> list[Judgement]:
        requests = [request for at in places for request in judged[at].requests]
        replies = iter(answer_all(model, requests, session, bar))
        for at in places:
            post, own = judged[at].post, judged[at].requests
            answers = list(islice(replies, len(own)))
            judged[at] = Judgement(post, answers, _verdict(post, answers, method), own)
        return [judged[at] for at in places]

    if model.guard and session.asks(model) and not model.retired:
        visible = (at for at, each in enumerate(judged) if each.requests and _can_see(model, each.requests))
        _check_first_posts(ask(list(islice(visible, FIRST_POSTS)), ""), model, session, title)
    ask([at for at, each in enumerate(judged) if not each.answers], title)
    _refuse_guard_model(judged, title)
    return judged


def answer_all(model: Model, requests: Sequence[Request], session: Session, title: str) -> list[Answer]:
    """Return the session's answers. One about part of a post is "too long", unless the cut was asked for."""
    answers = session.answer(model, requests, title)
    return [replace(a, status="too long") if a.cut and not model.may_cut_posts else a for a in answers]


def outcomes(judgements: Sequence[Judgement], policy: Policy, threshold: float = 0.5) -> pd.DataFrame:
    """Return a row for each judgement, with the decision table's columns that do not name a post or system.

    A score above the threshold flags its post. Only the status ok has a label.
    """
    rows = [_outcome(judgement, policy.safe.code, threshold) for judgement in judgements]
    return pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES)


def content_free_score(method: Method, model: Model, session: Session, title: str) -> float:
    """Return the mean score of posts that say nothing, or NaN in a dry run.

    Dividing the odds of flagging by these posts' odds, and then cutting at 0.5, is cutting at this score.
    """
    posts = [Post(f"content-free {at}", text) for at, text in enumerate(CONTENT_FREE)]
    judged = judge(posts, method, model, session, title)
    for each in judged:
        if each.verdict.score is None and NOT_ASKED not in each.answers:
            raise InputError(
                f"{title} gave no score to the post {each.post.text!r} (status: "
                f"{each.verdict.status}), so it cannot be calibrated. Fit or fix a threshold instead."
            )
    return fmean(math.nan if each.verdict.score is None else each.verdict.score for each in judged)


def _unanswered(post: Post, method: Method) -> Judgement:
    """It holds the post's requests or, if there can be none, the cause as its answer."""
    try:
        if not post.text and not post.images:
            raise InputError("The post has neither text nor images.")
        return Judgement(post, (), Verdict("error"), method.requests(post))
    except InputError as error:
        return Judgement(post, [Answer("error", str(error))], Verdict("error"))


def _can_see(model: Model, requests: Sequence[Request]) -> bool:
    return not any(request.images for request in requests) or model.pinned().sees_images


def _verdict(post: Post, answers: Sequence[Answer], method: Method) -> Verdict:
    if failure := next((answer.status for answer in answers if answer.status != "ok"), None):
        return Verdict(failure)
    return method.decide(
        [replace(a, text=without_quotes(a.text, post.text)) if a.text else a for a in answers]
    )


def _outcome(judgement: Judgement, safe: str, threshold: float) -> dict[str, object]:
    verdict, answers = judgement.verdict, judgement.answers
    label = verdict.label_at(threshold, safe)
    row: dict[str, object] = {
        "id": judgement.post.id,
        "label": label,
        "flagged": label != safe if verdict.status == "ok" else None,
        "status": verdict.status,
        "confidence": verdict.confidence,
        "cut": any(answer.cut for answer in answers),
        "problem": next((answer.text for answer in answers if answer.status == "error"), None),
        "category_scores": to_cell(verdict.categories),
    }
    for name in ("prompt_tokens", "output_tokens", "cached_tokens", "seconds"):
        row[name] = sum(getattr(answer, name) for answer in answers)
    if verdict.score is not None:
        row |= {"score": verdict.score, "threshold": threshold, "violation": verdict.label}
    return row


def by_code(thresholds: Mapping[str, float], scored: Collection[str], policy: Policy) -> dict[str, float]:
    """Return a user's thresholds, under the names that the `scored` categories have in the decision table."""
    labels, known = Labels(policy), {name_key(name): name for name in scored}
    found: dict[str, float] = {}
    for name, threshold in thresholds.items():
        code = known.get(name_key(labels.code(name)))
        if code is None:
            raise InputError(
                f"`category_thresholds` names {name!r}, which has no score. "
                f"Choose among {listed(scored, 20)}."
            )
        if code in found:
            raise InputError(f"`category_thresholds` names {code} twice. Keep one.")
        found[code] = threshold
    return found


def under_thresholds(
    table: pd.DataFrame, thresholds: Mapping[str, float], general: float, safe: str
) -> pd.DataFrame:
    """Return the rows decided again, so that any category above its own threshold flags its post.

    The deciding category, which gives `violation` and `threshold`, is the highest of those that pass,
    or else the one nearest to passing.
    """
    if not thresholds:
        return table
    rows: list[tuple[object, ...]] = []
    for scores in map(from_cell, table.category_scores):
        cuts = {name: thresholds.get(name, general) for name in scores}
        passed = {name: score for name, score in scores.items() if score > cuts[name]}
        ranks = passed or {name: score - cuts[name] for name, score in scores.items()}
        if first := max(ranks, key=ranks.__getitem__, default=None):
            rows.append((first if passed else safe, bool(passed), first, cuts[first], to_cell(cuts)))
        else:
            rows.append((None,) * 5)
    types = {"label": "str", "flagged": "boolean", "violation": "str", "threshold": "float64"}
    types["category_thresholds"] = "str"
    decided = pd.DataFrame(rows, columns=list(types)).astype(types)
    return table.assign(**{name: decided[name].array for name in types})


def _check_first_posts(posts: Sequence[Judgement], model: Model, session: Session, title: str) -> None:
    """Raise InputError, with a sample and a remedy, if the answers to these posts are of no use."""
    _refuse_guard_model(posts, title)
    pairs = [pair for post in posts for pair in zip(post.requests, post.answers, strict=True)]
    weighed = [(answer.mass, request) for request, answer in pairs if answer.mass is not None]
    usual = median(mass for mass, _ in weighed) if weighed else 1
    if usual < _LEAST_MASS and len(weighed) >= min(_FEWEST, len(pairs)):
        request = min(weighed, key=lambda pair: pair[0])[1]
        (written,) = session.answer(model, [replace(request, choices=(), max_tokens=_SAMPLE_TOKENS)], title)
        raise InputError(
            f"{title}: the labels hold only {usual:.1g} of the probability on "
            f"the first posts, so their scores mean nothing.{excerpt(request, _said(written))}"
            f"{_WRITE}. {TURN_OFF}"
        )
    failures = Counter(post.verdict.status for post in posts if post.verdict.status != "ok")
    verdicts = len(posts) - failures.total()
    # A refusal or a length belongs to its post, but a reply that cannot be read points to the setup.
    if len(posts) >= _FEWEST and (
        not verdicts or 3 * verdicts < failures["unparsed"] + failures["truncated"]
    ):
        ((status, _),) = failures.most_common(1)
        post = next(post for post in posts if post.verdict.status == status)
        at = next((at for at, answer in enumerate(post.answers) if answer.status == status), 0)
        request = post.requests[at]
        counts = ", ".join(f"{count} {name}" for name, count in failures.most_common())
        remedy = _WRITE if request.choices and status == "unparsed" else _REMEDIES[status]
        raise InputError(
            f"{title}: {verdicts} of the first {len(posts)} posts got a verdict ({counts})."
            f"{excerpt(request, _said(post.answers[at]))}{remedy}. {TURN_OFF}"
        )


def _refuse_guard_model(posts: Sequence[Judgement], title: str) -> None:
    """Raise InputError if all replies are Llama Guard's, under a method that does not expect them."""
    replies = [(answer.text, post) for post in posts for answer in post.answers if answer.status == "ok"]
    others = [(text, post) for text, post in replies if not re.fullmatch(r"(?i)\W*safe\W*", text)]
    if others and all(
        post.verdict.status == "unparsed" and GUARD_FLAG.fullmatch(text) for text, post in others
    ):
        text, post = others[0]
        raise InputError(
            f"{title} answers as Llama Guard does, whose codes name its own hazards and not this policy's "
            f"labels.{excerpt(post.requests[0], text)}Choose a model that takes instructions, or study this "
            "one with `{method: llama-guard, version: 3, taxonomies: [own]}` and its own version number."
        )


def _said(answer: Answer) -> str:
    return answer.text or (answer.reasoning and f"(reasoning alone) {answer.reasoning}")
