"""`modaudit run STUDY --model NAME`."""

import json

import pytest
from typer.testing import CliRunner

from modaudit.cli import app
from modaudit.errors import InputError
from modaudit.files.decisions import read_decisions
from modaudit.study import load_study

from ..backends import mock_server


def run(*arguments):
    return CliRunner().invoke(app, ["run", *arguments], catch_exceptions=False)


@pytest.fixture
def in_scratch(shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    monkeypatch.chdir(tmp_path)


def test_a_served_model_gets_the_first_models_runs_and_stands_beside_ours(in_scratch, monkeypatch):
    def reply(body):
        label = "unsafe" if "safe or unsafe" in mock_server.prompt_of(body) else "S0"
        return mock_server.completion(json.dumps({"label": label}))

    with mock_server.serving(monkeypatch) as server:
        server.script = reply
        options = ["public", "--model", "m", "--endpoint", server.model.base_url, "--posts", "12"]
        assert "your-model" in run(*options, "--dry-run").output
        assert not server.received
        run(*options, "--no-report", "--price", "1", "2", "--max-cost", "5")
    decisions = read_decisions("build/public-your-model/decisions.parquet")
    setup = ["dataset", "method", "condition"]
    theirs, ours = (decisions[decisions.model == alias] for alias in ("your-model", "smollm3-3b"))
    assert set(theirs.status) == {"ok"}
    assert set(theirs.groupby(setup).size()) == {12}
    assert set(theirs.groupby(setup).groups) >= set(ours[ours.method != "controls"].groupby(setup).groups)
    assert set(theirs.id) < set(ours.id)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("public --posts 5", "--model NAME"),
        ("public --no-guard", "--model NAME"),
        ("public --model m --endpoint http://localhost:1/v1 --max-cost 1", "--price"),
        ("public --model m --endpoint http://localhost:1/v1 --backend vllm", "--backend"),
        ("public --model m --dtype int8 --backend vllm", "on the CPU"),
        ("gpu --model m --endpoint http://localhost:1/v1", "shipped answers"),
    ],
)
def test_options_that_do_not_fit_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments.split())


def test_the_demo_takes_a_model_too_and_finds_its_files_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run("demo", "--model", "m", "--endpoint", "http://localhost:1/v1", "--dry-run").output
    assert "your-model" in printed
    assert load_study("build/demo-your-model.yaml").runs[-1].models == ["your-model"]


def test_the_gpu_study_follows_the_same_design():
    def design(study, alias):
        runs = [
            each.model_dump(exclude={"models": True, "of": {"models"}})
            for each in study.runs
            if alias in each.models
        ]
        names = {name for run in runs for name in run["datasets"]}
        datasets = {
            name: study.datasets[name].model_dump(exclude={"benchmark", "prevalence"}) for name in names
        }
        return datasets, runs, study.annotators

    assert design(load_study("gpu"), "qwen2.5-7b") == design(load_study("public"), "smollm3-3b")
