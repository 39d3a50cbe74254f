"""Run a study from end to end."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from modaudit import chosen_examples, inference, justifications
from modaudit.analysis import safety
from modaudit.criteria import factors
from modaudit.curation import materials
from modaudit.decisions import baseline_decisions, decide, write_decisions
from modaudit.files import write_json
from modaudit.files.writing import check_writable
from modaudit.paths import NOTEBOOKS, build_folder
from modaudit.plan import plan
from modaudit.report.execution import execute
from modaudit.report.manifest import manifest
from modaudit.report.site import write_site
from modaudit.store import AnswerStore
from modaudit.study import Study, load_study

_NOTEBOOKS_AT_ONCE = 2

log = logging.getLogger(__name__)


def build_report(name: str, out: Path | None = None) -> Path:
    """Inference runs here, each model loaded once, and the notebooks replay it. Returns the index page."""
    study = load_study(name)
    out = out or build_folder(study.name)
    check_writable(out / "index.html")
    decisions = _infer(study)
    for problem, count in decisions.problem.value_counts().head(5).items():
        log.warning("%d decisions have no verdict: %s", count, problem)
    write_decisions(decisions, out / "decisions.parquet")
    provenance = manifest(study)
    write_json(provenance, out / "manifest.json")
    notebooks = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    with ThreadPoolExecutor(_NOTEBOOKS_AT_ONCE) as threads:  # Each only waits on its kernel's process.
        running = threads.map(lambda notebook: execute(notebook, name, out), notebooks)
        records = list(tqdm(running, total=len(notebooks), desc="notebooks", unit=" notebooks"))
    return write_site(dict(zip(notebooks, records, strict=True)), provenance, out)


def _infer(study: Study) -> pd.DataFrame:
    """Store every answer that a notebook will ask for, and return the decisions."""
    # None of these loads a model, so a mistake in the study shows before any does.
    plan(study)
    for dataset in study.datasets:
        baseline_decisions(study, dataset, study.posts(dataset)[:1])
    safety.bases(study)
    _check_keys(study)
    # Embeddings come first, so that no encoder pushes a language model out of memory.
    chosen_examples.prepare(study)
    materials.prepare(study)
    decisions = decide(study)
    justifications.prepare(study)
    factors.prepare(study)
    inference.unload()
    return decisions


def _check_keys(study: Study) -> None:
    """A hosted model that has answered before may need no key, since its answers can be replayed."""
    used = {alias for run in study.runs for alias in run.models} | {each.model for each in study.annotators}
    for alias, model in study.models.items():
        if alias in used and model.backend == "openai" and not AnswerStore().has_answers_of(model.name):
            model.api_key()
