"""Each local model, tried on a few of its requests before the weights of any model load."""

from itertools import islice

from modaudit.backends import Answer, Model, Request, inference
from modaudit.backends.store import is_replay_only
from modaudit.methods.judge import judge
from modaudit.study.config import Study
from modaudit.study.plan import plan
from modaudit.study.steps import steps


def check_local_models(study: Study) -> None:
    """A model whose answers to those are stored is left alone, so a replay needs none of its files."""
    if is_replay_only() or not study.used_models:
        return
    study = study.model_copy()  # It will remember examples that rest on no vectors.
    samples: dict[Model, list[Request]] = {}

    def note(model: Model, _: dict[bytes, Answer], missing: dict[bytes, Request]) -> None:
        if missing and model.backend != "openai":
            samples.setdefault(model, []).extend(missing.values())

    with inference.rehearsal(note):
        for job in plan(study):
            posts = [job.posts[0], *islice((post for post in job.posts if post.images), 1)]
            for method in job.conditions.values():
                judge(job.shown(posts), method, job.model)
        for step in steps(study):  # These include the annotators.
            if step.trial:
                step.trial()
    for model, requests in samples.items():
        inference.check(model, requests)
