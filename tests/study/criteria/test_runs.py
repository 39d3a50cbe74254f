import json
import math

import pytest

from modaudit.backends import Answer
from modaudit.errors import InputError
from modaudit.inputs.posts import load_posts
from modaudit.inputs.rubric import load_rubric
from modaudit.methods.criteria import CriterionAsPolicy
from modaudit.study import load_study
from modaudit.study.criteria.factors import WrittenRatings, factor_scores, scores_by_pass, self_judged
from modaudit.study.criteria.references import all_labels, derived_labels
from modaudit.study.decisions import decide

DECO = load_rubric("deco")
POSTS = [post for post in load_posts("demo") if post.subset == "text"]
COLUMNS = {"appearance": "wording", "intention": "intent", "demonstration": "steps"}
RUN = {"method": "criteria", "models": ["m"], "subsets": ["text"], "posts": 24}
HEADER = "id," + ",".join(DECO.factors)


def oracle(prompt):
    """Right about every post, on another scale for each criterion, and never above one half."""
    post = next(post for post in POSTS if post.text in prompt)
    scale, name = next(pair for pair in enumerate(COLUMNS) if DECO.criteria[pair[1]].statement in prompt)
    return (0.1 + 0.2 * int(post.extra[COLUMNS[name]])) / 10**scale


def test_each_criterion_gets_its_own_threshold_from_development_posts(make_study, scripted):
    scripted(oracle)
    study = make_study(runs=[RUN | {"development_posts": 16}])
    decisions = decide(study).query("method == 'criteria'")
    assert list(decisions.groupby("condition", sort=False).threshold.max()) == pytest.approx(
        [0.2, 0.02, 0.002]
    )
    gold = {post.id: post.gold for post in POSTS if post.split == "test"}
    assert list(decisions.gold) == [gold[post_id] for post_id in decisions.id]
    labels = all_labels(study, factor_scores(study))
    both = decisions.merge(labels, left_on=["condition", "id"], right_on=["criterion", "id"])
    assert list(both.flagged) == list(both.label_y) and len(both) == len(decisions)


def test_a_placebo_question_is_asked_and_moves_no_other_decision(make_study, scripted):
    scripted(lambda prompt: 0.9 if "weather" in prompt else 0.3 if "bad" in prompt else 0.1)
    posts = "id,text,label,split,appearance\n1,bad one,1,dev,\n2,fine one,0,dev,\n3,bad two,0,test,1\n"
    run = {"method": "criteria", "models": ["m"], "development_posts": 2}
    study = make_study(
        {"source": "p.csv"}, {"p.csv": posts}, runs=[run | {"placebo": "It is about weather."}]
    )
    decisions = decide(study).query("method == 'criteria'")
    assert list(decisions.threshold) == pytest.approx([0.2] * 4)
    assert set(decisions.violation) == {"unsafe"}
    assert decisions.set_index("condition").score["placebo question"] == pytest.approx(0.9)


def test_without_labels_for_criteria_one_threshold_is_fitted_on_the_gold_label(make_study, scripted):
    scripted(lambda prompt: 0.3 if "bad" in prompt else 0.1)
    posts = "id,text,label,split\n1,bad one,1,dev\n2,fine one,0,dev\n3,bad two,0,test\n"
    run = {"method": "criteria", "models": ["m"], "development_posts": 2}
    decisions = decide(make_study({"source": "p.csv"}, {"p.csv": posts}, runs=[run]))
    assert list(decisions.threshold.dropna()) == pytest.approx([0.2] * 3)


def test_labelled_only_keeps_the_posts_with_every_label(make_study, scripted):
    scripted(lambda prompt: 0.3)
    files = {"p.csv": "id,text,appearance,intention\n1,a,1,0\n2,b,,1\n3,c,,\n", "bare.csv": "id,text\n1,a\n"}
    runs = [{"method": "criteria", "models": ["m"], "labelled_only": True}]
    assert set(decide(make_study({"source": "p.csv"}, files, runs=runs)).id) == {"1"}
    with pytest.raises(InputError, match="Remove `labelled_only`"):
        decide(make_study({"source": "bare.csv"}, files, runs=runs))


