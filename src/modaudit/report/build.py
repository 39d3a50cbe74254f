"""Run a study from end to end."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from modaudit import chosen_examples, inference, justifications
from modaudit.analysis import safety
from modaudit.backends import Model
from modaudit.backends.spending import budget
from modaudit.criteria import factors
from modaudit.curation import materials
from modaudit.decisions import baseline_decisions, decide, write_decisions
from modaudit.errors import InputError
from modaudit.files import write_json
from modaudit.files.writing import check_writable
from modaudit.moderation import judge
from modaudit.paths import NOTEBOOKS, build_folder
from modaudit.plan import Job, plan
from modaudit.report.execution import execute
from modaudit.report.manifest import manifest
from modaudit.report.site import write_site
from modaudit.shipped import answers_for
from modaudit.store import AnswerStore
from modaudit.study import Study, load_study

_NOTEBOOKS_AT_ONCE = 2

log = logging.getLogger(__name__)


def build_report(
    name: str, out: Path | None = None, max_cost: float | None = None, fresh: bool = False
) -> Path:
    """Inference runs here, each model loaded once, and the notebooks replay it. Returns the index page."""
    study = load_study(name)
    out = out or build_folder(study.name)
    check_writable(out / "index.html")
    if max_cost is not None:
        _check_cap(study, max_cost)
    with answers_for(study, fresh, keep_in=out):
        return _build(name, study, out, max_cost)


def _build(name: str, study: Study, out: Path, max_cost: float | None) -> Path:
    with budget.capped(math.inf if max_cost is None else max_cost):
        decisions = infer(study)
    if budget.spent and _hosted(study):
        log.warning("By the study's prices, this run spent $%s.", f"{budget.spent:,.4f}")
    for problem, count in decisions.problem.value_counts().head(5).items():
        log.warning("%d decisions have no verdict: %s", count, problem)
    write_decisions(decisions, out / "decisions.parquet")
    provenance = manifest(study)
    write_json(provenance, out / "manifest.json")
    notebooks = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    # A notebook that retried failed requests would spend outside the cap, and disagree with the others.
    with inference.no_hosted_requests(), ThreadPoolExecutor(_NOTEBOOKS_AT_ONCE) as threads:
        running = threads.map(lambda notebook: execute(notebook, name, out), notebooks)
        records = list(tqdm(running, total=len(notebooks), desc="notebooks", unit=" notebooks"))
    return write_site(dict(zip(notebooks, records, strict=True)), provenance, out)


def infer(study: Study) -> pd.DataFrame:
    """Store every answer that a notebook will ask for, and return the decisions."""
    # None of these loads a model, so a mistake in the study shows before any does.
    jobs = plan(study)
    for dataset in study.datasets:
        baseline_decisions(study, dataset, study.posts(dataset)[:1])
    safety.bases(study)
    _check_keys(study)
    # Embeddings come first, so that no encoder pushes a language model out of memory.
    chosen_examples.prepare(study)
    materials.prepare(study)
    _try_hosted_models(study, jobs)
    decisions = decide(study)
    justifications.prepare(study)
    factors.prepare(study)
    inference.unload()
    return decisions


def _hosted(study: Study) -> dict[str, Model]:
    used = {alias for run in study.runs for alias in run.models} | {each.model for each in study.annotators}
    return {alias: m for alias, m in study.models.items() if alias in used and m.backend == "openai"}


def _check_cap(study: Study, dollars: float) -> None:
    if not dollars >= 0:
        raise InputError(f"--max-cost is {dollars}. Give a number of dollars, 0 or more.")
    for alias, model in _hosted(study).items():
        if model.price is None or len(model.price.model_fields_set & {"input", "output"}) == 1:
            raise InputError(
                f"Study {study.name}: a spending cap needs the price of {alias}. Add `price: {{input: ..., "
                "output: ...}` to its entry, in dollars for a million tokens."
            )


def _check_keys(study: Study) -> None:
    """A hosted model that has answered before may need no key, since its answers can be replayed."""
    for model in _hosted(study).values():
        if not AnswerStore().has_answers_of(model.name):
            model.api_key()


def _try_hosted_models(study: Study, jobs: list[Job]) -> None:
    """A first post for each, so that a bad key or a lack of log-probabilities shows before hours of work."""
    hosted = _hosted(study)
    for job in (job for job in jobs if job.alias in hosted):
        judge(job.posts[:1], next(iter(job.conditions.values())), job.model, f"{job.system}, first post")
    annotators = [each.model_copy(update={"posts": 1}) for each in study.annotators if each.model in hosted]
    factors.prepare(study.model_copy(update={"annotators": annotators}))
