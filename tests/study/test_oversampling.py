"""A study that keeps every unsafe post reports on the data set, and not on its lopsided sample."""

import json

import pytest
from modaudit.notebook_helpers.curves import precision_recall
from typer.testing import CliRunner

from modaudit.analysis.performance import performance, with_chance
from modaudit.cli import app
from modaudit.files.decisions import write_decisions
from modaudit.study import load_study
from modaudit.study.decisions import decide

UNSAFE, SAFE = 20, 180


@pytest.fixture
def decisions(tmp_path, backend):
    """Those of a model that flags every post, on a sample of 20 unsafe and 30 safe ones."""
    backend.reply = lambda request: 0.9
    rows = [f"{at},post {at},{int(at < UNSAFE)}" for at in range(UNSAFE + SAFE)]
    (tmp_path / "posts.csv").write_text("\n".join(["id,text,label", *rows]))
    dataset = {"source": "posts.csv", "policy": "hatecheck", "sample": 50, "keep_unsafe": True}
    study = {
        "version": 1,
        "name": "s",
        "models": {"m": {"name": "m", "revision": "a" * 40, "kind": "causal"}},
    }
    study |= {"datasets": {"d": dataset}, "runs": [{"method": "summary", "models": ["m"]}]}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    return decide(load_study(tmp_path / "s.yaml")).query("system == 'm'")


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
