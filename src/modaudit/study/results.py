"""What a study's models produced. A run writes it once, and its notebooks read it."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from modaudit.backends.inference import NEVER_ANSWERED, DryRun
from modaudit.backends.store import AnswerStore
from modaudit.errors import InputError
from modaudit.files.decisions import BASELINE
from modaudit.study import chosen_examples, materials
from modaudit.study.config import Study
from modaudit.study.criteria import factors
from modaudit.study.decisions import decide, development_scores, of_methods
from modaudit.study.justifications import Justified, justify
from modaudit.study.plan import fingerprints

_RUN = ".modaudit-run"


@dataclass(frozen=True)
class Results:
    """Every table that rests on a model's answers. Each is computed on request, by the study's session."""

    study: Study
    folder: Path | None = None
    """Where a run has written the decisions and the development scores, which are then read instead."""

    @classmethod
    def read(cls, study: Study, out: Path) -> "Results":
        """Return the results of the run that is building its report in `out`, or else those of `study`.

        A run's notebooks ask no model: retrying a failed request would spend outside the run's cap, and
        disagree with its decision table.
        """
        if not (out / _RUN).is_dir():
            return cls(study)
        run = json.loads((out / _RUN / "run.json").read_bytes())
        if run["inputs"] != _digest(study):
            raise InputError(
                f"Study {study.name} changed while it ran. Run it again: its answers are stored."
            )
        return cls(study.using(DryRun(AnswerStore(Path(run["store"])), NEVER_ANSWERED)), out / _RUN)

    @classmethod
    @contextmanager
    def written(cls, study: Study, decisions: pd.DataFrame, out: Path) -> Iterator["Results"]:
        """Yield a run's results, which lie in `out` for `read` until the block ends. They hold no text."""
        (folder := out / _RUN).mkdir()
        try:
            decisions.to_parquet(folder / "decisions.parquet")
            development_scores(study).to_parquet(folder / "development.parquet")
            run = {"inputs": _digest(study), "store": str(study.session.store.path.absolute())}
            (folder / "run.json").write_text(json.dumps(run))
            yield cls(study, folder)
        finally:
            shutil.rmtree(folder)

    def decisions(self, *methods: str) -> pd.DataFrame:
        """Return the decisions of these methods, or of all, and the baseline's on the same posts."""
        if not self.folder:
            return decide(self.study, methods)
        table = pd.read_parquet(self.folder / "decisions.parquet")
        if not methods:
            return table
        is_baseline, posts = table.method == BASELINE, pd.MultiIndex.from_frame(table[["dataset", "id"]])
        is_wanted = table.method.isin(methods) & ~is_baseline
        is_baseline &= posts.isin(posts[is_wanted])
        # If a platform labelled only other posts, the keyword filter is the baseline of these.
        if not table[is_baseline].groupby("dataset").flagged.count().all():
            return decide(self.study, methods)
        return table[is_wanted | is_baseline].reset_index(drop=True)

    def development(self, methods: Sequence[str] = ()) -> pd.DataFrame:
        """Return the scores on development posts of these methods, or of all, which set the thresholds."""
        if not self.folder:
            return development_scores(self.study, methods)
        return of_methods(pd.read_parquet(self.folder / "development.parquet"), methods)

    def factor_scores(self) -> pd.DataFrame:
        """Return DECO's factor scores, for each post and annotator."""
        return factors.factor_scores(self.study)

    def scores_by_pass(self) -> pd.DataFrame:
        """Return the factor scores before the mean over an annotator's passes."""
        return factors.scores_by_pass(self.study)

    def justified(self) -> Justified:
        """Return the rules that each system cites for its decisions."""
        return justify(self.study)

    def example_pools(self) -> pd.DataFrame:
        """Return how many examples each label's pool holds."""
        return chosen_examples.pool_sizes(self.study)

    def examples_shown(self) -> pd.DataFrame:
        """Return the ids of the examples in each prompt."""
        return chosen_examples.examples_shown(self.study)

    def platform(self, dataset: str) -> materials.Platform:
        """Return the platform's labels on a data set, and the subsets that are curated from them."""
        return materials.platform(self.study, dataset)


def _digest(study: Study) -> str:
    return hashlib.sha256(json.dumps([study.model_dump_json(), fingerprints(study)]).encode()).hexdigest()
