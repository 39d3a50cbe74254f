"""A user's own study, from its files to its report, on a real model."""

import json
import re
import subprocess
import sys
from urllib.parse import unquote

import nbformat
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from modaudit import inference
from modaudit.decisions import decide, read_decisions
from modaudit.errors import InputError
from modaudit.paths import NOTEBOOKS
from modaudit.posts import load_posts
from modaudit.report.build import build_report
from modaudit.study import load_study

STUDY = """version: 1
name: mine
note: <script>alert(1)</script>
models:
  flan: {name: google/flan-t5-small}
datasets:
  posts: {source: posts.csv, policy: policy.md}
runs:
  - {method: instructions, models: [flan], posts: 16, development_posts: 8}
"""
POLICY = "## Rationale\n- Be kind.\n## Labels\n### S1: abuse\nInsults or threats.\n- Jokes do not count.\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = [(p.id, p.text, p.gold, p.split, "<b>$x_$") for p in load_posts("demo") if not p.images]
    pd.DataFrame(rows, columns=["id", "text", "label", "split", "subset"]).to_csv(
        folder / "posts.csv", index=False
    )
    (folder / "policy.md").write_text(POLICY)
    (folder / "study.yaml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MODAUDIT_CACHE", str(folder / "cache"))
        build_report(str(folder / "study.yaml"), folder / "out")
    return folder


@pytest.mark.model
class TestReport:
    def test_the_table_agrees_with_the_decisions(self, folder):
        decisions = read_decisions(folder / "out" / "decisions.parquet")
        table = pd.read_csv(folder / "out" / "tables" / "instruction_levels.csv")
        assert len(table) == 4
        for row in table.itertuples():
            own = decisions[decisions.condition == row.condition]
            assert row.scored == len(own) == 16
            assert row.f1 == pytest.approx(f1_score(own.gold.astype(bool), own.flagged.astype(bool)))
            assert row.f1_low <= row.f1 <= row.f1_high

    def test_the_site_is_self_contained_and_keeps_text_as_text(self, folder):
        index = (folder / "out" / "index.html").read_text()
        assert 'href="notebooks/02_instructions.html"' in index
        assert "On posts/&lt;b&gt;$x_$" in index
        assert all(f'id="{notebook.stem}"' in index for notebook in NOTEBOOKS.glob("*.ipynb"))
        for page in (folder / "out").rglob("*.html"):
            html = page.read_text()
            assert "<script" not in html
            assert "<b>$x_$" not in html
            for target in re.findall(r'(?:src|href)="(?!data:|#)([^"]+)"', html):
                assert (page.parent / unquote(target)).is_file()

    def test_the_manifest_pins_what_the_study_left_open(self, folder):
        manifest = json.loads((folder / "out" / "manifest.json").read_text())
        assert re.fullmatch("[0-9a-f]{40}", manifest["models"]["flan"]["revision"])
        assert manifest["datasets"]["posts"]["posts"] == 228
        assert manifest["versions"]["pandas"] == pd.__version__

    def test_a_rerun_opens_no_model(self, folder, monkeypatch):
        monkeypatch.setenv("MODAUDIT_CACHE", str(folder / "cache"))
        monkeypatch.setattr(inference, "_backend", lambda model: pytest.fail("inference was repeated"))
        first = read_decisions(folder / "out" / "decisions.parquet")
        pd.testing.assert_frame_equal(decide(load_study(folder / "study.yaml")), first)


def test_papermill_refuses_an_unknown_parameter(tmp_path):
    notebook = NOTEBOOKS / "02_instructions.ipynb"
    arguments = [
        sys.executable,
        "-m",
        "papermill",
        notebook,
        tmp_path / "out.ipynb",
        "-p",
        "studdy",
        "public",
    ]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode != 0
    assert "no parameter 'studdy'. It takes out, study." in result.stderr


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_opens_with_its_question_and_its_parameters(path):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.metadata.kernelspec.name == "python3"
    assert re.match(r"# .*\?\n", notebook.cells[0].source)
    assert [
        at for at, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", [])
    ] == [1]


def test_a_parquet_file_from_elsewhere_is_no_decision_table(tmp_path):
    pd.DataFrame({"id": ["1"]}).to_parquet(tmp_path / "other.parquet")
    with pytest.raises(InputError, match="not a decision table"):
        read_decisions(tmp_path / "other.parquet")


def test_replaying_imports_no_model_library():
    script = "import sys, modaudit.section, modaudit.cli; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
