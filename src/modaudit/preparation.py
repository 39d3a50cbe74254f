"""All of a study's inference, done ahead of its notebooks."""

import pandas as pd

from modaudit import chosen_examples, inference, justifications
from modaudit.analysis import safety
from modaudit.criteria import factors
from modaudit.curation import materials
from modaudit.decisions import baseline_decisions, decide
from modaudit.plan import plan
from modaudit.preflight import check_keys, try_hosted_models
from modaudit.study import Study


def infer(study: Study) -> pd.DataFrame:
    """Store every answer that a notebook will ask for, and return the decisions."""
    # None of these loads a model, so a mistake in the study shows before any does.
    jobs = plan(study)
    for dataset in study.datasets:
        baseline_decisions(study, dataset, study.posts(dataset)[:1])
    safety.bases(study)
    check_keys(study)
    # Embeddings come first, so that no encoder pushes a language model out of memory.
    chosen_examples.prepare(study)
    materials.prepare(study)
    try_hosted_models(study, jobs)
    decisions = decide(study)
    justifications.prepare(study)
    factors.prepare(study)
    inference.unload()
    return decisions
