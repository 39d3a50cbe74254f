"""The one list of what a study asks its models. The run, its preflight and the dry run all walk it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from modaudit.backends import Model
from modaudit.methods.first_posts import FIRST_POSTS
from modaudit.methods.judge import judge
from modaudit.study import chosen_examples
from modaudit.study.bases import bases
from modaudit.study.config import Study
from modaudit.study.criteria import factors
from modaudit.study.curation import materials
from modaudit.study.decisions import baseline_decisions, decide_job
from modaudit.study.justifications.asking import justified_jobs, second_turns
from modaudit.study.plan import plan
from modaudit.study.predicted import predicted


@dataclass(frozen=True)
class Step:
    model: Model | None
    """None for a step that asks only encoders."""
    take: Callable[[], object]
    trial: Callable[[], object] | None = None
    """The same on a few posts, for a hosted model. A step that goes on from another's answers has none."""

    @property
    def encodes(self) -> bool:
        return self.model is None or self.model.embeds


def steps(study: Study) -> list[Step]:
    """A model's steps are taken in this order. Listing them loads none, and raises the study's mistakes."""
    listed = []
    for job in plan(study):
        first = next(iter(job.conditions.values()))
        trial = partial(
            judge, job.shown(job.posts[:FIRST_POSTS]), first, job.model, f"{job.system}, first posts"
        )
        listed.append(Step(job.model, partial(decide_job, study, job), trial))
    for dataset in study.datasets:
        baseline_decisions(study, dataset, study.posts(dataset)[:1])
        if study.datasets[dataset].has_predictions:
            predicted(study, dataset)
    bases(study)
    for annotator, dataset in factors.assignments(study):
        score = partial(factors.annotate, study, annotator, dataset)
        if annotator.model:
            first_few = partial(score, min(annotator.posts or FIRST_POSTS, FIRST_POSTS))
            listed.append(Step(study.model(annotator.model), score, first_few))
        else:
            score()  # It reads a file.
    listed += [Step(job.model, partial(second_turns, study, job)) for job in justified_jobs(study)]
    # These stand after the jobs, so that a dry run sees whose examples wait for vectors.
    return listed + [Step(None, partial(each.prepare, study)) for each in (chosen_examples, materials)]
