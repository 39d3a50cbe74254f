"""A study spelled out as jobs. Planning loads no model, so mistakes show at once."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from modaudit.backends import Model
from modaudit.errors import InputError
from modaudit.files.paths import users_path
from modaudit.inputs.policy import Policy, load_policy
from modaudit.inputs.posts import SOURCES, Post, sample
from modaudit.inputs.posts.labels import check_categories
from modaudit.inputs.prompt import load_prompt
from modaudit.methods import Setting
from modaudit.methods.judge import by_code
from modaudit.study.config import Study
from modaudit.study.job import Job


def plan(study: Study, methods: Sequence[str] = ()) -> list[Job]:
    """Return the jobs of the named methods, or of all. A job lasts until a file that it reads changes."""
    jobs: list[Job] = []
    for number, run in enumerate(study.runs, 1):
        if methods and run.method not in methods:
            continue
        try:
            others = [load_policy(name, study.folder) for name in run.policy_files]
            texts = others, [load_prompt(name, study.folder) for name in run.prompt_files]
            for dataset in run.datasets or study.datasets:
                for alias in run.models:
                    inputs = study.posts(dataset), study.policy(dataset, run), study.model(alias)
                    make = partial(_job, study, number, alias, dataset, *inputs)
                    job = study.cached((number, alias, dataset), (inputs, texts), make)
                    _check_distinct(job, jobs)
                    jobs.append(job)
        except InputError as error:
            raise InputError(f"Study {study.name}, run {number}: {error}") from None
    return jobs


def fingerprints(study: Study) -> dict[str, dict[str, str]]:
    """Return the SHA-256 of each of the study's `policies`, `prompts` and other `files`, by its name."""
    datasets, runs, folder = study.datasets.values(), study.runs, study.folder
    named = [each.policy for each in datasets] + [
        name for run in runs for name in (run.policy, *run.policy_files)
    ]
    policies = {str(name): load_policy(name, folder) for name in named if name}
    names: list[str | None] = [each.source for each in datasets if each.source not in SOURCES]
    for dataset in datasets:
        names += [dataset.benchmark.ratings, dataset.labels, *(each.file for each in dataset.predictions)]
    paths = {name: users_path(name, folder) for name in names if name}
    return {
        "policies": {
            name: _sha256(f"{each.summary}\n{each.render()}".encode()) for name, each in policies.items()
        },
        "files": {name: _sha256(path.read_bytes()) for name, path in paths.items() if path.is_file()},
        "prompts": {name: load_prompt(name, folder).digest for run in runs for name in run.prompt_files},
    }


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _job(
    study: Study, number: int, alias: str, dataset: str, everything: list[Post], policy: Policy, model: Model
) -> Job:
    run = study.runs[number - 1]
    if run.tested.method != "prompt":
        check_categories(policy, everything)
    subsets = dict.fromkeys(post.subset for post in everything)
    if unknown := set(run.subsets or ()) - set(subsets):
        raise InputError(f"{dataset} has no subset {min(unknown)!r}. Choose among {list(subsets)}.")
    posts = [post for post in everything if post.subset in (run.subsets or subsets)]
    # Examples that belong to no subset serve them all.
    pool = [
        post for post in everything if post.split == "pool" and post.subset in ("", *(run.subsets or subsets))
    ]
    source, rubric = study.datasets[dataset].source, study.load_rubric()
    setting = Setting(model, policy, pool, study.seed, (), source, rubric, study.folder, study.session)
    posts = run.eligible(posts, setting)
    tests = (post for post in posts if post.split == "test")
    under_test = sample(tests, run.posts, study.seed_within(dataset))
    if not under_test:
        raise InputError(f"{dataset} has no posts in the test split. Add some.")
    development = _balanced(posts, run.development_posts, study.seed) if run.development_posts else []
    setting = replace(setting, posts=[*under_test, *development])
    conditions = run.conditions(setting)
    job = Job(study.session, run, model, policy, conditions, under_test, alias, dataset, number)
    if development:
        drawn_from = {("development", post.subset) for post in development}
        golds = [post.gold for post in everything if (post.split, post.subset) in drawn_from]
        prevalence = fmean(gold for gold in golds if gold is not None)
        own_labels = run.own_labels(development, setting)
        job = replace(job, development=development, prevalence=prevalence, own_labels=own_labels)
    if not run.category_thresholds:
        return job
    scored = [getattr(method, "categories", []) for method in conditions.values()]
    if not all(scored):
        raise InputError("as it is set, the method scores no category. Remove `category_thresholds`.")
    names = dict.fromkeys(name for each in scored for name in each)
    return replace(job, category_thresholds=by_code(run.category_thresholds, names, policy))


def _balanced(posts: list[Post], size: int, seed: int) -> list[Post]:
    """As many unsafe development posts as safe ones, so that a rare class is not left out by chance."""
    unsafe, safe = (
        sample(
            (post for post in posts if post.split == "development" and post.gold is gold),
            (size + 1) // 2,
            seed,
        )
        for gold in (True, False)
    )
    if not (unsafe and safe):
        raise InputError(
            "a threshold needs both safe and unsafe posts whose split is development. "
            "Add some, or replace `development_posts` with a fixed `threshold`."
        )
    return unsafe + safe


def _check_distinct(job: Job, earlier: list[Job]) -> None:
    for other in earlier:
        if (
            (other.system, other.dataset, other.run.method) == (job.system, job.dataset, job.run.method)
            and other.conditions.keys() & job.conditions.keys()
            and {post.id for post in other.posts} & {post.id for post in job.posts}
        ):
            raise InputError(
                f"{job.system} has met these posts in an earlier run. Give this one a `variant`."
            )
