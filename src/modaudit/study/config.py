"""A study: which models meet which posts, by which methods."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from modaudit.backends import Model
from modaudit.backends.inference import Session
from modaudit.errors import InputError
from modaudit.files.columns import AS_FOUND, Columns, with_settings_for_options
from modaudit.files.decisions import UNSAFE
from modaudit.files.paths import shipped_names, shipped_or_own, users_path
from modaudit.files.settings import read_settings
from modaudit.inputs.curation import ThresholdRule, with_ratings
from modaudit.inputs.policy import Label, Policy, PolicySetting, load_policy
from modaudit.inputs.posts import SOURCES, Post, load_posts
from modaudit.inputs.posts.post import Shares, sample_of_tests, set_aside
from modaudit.inputs.posts.released import RELEASED
from modaudit.inputs.predictions.reading import Predictions
from modaudit.inputs.predictions.weights import have_weights
from modaudit.inputs.rubric import Rubric, load_rubric
from modaudit.methods import AnyRun, Run
from modaudit.methods.interface import Count
from modaudit.methods.second_turn import Justifications
from modaudit.study.answer_files import shipped_answers
from modaudit.study.imported import ResultFiles

Name = Annotated[str, Field(pattern=r"^\w[\w.+ -]*$", max_length=60)]
_Value = TypeVar("_Value")
NO_POLICY = Policy("", (Label(UNSAFE, UNSAFE, ""),), Label("safe", "safe", ""), ())
"""Stands in where a data set names none. It has two labels and no rules, and no model reads it."""


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BenchmarkSettings(_Entry):
    """A data set's `benchmark` entry."""

    subset_size: Count | None = None
    """Draw the four subsets from the test posts, with up to this many in each."""
    encoder: str | None = None
    """One of the study's models. By default, a small text encoder."""
    ratings: str | None = None
    """A file of each annotator's ratings."""
    rules: list[ThresholdRule] = []


class Annotator(_Entry):
    """Who scores DECO's factors: one of the study's models, or a file of scores that were made elsewhere."""

    model: str | None = None
    file: str | None = None
    datasets: list[str] | None = Field(None, min_length=1)
    posts: Count | None = None
    answer: Literal["score", "text"] = "score"
    definitions: bool = True
    max_tokens: Count = 256

    @model_validator(mode="after")
    def _has_one_source(self) -> "Annotator":
        if (self.model is None) == (self.file is None):
            raise ValueError("an annotator needs either `model` or `file`. Give one")
        return self


class Dataset(_Entry):
    """A data set's entry in a study file."""

    source: str
    columns: Columns = AS_FOUND
    policy: PolicySetting | None = None
    keywords: str = "keywords"
    benchmark: BenchmarkSettings = BenchmarkSettings()
    results: list[ResultFiles] = []
    predictions: list[Predictions] = []
    set_aside: Shares | None = None
    sample: Count | None = None
    """Keep this many test posts, with the same share of each label."""
    keep_unsafe: bool = False
    """The `sample` holds every unsafe test post instead, and safe ones for the rest."""
    max_characters: Count | None = None
    """Longer posts are left out of every split."""
    categories: dict[str, str] = {}
    """The policy's code for each of the source's categories, where the two differ."""
    labels: str | None = Field(None, min_length=1)
    """A filled sheet from `modaudit sample`, whose gold labels are weighted to all the posts."""
    weight: str | None = Field(None, min_length=1)
    """The source's column of weights, for a sample that was drawn elsewhere."""
    prevalence: float | None = Field(None, gt=0, lt=1)
    """The share of unsafe posts in production, at which notebook 15 restates the results."""
    sheets: list[str] = []
    """Sheets from `modaudit sheet`, each filled in by one person."""

    @property
    def has_predictions(self) -> bool:
        """In files that it names, or released with its source."""
        return bool(self.predictions) or self.source in RELEASED

    @property
    def is_cut(self) -> bool:
        """Whether a setting keeps some of its posts from the test, which weights could not allow for."""
        fits = any(each.fit_threshold for each in self.predictions)
        return bool(self.sample or self.set_aside or self.max_characters or fits)

    def holds(self, entry: Predictions, folder: Path) -> bool:
        """Whether that file of predictions is the source itself."""
        return users_path(entry.file, folder).resolve() == users_path(self.source, folder).resolve()

    def columns_of(self, entry: Predictions) -> Columns:
        """For an entry that the source `holds`: the data set's settings, under the entry's own."""
        return self.columns.model_copy(update=entry.columns.model_dump(exclude_unset=True))

    @model_validator(mode="after")
    def _has_what_its_settings_need(self) -> "Dataset":
        named = self.columns.prediction or self.columns.score or self.columns.category_scores
        if named and not self.predictions:
            raise ValueError(f"`columns` names predictions, so add `predictions: [{{file: {self.source}}}]`")
        if self.results and not self.policy:
            raise ValueError("`results` name the labels of a policy, so add `policy`")
        if self.labels and self.weight:
            raise ValueError("a sheet's weights follow from its design: give `labels` or `weight`, not both")
        if (self.labels or self.weight) and self.prevalence:
            raise ValueError("`labels` and `weight` estimate the prevalence, so remove `prevalence`")
        if self.keep_unsafe and not self.sample:
            raise ValueError("`keep_unsafe` says how a sample is drawn, so add its size as `sample`")
        if (self.labels or self.weight) and (self.is_cut or not self.predictions):
            raise ValueError(
                "`labels` and `weight` need `predictions`; `sample`, `set_aside`, `max_characters` and "
                "`fit_threshold` cannot honour them"
            )
        return self


