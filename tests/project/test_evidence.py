"""What the repository publishes: small, whole, and free of other people's text."""

import json
import re
from pathlib import Path

import nbformat
import publish
import pytest
import ship_answers

from modaudit.backends import Answer
from modaudit.backends.inference import Session
from modaudit.backends.store import AnswerStore
from modaudit.inputs.posts import load_posts
from modaudit.study import load_study
from modaudit.study.answer_files import answers_for, read_answers, shipped_answers
from modaudit.study.dry_run import forecast

ROOT = Path(__file__).parents[2]
FOLDERS = ("article", "benchmarks", "data", "docs", "figures", "notebooks", "scripts", "src", "tests")
TEXT = (".csv", ".html", ".ipynb", ".jinja", ".json", ".md", ".py", ".tex", ".txt", ".yaml")
RUN = 8


def words(text):
    return tuple(re.findall(r"[^\W_]+", re.sub(r"&#?\w+;|\\n", " ", text).casefold()))


def leaked(posts, texts):
    """The posts of which a text holds the first eight words or, from five words up, all."""
    starts = {words(post.text)[:RUN]: post.id for post in posts if len(words(post.text)) >= 5}
    found = set()
    for text in map(words, texts):
        runs = (text[at : at + size] for at in range(len(text)) for size in range(5, RUN + 1))
        found |= {starts[run] for run in runs if run in starts}
    return found


def test_the_search_for_leaks_finds_one():
    first, second, *_ = load_posts("demo")
    assert leaked([first, second], [f"<td>{first.text.upper()}</td>"]) == {first.id}


def test_no_file_holds_a_public_post(shared_data, monkeypatch):
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    study = load_study("public")
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in TEXT]
    texts = [re.sub(r'"image/png": "[^"]*"', "", path.read_text(errors="replace")) for path in files]
    posts = [post for name in study.datasets for post in study.posts(name)]
    assert not leaked(posts, [*texts, (ROOT / "README.md").read_text()])


def test_the_answers_are_small_and_hold_no_text():
    answers = [json.loads(row.answer) for row in shipped_answers(load_study("public"))]
    assert answers
    assert not any(answer["text"] or answer.get("reasoning") for answer in answers)
    assert sum(path.stat().st_size for path in (ROOT / "data" / "answers").iterdir()) < 20e6


def test_the_public_study_has_all_its_answers(shared_data, monkeypatch):
    """A changed prompt, policy or sample needs `scripts/ship_answers.py public --compute`."""
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    study = load_study("public")
    with answers_for(study) as study:
        assert sum(work.missing for work in forecast(study)) == 0


@pytest.mark.parametrize("name", ["demo", "replication-demo"])
def test_a_demo_has_the_answers_of_every_model_that_it_does_not_run(name):
    with answers_for(load_study(name)) as study:
        assert {work.name for work in forecast(study) if work.missing} == set(study.live)


def test_shipping_takes_the_answers_that_a_study_asks_for_and_keeps_the_rest(tmp_path, monkeypatch):
    study = load_study("replication-demo")
    store = AnswerStore()
    study = study.model_copy(update={"runs": study.runs[1:2], "justifications": None}).using(Session(store))
    asked, _ = min(forecast(study)[0].seen)
    store.put("m", {asked: Answer(scores=(-1.0, -0.5)), b"private": Answer(text="from another study")})
    earlier = next(store.rows())._replace(key=b"earlier")
    monkeypatch.setattr(ship_answers, "shipped_answers", lambda study: [earlier])
    monkeypatch.setattr(ship_answers, "DATA", tmp_path)
    ship_answers.ship(study)
    assert {row.key for row in read_answers(tmp_path / "answers" / "demo.jsonl.gz")} == {asked, b"earlier"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_holds_the_outputs_of_one_clean_run_of_its_study(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    study = "reanalysis" if path in publish.notebooks_of("reanalysis") else "public"
    assert f"Study: {study}." in outputs[0].data["text/html"]
    assert all(output.output_type != "error" for output in outputs)
    texts = [text for each in outputs for kind, text in each.get("data", {}).items() if kind != "image/png"]
    assert not re.search(r"/(home|root|tmp|Users)/", str(texts))


def test_printed_text_is_published_alike_wherever_the_kernel_split_it(tmp_path):
    published = set()
    for parts in (["F1 is 0.71.\n"], ["F1 is ", "0.71.", "\n"]):
        outputs = [nbformat.v4.new_output("stream", text=part) for part in parts]
        outputs.insert(1, nbformat.v4.new_output("stream", name="stderr", text="a warning"))
        bar = {"text/plain": f"{len(parts)} it/s", "application/vnd.jupyter.widget-view+json": {}}
        outputs.append(nbformat.v4.new_output("display_data", data=bar))
        cell = nbformat.v4.new_code_cell("show()", id="only", outputs=outputs)
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path := tmp_path / "ran.ipynb")
        published.add(publish.with_outputs(path, path))
    (only,) = published
    assert b"F1 is 0.71." in only
