"""A study's run: all that it asks its models, in an order that shows mistakes early."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from modaudit.backends import Model, Request
from modaudit.backends.inference import Answers, DryRun, Requests
from modaudit.backends.store import AnswerStore
from modaudit.errors import InputError
from modaudit.methods.judge import FIRST_POSTS
from modaudit.study import materials
from modaudit.study.answer_files import answers_for
from modaudit.study.chosen_examples import examples_shown
from modaudit.study.config import Study
from modaudit.study.criteria import factors
from modaudit.study.decisions import baseline_decisions, bases, decide
from modaudit.study.justifications.asking import justified_jobs, second_turns
from modaudit.study.plan import plan
from modaudit.study.predicted import predicted
from modaudit.study.results import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """Something that a study asks a model, or only encoders if `model` is None."""

    model: Model | None
    take: Callable[[], object]
    smoke_test: Callable[[], object] = lambda: None
    """The same on a few posts. A step that goes on from another's answers has none."""


@contextmanager
def run_study(
    study: Study, out: Path, max_cost: float | None = None, fresh: bool = False
) -> Iterator[Results]:
    """Ask the study's models, and yield its results, whose answers stay at hand until the block ends.

    The run stops before it spends over `max_cost` dollars. A `fresh` one leaves its answers in `out`.
    """
    if max_cost is not None:
        check_cap(study, max_cost)
    with answers_for(study, fresh, out, math.inf if max_cost is None else max_cost) as study:
        decisions = infer(study)
        if (spent := study.session.budget.spent) and _hosted(study):
            log.warning("By the study's prices, this run spent $%s.", f"{spent:,.4f}")
        with Results.written(study, decisions, out) as results:
            yield results


def infer(study: Study) -> pd.DataFrame:
    """Store every answer that a notebook will ask for, and return the decisions."""
    listed, session = steps(study), study.session
    for model in _hosted(study).values():
        if not session.store.has_answers_of(model.name):  # Those may be replayed without a key.
            model.api_key()
    if any(session.asks(study.model(alias)) for alias in study.used_models):
        _check_local_models(study)
    # Each model is loaded once, and encoders first, so that none pushes a language model out of memory.
    models = [step.model for step in listed]
    listed.sort(key=lambda step: models.index(step.model))
    encoding = [step for step in listed if not step.model or step.model.embeds]
    judging = [step for step in listed if step not in encoding]
    for step in encoding:
        step.take()
    for step in judging:  # A bad key or a lack of log-probabilities should show before hours of work.
        if step.model and step.model.backend == "openai":
            step.smoke_test()
    for step in judging:
        step.take()
    session.unload()
    return decide(study)


def steps(study: Study) -> list[Step]:
    """Return all that the study asks its models. Listing it loads none, and raises the study's mistakes."""
    listed = []
    for job in plan(study):
        smoke_test = partial(
            job.judge, job.posts[:FIRST_POSTS], next(iter(job.conditions.values())), "first posts"
        )
        listed.append(Step(job.model, partial(getattr, job, "decisions"), smoke_test))
    for name, dataset in study.datasets.items():
        baseline_decisions(study, name, study.posts(name)[:1])
        if dataset.has_predictions:
            predicted(study, name)
        if dataset.benchmark.rules:
            materials.check_rules(study, name)
    bases(study)
    for annotator, name in factors.assignments(study):
        score = partial(factors.annotate, study, annotator, name)
        if annotator.model:
            few = min(annotator.posts or FIRST_POSTS, FIRST_POSTS)
            listed.append(Step(study.model(annotator.model), score, partial(score, few)))
        else:
            score()  # It reads a file.
    listed += [Step(job.model, partial(second_turns, study, job)) for job in justified_jobs(study)]
    # These store vectors. They stand after the jobs, so that a dry run sees whose examples wait for them.
    return listed + [Step(None, partial(each, study)) for each in (examples_shown, materials.prepare)]


def check_cap(study: Study, dollars: float) -> None:
    """Raise InputError unless a run of the study could be held to spending this much."""
    if not dollars >= 0:
        raise InputError(f"--max-cost is {dollars}. Give a number of dollars, 0 or more.")
    for alias, model in _hosted(study).items():
        if model.price is None or len(model.price.model_fields_set & {"input", "output"}) == 1:
            raise InputError(
                f"Study {study.name}: a spending cap needs the price of {alias}. Add `price: {{input: ..., "
                "output: ...}` to its entry, in dollars for a million tokens."
            )


def _hosted(study: Study) -> dict[str, Model]:
    models = {alias: study.models[alias] for alias in study.used_models}
    return {
        alias: model for alias, model in models.items() if model.backend == "openai" and not model.retired
    }


class _Preflight(DryRun):
    """Collects the requests that each local model would be sent."""

    def __init__(self, store: AnswerStore) -> None:
        super().__init__(store)
        self.requests: dict[Model, list[Request]] = {}

    def _supply(self, model: Model, stored: Answers, missing: Requests, title: str) -> Answers:
        if missing and model.backend != "openai":
            self.requests.setdefault(model, []).extend(missing.values())
        return super()._supply(model, stored, missing, title)


def _check_local_models(study: Study) -> None:
    """Try each on a few requests before any weights load. If those are stored, its files are not needed."""
    preflight = _Preflight(study.session.store)
    dry = study.using(preflight)
    for job in plan(dry):
        for method in job.conditions.values():
            job.judge([job.posts[0], *islice((post for post in job.posts if post.images), 1)], method, "")
    for step in steps(dry):
        step.smoke_test()
    for model, requests in preflight.requests.items():
        study.session.check(model, requests)
