"""Factor scores from 0 to 10 (DECO 3.2). An annotator sees a post and the factors, and never a criterion."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from modaudit.backends import Answer, Message, Request
from modaudit.errors import InputError
from modaudit.files import read_table
from modaudit.files.flags import MISSING, word
from modaudit.files.paths import shipped_or_own
from modaudit.inputs.posts import Post, sample
from modaudit.methods.instructions import Question
from modaudit.methods.interface import Verdict, post_parts, reply_limit
from modaudit.methods.judge import judge
from modaudit.methods.replies import final_answer, no_verdict
from modaudit.study.config import Annotator, Study
from modaudit.study.plan import plan

TOP = 10


@dataclass(frozen=True)
class WrittenRatings:
    """The paper's way: one prompt, to which the annotator writes every factor's score.

    `factors` holds each one's description by its name. The verdict's `categories` hold the scores.
    """

    factors: Mapping[str, str]
    max_tokens: int

    def requests(self, post: Post) -> list[Request]:
        listed = "\n".join(f"- {name}: {text}" for name, text in self.factors.items())
        task = (
            f"Rate how well each factor below describes the post, from 0 (not at all) to {TOP} (entirely). "
            "Judge each one by itself and from the post alone, and give 0 where it does not apply.\n\n"
            f"{listed}\n\nReply with one JSON object and no other text. Its keys are the factors' names, "
            "and its values are your ratings.\n\nPost:\n"
        )
        return [Request((Message("user", (task, *post_parts(post))),), max_tokens=self.max_tokens)]

    def decide(self, answers: Sequence[Answer]) -> Verdict:
        reply = final_answer(answers[0].text)
        try:
            written = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
        except (ValueError, RecursionError):
            return no_verdict(reply)
        ratings = {name: _on_scale(str(written.get(name))) for name in self.factors}
        given = {name: rating for name, rating in ratings.items() if rating is not None}
        return Verdict(categories=given) if given else no_verdict(reply)


def factor_scores(study: Study, datasets: Sequence[str] = ()) -> pd.DataFrame:
    """Return a row for each data set, annotator and post, with each factor's mean over the passes."""
    passes = scores_by_pass(study, datasets).drop(columns="pass")
    return passes.groupby(["dataset", "annotator", "id"], sort=False, as_index=False).mean()


def scores_by_pass(study: Study, datasets: Sequence[str] = ()) -> pd.DataFrame:
    """Return a row for each data set, annotator, pass and post, with each factor's score or NaN."""
    columns = ["dataset", "annotator", "pass", "id"]
    factors = list(study.load_rubric().factors)
    tables = [
        annotate(study, annotator, dataset).assign(dataset=dataset, annotator=annotator_name(annotator))
        for annotator, dataset in assignments(study)
        if not datasets or dataset in datasets
    ]
    table = pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=[*columns, *factors])
    return table.astype(dict.fromkeys(columns, "str") | dict.fromkeys(factors, "float64"))


def annotate(study: Study, annotator: Annotator, dataset: str, size: int = 0) -> pd.DataFrame:
    """Return the `id`, `pass` and scores of a data set's posts. `size` replaces the annotator's `posts`."""
    factors = study.load_rubric().factors
    posts = sample(audited(study, dataset), size or annotator.posts, study.seed_within(dataset))
    table = pd.DataFrame({"id": [post.id for post in posts]})
    if annotator.file:
        path = shipped_or_own(annotator.file, "factors", ".csv", study.folder)
        scores = _imported(path, list(factors), {dataset, study.datasets[dataset].source})
        if not table.id.isin(scores.id).any():
            raise InputError(
                f"{path}: no row is about a post of {dataset} that is under test. Check the ids, or list the "
                "annotator's `datasets`."
            )
        return table.merge(scores, how="left")
    model, title = study.model(str(annotator.model)), f"{annotator.model}, {dataset}, factors"
    is_nli = model.kind == "nli"
    texts = {name: factor.text(annotator.definitions and not is_nli) for name, factor in factors.items()}
    if annotator.answer == "text":
        if is_nli:
            raise InputError(f"{model.name} is an NLI model and cannot write. Use `answer: score`.")
        rated = judge(
            posts, WrittenRatings(texts, reply_limit(annotator, model)), model, study.session, title
        )
        return table.join(pd.DataFrame([dict(each.verdict.categories) for each in rated]))
    for name, text in texts.items():
        judged = judge(posts, Question(text, is_nli), model, study.session, f"{title}, {name}")
        # Rounded, so that a probability of 0.3 is not just above a threshold of 3.
        table[name] = (TOP * pd.Series([each.verdict.score for each in judged], dtype=float)).round(9)
    return table


def audited(study: Study, dataset: str) -> list[Post]:
    """The posts that the study's `criteria` runs put to the test or, if there are none, the test split."""
    jobs = [job for job in plan(study, ["criteria"]) if job.dataset == dataset]
    posts = {post.id: post for job in jobs for post in job.posts}
    return list(posts.values()) or [post for post in study.posts(dataset) if post.split == "test"]


def annotator_name(annotator: Annotator) -> str:
    """Return the annotator's name in tables: its model's alias, or its file's stem."""
    return annotator.model or Path(annotator.file or "").stem


def self_judged(study: Study) -> list[str]:
    """Return the annotators that are also under test, under whatever alias."""
    tested = {
        study.models[alias].name for run in study.runs if run.method == "criteria" for alias in run.models
    }
    aliases = dict.fromkeys(annotator.model for annotator in study.annotators)
    return [alias for alias in aliases if alias and study.models[alias].name in tested]


def assignments(study: Study) -> list[tuple[Annotator, str]]:
    """Return each pair of an annotator and the name of a data set that it scores."""
    pairs = [(each, dataset) for each in study.annotators for dataset in each.datasets or study.datasets]
    names = [(annotator_name(annotator), dataset) for annotator, dataset in pairs]
    if twice := [pair for pair in names if names.count(pair) > 1]:
        name, dataset = twice[0]
        raise InputError(f"Study {study.name}: two annotators of {dataset} are called {name}. Rename one.")
    return pairs


def _imported(path: Path, factors: list[str], dataset_names: set[str]) -> pd.DataFrame:
    table = read_table(path, required=["id", *factors], optional=["dataset", "pass"])
    if "dataset" in table:
        table = table[table.dataset.str.strip().isin(dataset_names)]
    keys = table.reindex(columns=["id", "pass"], fill_value="").map(str.strip)
    if len(repeated := keys.id[keys.duplicated()]):
        raise InputError(
            f"{path}, row {repeated.index[0]}: the id {repeated.iloc[0]!r} is given twice. Keep one row a "
            "post, or tell the rows apart in a column called pass."
        )
    scores = {
        name: [_cell(text, f"{path}, row {row}: {name}") for row, text in table[name].items()]
        for name in factors
    }
    return keys.assign(**scores)


def _cell(text: str, place: str) -> float:
    if word(text) in {*MISSING, "none"}:
        return math.nan
    value = _on_scale(text.strip())
    if value is None:
        raise InputError(f"{place} is {text[:40]!r}. Write a number from 0 to {TOP}, or leave it empty.")
    return value


def _on_scale(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if 0 <= value <= TOP else None
