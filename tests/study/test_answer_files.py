"""A study's own file of answers: made afresh, replayed without a model, and checked."""

import gzip
import json
import math

import pytest
import verify

from modaudit.backends import Answer
from modaudit.backends.store import AnswerStore, Row
from modaudit.errors import InputError
from modaudit.report.build import build_report
from modaudit.report.manifest import manifest
from modaudit.study import load_study
from modaudit.study.answer_files import answers_for, read_answers, write_answers
from modaudit.study.decisions import decide
from modaudit.study.justifications import justify

MODEL = {"name": "m", "revision": "a" * 40, "kind": "causal"}


@pytest.fixture
def backend(backend):
    def reply(_):
        if len(backend.asked) == backend.breaks_after:
            raise KeyboardInterrupt
        return Answer(scores=(backend.score, -0.5), seconds=len(backend.asked))

    backend.reply, backend.score, backend.breaks_after = reply, -1.0, None
    return backend


@pytest.fixture
def study(tmp_path):
    def write(posts=6, subsets=("text",), **settings):
        run = {"method": "summary", "models": ["m"], "subsets": subsets, "posts": posts}
        datasets = {"demo": {"source": "demo", "policy": "social"}}
        content = {"version": 1, "name": "s", "models": {"m": MODEL}, "datasets": datasets, "runs": [run]}
        (tmp_path / "s.yaml").write_text(json.dumps(content | settings))
        return load_study(tmp_path / "s.yaml")

    return write


def run(study, fresh=False):
    with answers_for(study, fresh, keep_in=study.folder) as study:
        return decide(study)


def test_a_fresh_run_ignores_stored_answers_and_its_file_replays_without_the_model(study, backend):
    run(study())
    backend.score = -2.0
    fresh = run(study(), fresh=True)
    assert len(backend.asked) == 12
    assert run(study(answers="answers.jsonl.gz")).equals(fresh)
    assert run(study()).equals(fresh)
    assert len(backend.asked) == 12


def test_an_interrupted_fresh_run_goes_on_and_a_finished_one_starts_again(study, backend):
    backend.breaks_after = 4
    with pytest.raises(KeyboardInterrupt):
        run(study(), fresh=True)
    backend.breaks_after = None
    for asked in (6, 12):
        run(study(), fresh=True)
        assert len(backend.asked) == asked


def test_a_missing_answer_fails_a_run_even_if_the_users_store_has_it(study, backend):
    run(study(), fresh=True)
    run(study(8))
    with pytest.raises(InputError, match=r"lacks 2 .*--fresh"):
        run(study(8, answers="answers.jsonl.gz"))


def test_a_live_model_runs_beside_replayed_ones_and_its_answers_are_kept(study, backend):
    run(study(), fresh=True)
    AnswerStore().path.unlink()
    both = {"method": "summary", "models": ["m", "small"], "subsets": ["text"], "posts": 6}
    settings = {"models": {"m": MODEL, "small": MODEL | {"name": "small"}}, "answers": "answers.jsonl.gz"}
    backend.score = -2.0
    for _ in range(2):
        with answers_for(study(**settings, live=["small"], runs=[both])) as partly:
            scores = decide(partly).groupby("model").score.mean()
            assert manifest(partly)["replayed"] == ["m"]
        assert len(backend.asked) == 12
        assert scores["small"] < scores["m"]
    assert {row.model for row in AnswerStore().rows()} == {"small"}
    with pytest.raises(InputError, match=r"lacks 2 .* m must give"):
        run(study(**settings, live=["small"], runs=[both | {"posts": 8}]))
    with pytest.raises(InputError, match="`live` names 'other'"):
        study(**settings, live=["other"])


@pytest.mark.parametrize(("fresh", "replayed"), [(False, ["m"]), (True, [])])
def test_the_manifest_says_whose_answers_were_replayed(study, backend, fresh, replayed):
    run(study(), fresh=True)
    folder = study(answers="answers.jsonl.gz").folder
    build_report(str(folder / "s.yaml"), folder / "report", fresh=fresh, pages=False)
    assert json.loads((folder / "report" / "manifest.json").read_text())["replayed"] == replayed


def test_images_that_a_model_cannot_see_are_not_missing_from_its_answers(study, backend):
    fresh = run(study(subsets=None), fresh=True)
    assert set(fresh.problem.dropna()) == {"m cannot see images."}
    assert run(study(subsets=None, answers="answers.jsonl.gz")).equals(fresh)


