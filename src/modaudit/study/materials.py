"""What a study offers for each step of building a benchmark, or else the stand-in for it."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.columns import post_ids, read_columns
from modaudit.files.paths import users_path
from modaudit.files.values import Values
from modaudit.inputs.curation import ThresholdRule, curate, read_ratings, score_names
from modaudit.inputs.posts import SOURCES, Post, moderationbench
from modaudit.inputs.posts.labels import read_raters
from modaudit.inputs.posts.public import hatecheck_ratings
from modaudit.methods.embeddings import DEFAULT_ENCODER, embed
from modaudit.study.config import Study
from modaudit.study.decisions import baseline_decisions
from modaudit.study.plan import plan


@dataclass(frozen=True)
class Platform:
    """A data set's test posts, all with a platform's verdict."""

    name: str
    """The word platform, or the baseline that plays its part."""
    posts: list[Post]
    curated: list[Post]


@dataclass(frozen=True)
class Panel:
    """Who rated a data set's posts, annotators or models, and their ratings."""

    raters: str
    ratings: pd.DataFrame
    """Posts by raters."""


def prepare(study: Study) -> None:
    """Stores the embeddings that curation needs, so that the notebook loads no model."""
    for name, dataset in study.datasets.items():
        if dataset.benchmark.subset_size:
            platform(study, name)


def platform(study: Study, dataset: str) -> Platform:
    """Return a data set's test posts with the platform's verdicts, and the subsets curated from them."""
    posts, name = _under_test(study, dataset), "platform"
    if all(post.platform_label is None for post in posts):
        baseline = baseline_decisions(study, dataset, posts)
        labels, name = baseline.label.where(baseline.flagged, ""), baseline.system[0]
        posts = [replace(post, platform_label=label) for post, label in zip(posts, labels, strict=True)]
    settings = study.datasets[dataset].benchmark
    if not settings.subset_size:
        return Platform(name, posts, [])
    if settings.encoder and settings.encoder not in study.models:
        raise InputError(
            f"The encoder {settings.encoder!r} of {dataset} is not under `models`. Add it there."
        )
    encoder = study.model(settings.encoder) if settings.encoder else DEFAULT_ENCODER
    return Platform(
        name,
        posts,
        curate(posts, settings.subset_size, study.seed, partial(embed, model=encoder, session=study.session)),
    )


def authors_files(study: Study) -> moderationbench.BenchmarkFiles | None:
    """Return ModerationBench's own files if the study reads them."""
    is_used = any(dataset.source == "moderationbench" for dataset in study.datasets.values())
    return moderationbench.load() if is_used else None


def ratings(study: Study, dataset: str) -> pd.DataFrame | None:
    """Return posts by annotators: from a file of ratings, as published, or from the posts' own columns."""
    entry = study.datasets[dataset]
    if entry.benchmark.ratings:
        return read_ratings(study.folder / entry.benchmark.ratings)
    if entry.source == "hatecheck":
        return hatecheck_ratings()
    if entry.columns.share is None or entry.source in SOURCES:
        return None
    held = (entry.columns_of(each) for each in entry.predictions if entry.holds(each, study.folder))
    path, columns = users_path(entry.source, study.folder), next(held, entry.columns)
    table = read_columns(path, columns, [], ["id", "label", "prediction"])
    rows = read_raters(Values(table, columns, path))
    return (
        rows.groupby(post_ids(table).str.strip().rename(None), sort=False).first()
        if len(rows.columns) > 1
        else None
    )


def all_ratings(study: Study) -> dict[str, pd.DataFrame]:
    """Return the `ratings` of each data set that has any, by its name."""
    return {name: own for name in study.datasets if (own := ratings(study, name)) is not None}


def panel(study: Study, dataset: str, decisions: pd.DataFrame) -> Panel | None:
    """Return the annotators' ratings. Where there are none, the models that share the most posts stand in."""
    if (own := ratings(study, dataset)) is not None:
        return Panel("annotators", own)
    verdicts = decisions[(decisions.dataset == dataset) & (decisions.status == "ok")]
    tables = [
        rows.pivot(index="id", columns="system", values="flagged")[rows.system.unique()]
        for _, rows in verdicts.groupby(["method", "condition"], sort=False)
    ]
    shared = max(
        (table[table.count(axis="columns") > 1] for table in tables), key=len, default=pd.DataFrame()
    )
    return Panel("models", shared) if len(shared) else None


def rules(study: Study, dataset: str, decisions: pd.DataFrame) -> list[ThresholdRule]:
    """Return the data set's rules, with a number for every threshold."""
    fitted = _summaries(decisions, dataset).groupby("system").threshold.max().dropna()

    def number(name: str, threshold: float | str) -> float:
        if threshold == "development" and name not in fitted:
            raise InputError(
                f"{name!r} has no `summary` run on {dataset}. Add one, or give the rule a number."
            )
        return float(fitted[name] if threshold == "development" else threshold)

    return [
        ThresholdRule(
            label=rule.label, at_least={name: number(name, at) for name, at in rule.at_least.items()}
        )
        for rule in study.datasets[dataset].benchmark.rules
    ]


def scores(study: Study, dataset: str, decisions: pd.DataFrame) -> pd.DataFrame:
    """Posts by the scores that the rules name: each a column of the posts, or a system's `summary` score."""
    posts = _under_test(study, dataset)
    summaries = _summaries(decisions, dataset)
    columns = {}
    for name in score_names(study.datasets[dataset].benchmark.rules):
        if name in set(summaries.system):
            columns[name] = summaries[summaries.system == name].set_index("id").score
        elif any(name in post.extra for post in posts):
            columns[name] = pd.Series({post.id: _number(post, name, dataset) for post in posts})
        else:
            known = ", ".join(dict.fromkeys([*summaries.system, *(posts[0].extra if posts else ())]))
            raise InputError(
                f"A rule of {dataset} names {name!r}, which is neither a column of its posts nor a system "
                f"with a `summary` run. Add it, or choose among: {known or 'none'}."
            )
    return pd.DataFrame(columns)


def check_rules(study: Study, dataset: str) -> None:
    """Try the rules on the planned systems, so that a mistake shows before any model is asked."""
    systems = [job.system for job in plan(study, ["summary"]) if job.dataset == dataset]
    planned = pd.DataFrame({"system": systems, "dataset": dataset, "method": "summary"})
    planned = planned.assign(id="", score=None, threshold=1.0)
    rules(study, dataset, planned)
    scores(study, dataset, planned)


def _summaries(decisions: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return decisions[(decisions.dataset == dataset) & (decisions.method == "summary")]


def _under_test(study: Study, dataset: str) -> list[Post]:
    return [post for post in study.posts(dataset) if post.split == "test"]


def _number(post: Post, column: str, dataset: str) -> float:
    cell = post.extra.get(column, "").strip()
    try:
        return float(cell or "nan")
    except ValueError:
        raise InputError(
            f"{dataset}, post {post.id!r}: {column} is {cell!r}. Write a number such as 0.93, or nothing."
        ) from None