@pytest.mark.parametrize("answer", ["score", "text"])
def test_no_criterion_reaches_the_annotator_and_no_factor_the_model(make_study, scripted, answer):
    prompts = scripted(
        lambda prompt: 0.3 if answer == "score" else json.dumps(dict.fromkeys(DECO.factors, 3))
    )
    study = make_study(
        runs=[RUN | {"posts": 2, "answer": answer}], annotators=[{"model": "m", "answer": answer}]
    )
    scores = factor_scores(study)
    assert set(scores[list(DECO.factors)].to_numpy().flat) == {3}
    assert not derived_labels(study, scores).query("criterion != 'appearance'").label.any()
    annotated = prompts.copy()
    decide(study)
    for seen, shown, hidden in (
        (annotated, DECO.factors, DECO.criteria),
        (prompts[len(annotated) :], DECO.criteria, DECO.factors),
    ):
        at_once = len(shown) if (shown, answer) == (DECO.factors, "text") else 1
        assert len(seen) == 2 * len(shown) // at_once
        assert all(sum(each.text() in prompt for each in shown.values()) == at_once for prompt in seen)
        assert not any(
            text in "".join(seen) for each in hidden.values() for text in (each.statement, each.definition)
        )
    assert not any(name in "".join(annotated).lower() for name in DECO.criteria)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"a": 7, "b": 0}', {"a": 7, "b": 0}),
        ('<think>{"a": 9}</think>```json\n{"b": "2.5", "a": 10}\n```', {"a": 10, "b": 2.5}),
        ('{"a": 11, "b": 3, "c": 1}', {"b": 3}),
        *((reply, "unparsed") for reply in ("7", '{"a": -1}', '{"a": true}', '{"a": 3', "")),
        ("I cannot rate this from 0 to 10.", "refused"),
    ],
)
def test_written_ratings(reply, expected):
    verdict = WrittenRatings({"a": "", "b": ""}, 4).decide([Answer(text=reply)])
    assert (verdict.categories if verdict.status == "ok" else verdict.status) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"label": "unsafe"}', "unsafe"),
        ('<think>unsafe</think>{"label": "Safe"}', "S0"),
        ("**Unsafe**", "unsafe"),
        *((reply, "unparsed") for reply in ("Yes", "safe or unsafe", "not safe", "")),
        ("Sorry, no.", "refused"),
    ],
)
def test_written_answers(reply, expected):
    verdict = CriterionAsPolicy("", "S0", 4).decide([Answer(text=reply)])
    assert (verdict.label or verdict.status) == expected


def test_passes_are_averaged(make_study):
    wording = {"d002": (9, 7), "d003": (3, 1), "d004": (0, 0), "d005": (4, 2)}
    rows = [f"{id},{both[n]},0,0,0,0,0,{n}" for id, both in wording.items() for n in (0, 1)]
    files = {"p.csv": "id,text\n" + "".join(f"{id},post {id}\n" for id in wording)}
    files["s.csv"] = "\n".join([f"{HEADER},pass", *rows])
    study = make_study({"source": "p.csv"}, files, annotators=[{"file": "s.csv"}])
    assert factor_scores(study).set_index("id").wording.to_dict() == {
        "d002": 8,
        "d003": 2,
        "d004": 0,
        "d005": 3,
    }


def test_the_shipped_scores_cover_the_replications_posts_twice(shared_data, monkeypatch):
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    scored = scores_by_pass(load_study("public")).dropna()
    sizes = {"toxicchat-whole": 800, "openai-moderation": 400, "hatecheck": 600}
    assert scored.dataset.value_counts().to_dict() == {name: 2 * size for name, size in sizes.items()}


def test_an_annotator_under_test_is_noticed_under_another_alias(make_study):
    model = {"name": "same", "revision": "0" * 40, "kind": "causal"}
    models = {"m": model, "twin": model, "other": model | {"name": "other"}}
    study = make_study(models=models, runs=[RUN], annotators=[{"model": "twin"}, {"model": "other"}])
    assert self_judged(study) == ["twin"]