def test_a_score_of_minus_infinity_survives_the_file_and_its_check(study, backend):
    backend.score = -math.inf
    fresh = run(study(), fresh=True)
    assert set(fresh.score.dropna()) == {0}
    assert run(study(answers="answers.jsonl.gz")).equals(fresh)
    assert list(verify.recomputed(study(answers="answers.jsonl.gz"), size=2).values()) == [0]


def test_work_by_hand_computes_only_what_the_file_lacks(study, backend):
    run(study(), fresh=True)
    AnswerStore().path.unlink()
    larger = study(8, answers="answers.jsonl.gz")
    decide(larger)
    assert len(backend.asked) == 8


def test_the_first_format_opens_and_is_written_alike_in_any_order(tmp_path):
    line = '{"key":"0%d","model":"m","answer":{"status":"ok","scores":[-0.5]}}\n'
    content = '{"modaudit_answers": 1}\n' + line % 1 + line % 2
    (tmp_path / "old").write_bytes(gzip.compress(content.encode()))
    rows = list(read_answers(tmp_path / "old"))
    assert rows[0] == Row(b"\1", "m", '{"status": "ok", "scores": [-0.5]}')
    write_answers(rows[::-1], tmp_path / "new")
    assert gzip.decompress((tmp_path / "new").read_bytes()).decode() == content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"plain", "damaged"),
        (gzip.compress(b'{"modaudit_answers": 1}\n')[:-6], "damaged"),
        (gzip.compress(b'{"modaudit_answers": 1}\n{"key":"00","model":"m","answer":{}}'), "damaged"),
        (gzip.compress(b'{"modaudit_answers": 2}\n'), "Upgrade"),
    ],
    ids=["no gzip", "cut short", "no answer", "newer"],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_answers(tmp_path / "a"))


@pytest.mark.parametrize("drift", [0, 0.002])
def test_verify_recomputes_a_sample_and_sees_a_drift(study, backend, drift):
    run(study(), fresh=True)
    backend.score += drift
    (gap,) = verify.recomputed(study(answers="answers.jsonl.gz"), size=2).values()
    assert (len(backend.asked), gap) == (8, pytest.approx(drift))


def notebook(html, png):
    return json.dumps({"cells": [{"outputs": [{"data": {"text/html": [html], "image/png": png}}]}]})


@pytest.mark.parametrize(
    ("name", "committed", "rebuilt", "passes"),
    [
        ("t.csv", "a,0.5,1e-9\n", "a,0.5000001,2e-9\n", True),
        ("t.csv", "a,0.5\n", "a,0.5001\n", False),
        ("t.csv", "a,0.5\n", "a,-0.5\n", False),
        ("t.csv", "a,0.5\n", "a,\n", False),
        ("t.csv", "a,supported\n", "a,not supported\n", False),
        ("t.csv", "a,1\n", "a,1\nb,2\n", False),
        ("f.png", "one", "other", True),
        ("n.ipynb", notebook("F1 is 0.61.", "A"), notebook("F1 is 0.61.", "B"), True),
        ("n.ipynb", notebook("F1 is 0.61.", "A"), notebook("F1 is 0.62.", "A"), False),
    ],
)
def test_verify_sees_a_changed_result(tmp_path, name, committed, rebuilt, passes):
    (tmp_path / name).write_text(committed)
    assert (not list(verify.differences({name: rebuilt.encode()}, tmp_path))) == passes


def test_verify_sees_missing_and_stale_files(tmp_path):
    (tmp_path / "figures" / "reanalysis" / "tables").mkdir(parents=True)
    (tmp_path / "figures" / "old.png").touch()
    (tmp_path / "figures" / "reanalysis" / "tables" / "old.csv").touch()
    assert list(verify.differences({}, tmp_path, "reanalysis")) == [
        "figures/reanalysis/tables/old.csv: the study does not make this file"
    ]
    assert list(verify.differences({"figures/new.png": b""}, tmp_path)) == [
        "figures/new.png: missing",
        "figures/old.png: the study does not make this file",
    ]


@pytest.mark.parametrize("live", [[], ["small"]])
def test_a_replayed_models_missing_justification_only_warns(study, backend, caplog, live):
    backend.reply = lambda request: Answer(scores=(-1.0,) * len(request.choices))
    full = {"method": "instructions", "models": ["m"], "levels": ["full"], "subsets": ["text"], "posts": 2}
    settings = {"models": {"m": MODEL, "small": MODEL | {"name": "small"}}, "runs": [full]}
    run(study(**settings), fresh=True)
    settings |= {"answers": "answers.jsonl.gz", "justifications": {"systems": ["m"], "sources": ["scoring"]}}
    with answers_for(study(**settings, live=live)) as replayed:
        assert set(justify(replayed).replies.status) == {"error"}
    assert "lacks 2" in caplog.text
