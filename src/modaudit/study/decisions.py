"""A study's decision table, from its jobs, its files of results and predictions, and its baselines."""

from collections.abc import Sequence

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.decisions import BASELINE, SAMPLING_WEIGHT, read_decisions
from modaudit.inputs.posts import Post
from modaudit.inputs.posts.released import RELEASED
from modaudit.methods.baseline import keyword_judgements, platform_judgements
from modaudit.methods.judge import outcomes
from modaudit.methods.safety import SafetyRun
from modaudit.study.config import Study
from modaudit.study.imported import ImportedFile, import_results
from modaudit.study.job import DEVELOPMENT_COLUMNS, Job, in_dataset, with_posts
from modaudit.study.plan import plan
from modaudit.study.predicted import predicted, with_weights

__all__ = ["decide", "development_scores", "read_decisions"]

SAFETY_METHODS = ("llama-guard", "shieldstral", "classifier")


def decide(study: Study, methods: Sequence[str] = ()) -> pd.DataFrame:
    """Return the decisions of the named methods, or of all, and the baseline's on the same posts."""
    jobs, others = plan(study, methods), []
    for name in study.datasets:
        posts = [post for job in jobs if job.dataset == name for post in job.posts]
        for file in imported_files(study, name):
            if not methods or file.method in methods:
                origin = {each: getattr(file, each) for each in ("system", "model", "method", "condition")}
                imported = outcomes(file.judgements, study.policy(name)).assign(**origin)
                others.append(with_posts(imported, name, file.posts))
                posts += file.posts
        if _has_predictions(study, name, methods):
            given = in_dataset(_by_id(predicted(study, name)[0]), name)
            rows = of_methods(given, methods)
            own_baseline = given[(given.method == BASELINE) & given.id.isin(rows.id.unique())]
            others += [rows[rows.method != BASELINE], own_baseline]
            by_id = {post.id: post for post in study.posts(name)}
            posts += [by_id[each] for each in rows.id.unique()]
        others.append(baseline_decisions(study, name, posts))
    # By model, so that each is loaded once.
    judged = {job: job.decisions for job in sorted(jobs, key=lambda job: job.alias)}
    table = pd.concat([*(judged[job] for job in jobs), *others], ignore_index=True)
    return with_weights(study, with_sampling_weights(study, table))


def with_sampling_weights(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Add `SAMPLING_WEIGHT` by `dataset` and `gold`: under `keep_unsafe`, a safe post stands for several."""

    def safe(posts: Sequence[Post]) -> int:
        return sum(post.split == "test" and not post.gold for post in posts)

    ratios = {
        name: safe(study.population(name)) / max(safe(study.posts(name)), 1)
        for name, entry in study.datasets.items()
        if entry.keep_unsafe
    }
    if not ratios:
        return table
    weights = table.dataset.map(ratios).astype(float).mask(table.gold.fillna(False)).fillna(1)
    return table.assign(**{SAMPLING_WEIGHT: weights})


def development_scores(study: Study, methods: Sequence[str] = ()) -> pd.DataFrame:
    """Return what thresholds were fitted on: a row for each setup and development post.

    A `run`'s rows are repeated for each `sample` that it tests. `own_label` is that of a condition that has
    its own, and `prevalence` the share of unsafe posts in the split, before it was balanced. Scores from a
    file have the run 0, and are not `fitted` if the file's own verdicts or a stated threshold decide.
    """
    tables = [job.development_scores for job in plan(study, methods) if job.development]
    for name in study.datasets:
        if _has_predictions(study, name, methods):
            decisions, scores = predicted(study, name)
            samples = in_dataset(decisions.drop_duplicates("subset"), name)[["sample"]]
            scores = of_methods(_by_id(scores), methods).assign(dataset=name, run=0)
            tables.append(scores[DEVELOPMENT_COLUMNS].merge(samples, how="cross"))
    return pd.concat(tables or [pd.DataFrame(columns=[*DEVELOPMENT_COLUMNS, "sample"])], ignore_index=True)


def baseline_decisions(study: Study, dataset: str, posts: Sequence[Post]) -> pd.DataFrame:
    """Return the platform's decisions on these posts, or else those of a keyword filter.

    The filter needs text, and a policy or `keywords`. Without those, the table is empty.
    """
    posts, policy = list({post.id: post for post in posts}.values()), study.policy(dataset)
    entry = study.datasets[dataset]
    if any(post.platform_label is not None for post in posts):
        name, judgements = "platform", platform_judgements(posts, policy)
    elif (entry.policy or "keywords" in entry.model_fields_set) and (
        not entry.has_predictions or any(post.text for post in study.posts(dataset))
    ):
        name, judgements = "keyword filter", keyword_judgements(posts, policy, entry.keywords, study.folder)
    else:
        name, judgements = "", []
    table = outcomes(judgements, policy).assign(system=name, model=name, method=BASELINE, condition=BASELINE)
    return with_posts(table, dataset, posts)


def imported_files(study: Study, dataset: str) -> list[ImportedFile]:
    """Return the result files that the data set names under `results`. Like its posts, they are read once."""
    entries, posts, policy = study.datasets[dataset].results, study.posts(dataset), study.policy(dataset)
    return study.cached(
        ("imported", dataset), policy, lambda: import_results(entries, study.folder, posts, policy)
    )


def job_decisions(decisions: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Return the rows of a decision table that this job made."""
    return decisions[
        (decisions.dataset == job.dataset)
        & (decisions.system == job.system)
        & (decisions.method == job.run.method)
        & decisions.condition.isin(job.conditions)
        & decisions.id.isin([post.id for post in job.posts])
    ]


def of_methods(table: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Return the rows of these methods, or all rows if none is named."""
    return table[table.method.isin(methods)] if methods else table


def _has_predictions(study: Study, dataset: str, methods: Sequence[str]) -> bool:
    entry = study.datasets[dataset]
    wanted = (not methods or each.method in methods for each in entry.predictions)
    return entry.source in RELEASED or any(wanted)


def _by_id(table: pd.DataFrame) -> pd.DataFrame:
    """Each setup's rows in the order of their ids, so that no seeded result depends on a file's order."""
    setup = table.groupby(["system", "method", "condition"], sort=False).ngroup()
    return table.assign(setup=setup).sort_values(["setup", "id"], ignore_index=True).drop(columns="setup")


def bases(study: Study) -> dict[tuple[str, str, str], str]:
    """Return the name of each safety system's base, by data set, system and method."""
    named: dict[tuple[str, str, str], str | None] = {
        (dataset, run.system(alias), run.method): run.base if isinstance(run, SafetyRun) else None
        for run in study.runs
        for dataset in run.datasets or study.datasets
        for alias in run.models
    }
    for dataset in study.datasets:
        named |= {(dataset, file.system, file.method): file.base for file in imported_files(study, dataset)}
    found = {key: base for key, base in named.items() if base and key[2] in SAFETY_METHODS}
    for (dataset, system, _), base in found.items():
        known = [name for where, name, method in named if (where, method) == (dataset, "instructions")]
        if base not in known:
            raise InputError(
                f"Study {study.name}: the base of {system} is {base!r}, which has no run "
                f"with instructions on {dataset}. Add one, or choose among {known}."
            )
    return found