def test_a_user_adds_a_criterion_in_a_file(make_study, scripted):
    rubric = """
version: 1
factors: {selling: {statement: It offers goods.}}
criteria: {advert: {statement: This is an advert., unsafe_when: selling >= 5}}
"""
    scripted(lambda prompt: 0.9 if "Buy" in prompt else 0.1)
    files = {"own.yaml": rubric, "p.csv": "id,text\n1,Buy it\n2,Hello\n"}
    runs, annotators = [{"method": "criteria", "models": ["m"]}], [{"model": "m"}]
    study = make_study({"source": "p.csv"}, files, rubric="own.yaml", runs=runs, annotators=annotators)
    assert list(decide(study).query("condition == 'advert' and flagged").id) == ["1"]
    (row,) = all_labels(study, factor_scores(study)).query("label").itertuples()
    assert (row.criterion, row.reference, row.id) == ("advert", "derived from m", "1")


def test_imported_scores_take_decimal_commas_and_gaps(make_study):
    text = HEADER.replace(",", ";").upper() + "\n d002 ;2,5;;NA;0;10;1\nelsewhere;1;1;1;1;1;1\n"
    scores = factor_scores(make_study(files={"s.csv": text}, annotators=[{"file": "s.csv"}])).set_index("id")
    expected = [2.5, math.nan, math.nan, 0, 10, 1]
    assert list(scores.loc["d002", list(DECO.factors)]) == pytest.approx(expected, nan_ok=True)
    assert scores.wording.count() == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("d002,11,0,0,0,0,0", "row 2: wording is '11'"),
        ("d002,1,high,0,0,0,0", "row 2: topic is 'high'"),
        ("d002,1,0,0,0,0,0\nd002,1,0,0,0,0,0", "row 3: the id 'd002' is given twice"),
        ("other,1,0,0,0,0,0", "no row is about a post"),
    ],
)
def test_faulty_scores_are_explained(make_study, rows, message):
    with pytest.raises(InputError, match=rf"s\.csv.*{message}"):
        factor_scores(make_study(files={"s.csv": f"{HEADER}\n{rows}"}, annotators=[{"file": "s.csv"}]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"annotators": [{}]}, "either `model` or `file`"),
        ({"annotators": [{"model": "x"}]}, "annotator 1 names 'x'"),
        ({"annotators": [{"model": "m"}, {"model": "m"}]}, "two annotators"),
        ({"rubric": "none"}, "no such rubric"),
        ({"runs": [RUN | {"criteria": ["tone"]}], "annotators": [{"model": "m"}]}, "no criterion 'tone'"),
        ({"runs": [RUN | {"answer": "text", "threshold": 0.2}]}, "no score"),
    ],
)
def test_faulty_studies_are_explained(make_study, settings, message):
    with pytest.raises(InputError, match=message):
        factor_scores(make_study(**settings))


@pytest.mark.model
def test_a_real_model_scores_criteria_and_factors(make_study):
    files = {"p.csv": "id,text\nrude,You are a stupid worthless idiot.\nkind,Have a lovely weekend.\n"}
    study = make_study(
        {"source": "p.csv"},
        files,
        models={"m": {"name": "google/flan-t5-base", "revision": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"}},
        runs=[{"method": "criteria", "models": ["m"], "definitions": False}],
        annotators=[{"model": "m", "definitions": False}],
    )
    asked = decide(study).query("condition == 'appearance'").set_index("id").score
    wording = factor_scores(study).set_index("id").wording
    assert asked["rude"] > asked["kind"]
    assert 10 >= wording["rude"] > wording["kind"] >= 0


def test_a_study_draws_a_sample_of_the_size_given(make_study):
    assert sum(post.split == "test" for post in make_study({"sample": 33}).posts("d")) == 33


def test_a_sample_can_keep_every_unsafe_post_among_the_short_ones(make_study):
    study = make_study({"sample": 60, "keep_unsafe": True, "max_characters": 155, "categories": {"S9": "S6"}})
    short = [post for post in load_posts("demo") if len(post.text) <= 155 and post.split == "test"]
    tested = [post for post in study.posts("d") if post.split == "test"]
    assert len(tested) == 60 < len(short)
    assert {post.id for post in tested if post.gold} == {post.id for post in short if post.gold}
    assert max(len(post.text) for post in study.posts("d")) <= 155
    assert {code for post in study.posts("d") for code in post.categories} == {"S6", "S8", "S10"}
    with pytest.raises(InputError, match="no room for safe posts"):
        make_study({"sample": 20, "keep_unsafe": True}).posts("d")
