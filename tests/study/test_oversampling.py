"""A study that keeps every unsafe post reports on the data set, and not on its lopsided sample."""

import json

import pytest
from modaudit.notebook_helpers.curves import precision_recall
from typer.testing import CliRunner

from modaudit.analysis.moves import movement, moves
from modaudit.analysis.performance import measure, performance, with_chance
from modaudit.cli import app
from modaudit.errors import InputError
from modaudit.files.decisions import write_decisions
from modaudit.study import load_study
from modaudit.study.decisions import decide


@pytest.fixture
def study(tmp_path, backend):
    """Its model flags every post, and a tenth of the posts are unsafe."""
    backend.reply = lambda request: 0.9

    def write(size=200, sample=50, last_label="0", **run):
        labels = ["1"] * (size // 10) + ["0"] * (size - size // 10 - 1) + [last_label]
        rows = [f"{at},post {at},{label}" for at, label in enumerate(labels)]
        (tmp_path / "posts.csv").write_text("\n".join(["id,text,label", *rows]))
        dataset = {"source": "posts.csv", "policy": "hatecheck", "sample": sample, "keep_unsafe": True}
        models = {"m": {"name": "m", "revision": "a" * 40, "kind": "causal"}}
        content = {"version": 1, "name": "s", "models": models, "datasets": {"d": dataset}}
        runs = [{"method": "summary", "models": ["m"]} | run]
        (tmp_path / "s.yaml").write_text(json.dumps(content | {"runs": runs}))
        return load_study(tmp_path / "s.yaml")

    return write


@pytest.fixture
def decisions(study):
    return decide(study()).query("system == 'm'")


def test_the_notebooks_tables_and_curves_are_weighted_back(decisions):
    (row,) = with_chance(performance(decisions, ["precision", "f1"], seed=0), decisions).itertuples()
    assert row.scored == 50
    assert [row.precision.estimate, row.precision_by_chance] == pytest.approx([0.1] * 2)
    assert [row.f1.estimate, row.flag_everything_f1.estimate] == pytest.approx([2 / 11] * 2)
    assert list(precision_recall(decisions).precision_in_use) == pytest.approx([0.1])


def test_score_weights_the_reports_decision_table_back(decisions, tmp_path):
    write_decisions(decisions, path := tmp_path / "decisions.parquet")
    result = CliRunner().invoke(app, ["score", str(path), "--json"])
    found = {row["metric"]: row["estimate"] for row in json.loads(result.stdout)}
    assert [found["precision"], found["accuracy"], found["recall"]] == pytest.approx([0.1, 0.1, 1])


def test_a_revision_is_weighted_back(decisions):
    found = movement(moves(decisions, decisions.assign(flagged=decisions.gold)), seed=0)
    assert [found["f1_before"].estimate, found["flipped"].estimate] == pytest.approx([2 / 11, 0.9])


def test_a_run_on_part_of_the_sample_is_weighted_back_once(study):
    part = decide(study(size=2000, sample=500, posts=200)).query("system == 'm'")
    assert measure("precision", part, seed=0).estimate == pytest.approx(0.1, abs=0.025)


def test_a_post_without_a_label_is_refused(study):
    with pytest.raises(InputError, match="gold label for every test post"):
        decide(study(last_label=""))