class Study(_Entry):
    """The settings of a study file, the inputs that they name, and the session that asks its models."""

    version: Literal[1]
    name: Name
    note: str = ""
    """What a reader of any result must know, such as who labelled the posts."""
    show_text: bool = Field(False, strict=True)
    """Whether the report may hold the text and images of the user's own posts."""
    seed: int = Field(0, ge=0, strict=True)
    answers: str | None = None
    """A file of answers from an earlier run, to be replayed in place of the models."""
    live: list[Name] = []
    """The models that run all the same, although the study has `answers`."""
    models: dict[Name, Model] = {}
    datasets: dict[Name, Dataset] = Field(min_length=1)
    runs: list[AnyRun] = []
    rubric: str = "deco"
    annotators: list[Annotator] = []
    justifications: Justifications | None = None

    _folder: Path = PrivateAttr(default_factory=Path)
    _posts: dict[str, list[Post]] = PrivateAttr(default_factory=dict)
    _all_posts: dict[str, list[Post]] = PrivateAttr(default_factory=dict)
    _session: Session | None = PrivateAttr(None)
    _cache: dict[Hashable, tuple[object, Any]] = PrivateAttr(default_factory=dict)

    @property
    def session(self) -> Session:
        """Unless it is `using` another: one on the user's store, to which the study's answers are added."""
        if self._session is None:
            session = Session()
            if self.answers:
                session.store.add(shipped_answers(self))
            self._session = session
        return self._session

    def using(self, session: Session) -> Self:
        """Return the same study, with this session answering its requests."""
        study = self.model_copy()
        study._session = session
        return study

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy that shares no jobs with this study, since its settings or session may differ."""
        study = super().model_copy(update=update, deep=deep)
        study._cache = {}
        if update:
            study._posts, study._all_posts = {}, {}
        return study

    def cached(self, name: Hashable, inputs: object, make: Callable[[], _Value]) -> _Value:
        """Return what `make` gave before under `name`, unless `inputs` differ, as an edited policy does."""
        if name not in self._cache or self._cache[name][0] != inputs:
            self._cache[name] = inputs, make()
        return self._cache[name][1]

    @property
    def folder(self) -> Path:
        """What the paths in the study file are relative to."""
        return self._folder

    @property
    def used_models(self) -> list[str]:
        """The aliases that a run, an annotator or the curation of a benchmark asks."""
        named = {alias for run in self.runs for alias in run.models}
        others = {each.model for each in self.annotators}
        others |= {each.benchmark.encoder for each in self.datasets.values() if each.benchmark.subset_size}
        return [alias for alias in self.models if alias in named or alias in others]

    @property
    def is_reanalysis(self) -> bool:
        """Whether it holds other studies' released predictions, whose results are never pooled."""
        return any(dataset.source in RELEASED for dataset in self.datasets.values())

    @property
    def is_weighted(self) -> bool:
        """Whether a data set names a sheet or weights, or its own file has a column `weight`."""
        return any(
            dataset.labels
            or dataset.weight
            or (dataset.source not in SOURCES and have_weights(self.all_posts(name)))
            for name, dataset in self.datasets.items()
        )

    def posts(self, dataset: str) -> list[Post]:
        """The data set's posts in every split, with only its `sample` of the test split."""
        if dataset not in self._posts:
            entry, posts = self.datasets[dataset], self.population(dataset)
            if entry.sample:
                posts = sample_of_tests(posts, entry.sample, self.seed, entry.keep_unsafe)
            self._posts[dataset] = posts
        return self._posts[dataset]

    def seed_within(self, dataset: str) -> int:
        """The seed of a run's or annotator's `posts`. The study's would undo `keep_unsafe`, which uses it."""
        return self.seed + 1 if self.datasets[dataset].keep_unsafe else self.seed

    def population(self, dataset: str) -> list[Post]:
        """The posts that the data set's `sample` is drawn from."""
        entry, posts = self.datasets[dataset], self.all_posts(dataset)
        if entry.max_characters:
            posts = [post for post in posts if len(post.text) <= entry.max_characters]
        if entry.categories:
            posts = [post.recoded(entry.categories) for post in posts]
        if entry.benchmark.ratings:
            posts = with_ratings(posts, self.folder / entry.benchmark.ratings)
        try:
            return set_aside(posts, entry.set_aside, self.seed) if entry.set_aside else posts
        except InputError as error:
            raise InputError(f"{entry.source}: {error}") from None

    def all_posts(self, dataset: str) -> list[Post]:
        """As the source has them, before any is set aside or left out of the sample."""
        if dataset not in self._all_posts:
            entry = self.datasets[dataset]
            policy = self.policy(dataset) if entry.policy and entry.source not in SOURCES else None
            own = [entry.columns_of(each) for each in entry.predictions if entry.holds(each, self.folder)]
            columns = entry.columns.model_copy(
                update={
                    role: tuple(dict.fromkeys(name for each in own for name in getattr(each, role)))
                    for role in ("prediction", "score", "category_scores")
                    if own
                }
            )
            is_read = any(dataset in (run.datasets or self.datasets) for run in self.runs)
            with_predictions = bool(own or (entry.predictions and not is_read))
            with with_settings_for_options():
                posts = load_posts(entry.source, self.folder, policy, columns, with_predictions)
            if own and is_read and not any(post.text or post.images for post in posts):
                raise InputError(
                    f"{entry.source}: a model needs the posts' text. Name it with --text COLUMN."
                )
            if have_weights(posts) and (
                entry.is_cut or len(self.datasets) > 1 or self.runs or self.annotators
            ):
                raise InputError(
                    f"{entry.source} has a column weight. A study honours it only for one data set's "
                    "predictions, with no runs, `sample`, `set_aside`, `max_characters` or `fit_threshold`. "
                    "To ignore the weights, rename that column."
                )
            self._all_posts[dataset] = posts
        return self._all_posts[dataset]

    def policy(self, dataset: str, run: Run | None = None) -> Policy:
        """Return the policy that the run names, or else the data set's."""
        name = (run and run.policy) or self.datasets[dataset].policy
        return load_policy(name, self.folder) if name else NO_POLICY

    def load_rubric(self) -> Rubric:
        """Return DECO's criteria and factors, or the study's own."""
        return self.cached("rubric", None, lambda: load_rubric(self.rubric, self.folder))

    def model(self, alias: str) -> Model:
        """Return the model with that name in the study, pinned to its revision."""
        model = self.models[alias]
        local = users_path(model.name, self.folder)
        return (model.model_copy(update={"name": str(local)}) if local.is_dir() else model).pinned()

    @model_validator(mode="after")
    def _runs_name_known_things(self) -> "Study":
        entries = [(f"run {at}", run.models, run.datasets) for at, run in enumerate(self.runs, 1)] + [
            (f"annotator {at}", [each.model] if each.model else [], each.datasets)
            for at, each in enumerate(self.annotators, 1)
        ]
        for entry, models, datasets in [*entries, ("`live`", self.live, None)]:
            for what, named, known in (
                ("models", models, self.models),
                ("datasets", datasets or [], self.datasets),
            ):
                if unknown := set(named) - set(known):
                    raise ValueError(
                        f"{entry} names {min(unknown)!r}, but the {what} are {', '.join(known) or 'none'}"
                    )
        for at, run in enumerate(self.runs, 1):
            for name in run.datasets or self.datasets:
                if self.datasets[name].source in RELEASED:
                    raise ValueError(f"the posts of {name!r} have no text, so leave it out of run {at}")
                if not (run.policy or self.datasets[name].policy or run.tested.method == "prompt"):
                    raise ValueError(f"run {at} reads a policy, so give the data set {name!r} a `policy`")
        names_weights = any(dataset.labels or dataset.weight for dataset in self.datasets.values())
        if names_weights and (len(self.datasets) > 1 or self.runs or self.annotators):
            raise ValueError("a study with `labels` or `weight` has one data set, and no runs or annotators")
        if "runs" not in self.model_fields_set and not any(
            each.has_predictions or each.results for each in self.datasets.values()
        ):
            raise ValueError("there is nothing to study: add `runs`, or `predictions` under a data set")
        return self


def load_study(name: str | Path) -> Study:
    """Return the built-in study with this name, or the one in this YAML file."""
    path = shipped_or_own(name, "studies", ".yaml")
    if not path.exists():
        shipped = ", ".join(shipped_names("studies", ".yaml"))
        raise InputError(f"{path}: no such study. Name a YAML file or one of {shipped}.")
    study = read_settings(path, Study)
    study._folder = path.resolve().parent
    return study
