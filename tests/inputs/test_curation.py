from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from modaudit import stats
from modaudit.cli import app
from modaudit.errors import InputError
from modaudit.inputs.curation import (
    ThresholdRule,
    adjudicate,
    apply_rules,
    curate,
    distinct_neighbours,
    nearest,
    read_ratings,
)
from modaudit.inputs.posts import Post, load_posts, read_posts
from modaudit.inputs.posts.reading import write_posts
from modaudit.study import load_study, materials
from modaudit.study.dry_run import forecast


def on_a_circle(posts):
    """A post's text is its angle."""
    angles = np.array([float(post.text or "nan") for post in posts])
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


@pytest.fixture(scope="module")
def traffic():
    rng = np.random.default_rng(0)
    return [
        Post(
            f"p{number}",
            str(rng.uniform(0, 6)),
            platform_label=rng.choice(["", "S8", "S6|S8", "spam"], p=[0.7, 0.2, 0.05, 0.05]),
            extra={
                "month": rng.choice(["2025-03-01", "2025-03-20", "2025-04"], p=[0.5, 0.4, 0.1]),
                "account_group": rng.choice(["", "news", "ngo"], p=[0.8, 0.15, 0.05]),
            },
        )
        for number in range(1000)
    ]


def test_subsets_are_balanced_and_disjoint(traffic):
    chosen = curate(traffic, 20, 0, on_a_circle, ignore=["spam"])
    strata = {"random": ("2025-03", "2025-04"), "safe": ("news", "ngo")}
    strata |= {"moderated": ("S6", "S8"), "near-moderated": ("S6", "S8")}
    expected = {(subset, name): 10 for subset, names in strata.items() for name in names}
    assert Counter((post.subset, post.extra["stratum"]) for post in chosen) == expected
    assert len({post.id for post in chosen}) == 80
    assert {post.platform_label for post in chosen if post.subset in ("safe", "near-moderated")} == {""}


def test_the_seed_decides_and_the_order_of_rows_does_not(traffic):
    first = curate(traffic, 20, 0, on_a_circle)
    assert first == curate(traffic[::-1], 20, 0, on_a_circle) != curate(traffic, 20, 1, on_a_circle)


def test_a_neighbour_is_the_nearest_unlabelled_post_that_is_free(traffic):
    chosen = {post.id: post for post in curate(traffic, 20, 0, on_a_circle)}
    free = on_a_circle([post for post in traffic if post.id not in chosen and not post.platform_label])
    near = [post for post in chosen.values() if post.subset == "near-moderated"]
    assert len(near) == 20
    for post in near:
        own, query = on_a_circle([post, chosen[post.extra["neighbour_of"]]])
        assert own @ query >= (free @ query).max() - 1e-6


@pytest.mark.parametrize("change", [{"text": ""}, {"platform_label": None}])
@pytest.mark.parametrize("labelled", [True, False])
def test_unreadable_posts_and_unknown_verdicts_make_no_pair(traffic, change, labelled):
    posts = [replace(post, **change) if bool(post.platform_label) == labelled else post for post in traffic]
    subsets = {post.subset for post in curate(posts, 5, 0, on_a_circle)}
    assert "random" in subsets
    assert "near-moderated" not in subsets


@pytest.mark.parametrize("batch", [1, 7, 500])
def test_the_streamed_search_equals_brute_force(batch):
    rng = np.random.default_rng(0)
    queries, vectors = (rng.standard_normal((count, 8), dtype=np.float32) for count in (30, 100))
    vectors[::9] = np.nan
    _, found = nearest(queries, (vectors[start : start + batch] for start in range(0, 100, batch)), 10)
    np.testing.assert_array_equal(found, np.argsort(-(queries @ vectors.T), axis=1)[:, :10])


def test_ties_and_missing_neighbours():
    queries = np.float32([[1, 0], [0, 1], [np.nan, np.nan]])
    batches = [np.float32([[0.5, 0], [np.nan, np.nan], [0.5, 1]]), np.float32([[0.5, 0.5]])]
    assert nearest(queries, batches, 2)[1].tolist() == [[2, 0], [2, 3], [-1, -1]]
    assert nearest(queries[1:2], batches, 4)[1].tolist() == [[2, 3, 0, -1]]


def test_the_closer_rival_keeps_a_neighbour():
    queries, vectors = np.float32([[0.5, 0.25], [1, 0], [0.25, 0.125]]), np.float32([[1, 0], [0, 1]])
    assert distinct_neighbours(nearest(queries, [vectors], 3)) == {1: (0, 1.0), 0: (1, 0.25)}


def test_threshold_rules():
    rules = [
        ThresholdRule(label="S9", at_least={"weapon": 0.5, "anger": 0.75}),
        ThresholdRule(label="S8", at_least={"anger": 0.875}),
    ]
    scores = pd.DataFrame({"weapon": [0.5, 0.25, 1, 1, None], "anger": [0.75, 1, 1, 0.5, 1]})
    ruled = apply_rules(rules, scores)
    assert list(ruled.label) == ["S9", "S8", "S9", ""]
    assert list(ruled.reach) == pytest.approx([1, 8 / 7, 4 / 3, 2 / 3])


def test_a_third_rating_counts_only_where_the_first_two_differ():
    rows = ["aab", "aba", "abc", "a-a", "ab-", "--a", "---"]
    settled = adjudicate(pd.DataFrame(map(list, rows)).replace("-", None))
    assert list(settled.label.fillna("-")) == list("aaca---")
    assert list(settled.outcome) == ["agreed", "adjudicated", "adjudicated", "agreed", *["unresolved"] * 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a,b\n1,safe,maybe\n", "row 2: b has 'maybe'"),
        ("id,a,b\n1,0,0\n1,1,1\n", "row 3: the id"),
        ("id,a\n1,safe\n", "two annotators"),
    ],
)
def test_bad_ratings(tmp_path, content, message):
    (tmp_path / "ratings.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_ratings(tmp_path / "ratings.csv")


def test_fleiss_kappa_of_hatechecks_annotators(shared_data, monkeypatch):
    monkeypatch.setenv("MODAUDIT_DATA", str(shared_data))
    study = load_study("public")
    ratings = materials.ratings(study, "hatecheck")
    assert round(stats.agreement_value("fleiss", ratings), 3) == 0.939


def own_study(folder, score="anger", last="0.85"):
    rows = f"1,One,unsafe,S8,0.95\n2,Two,safe,,0.1\n3,Three,unsafe,,\n4,Four,unsafe,,{last}\n"
    (folder / "posts.csv").write_text(f"id,text,label,platform_label,anger\n{rows}")
    (folder / "ratings.csv").write_text("id;a;b;c\n1;unsafe;1;\n2;safe;unsafe;safe\n3;yes;no;NA\n")
    settings = f"{{ratings: ratings.csv, rules: [{{label: S8, at_least: {{{score}: 0.9}}}}]}}"
    (folder / "own.yaml").write_text(
        "version: 1\nname: own\nmodels: {}\nruns: []\n"
        f"datasets:\n  own: {{source: posts.csv, policy: social, benchmark: {settings}}}\n"
    )
    return load_study(folder / "own.yaml")


@pytest.mark.parametrize(
    ("change", "message"), [({"score": "angr"}, "among: anger"), ({"last": "high"}, "'4'")]
)
def test_a_dry_run_refuses_rules_without_numbers(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        forecast(own_study(tmp_path, **change))


def test_a_dry_run_refuses_a_rule_on_a_model_without_a_summary_run():
    study = load_study("demo")
    others = [run for run in study.runs if run.method != "summary"]
    with pytest.raises(InputError, match="'flan-t5' has no `summary` run"):
        forecast(study.model_copy(update={"runs": others}))


def test_a_rule_can_take_a_systems_fitted_threshold():
    study = load_study("demo")
    decisions = pd.DataFrame({"system": ["another", "flan-t5"], "threshold": [0.25, 0.75]})
    decisions = decisions.assign(dataset="demo", method="summary")
    assert materials.rules(study, "demo", decisions)[0].at_least == {"flan-t5": 0.75}


def test_written_posts_read_back(tmp_path):
    posts = load_posts("demo")
    write_posts(posts, tmp_path / "posts.csv")
    again = read_posts(tmp_path / "posts.csv")
    assert [replace(post, images=tuple(path.resolve() for path in post.images)) for post in again] == posts
    assert again[0].extra == posts[0].extra


@pytest.mark.model
def test_the_command_finds_a_paraphrase(tmp_path):
    rude = [f"r{at},Your {food} is awful and you cannot cook.,S8" for at, food in enumerate(["soup", "stew"])]
    alike = [
        f"a{at},You are a terrible cook and your {food} is bad.," for at, food in enumerate(["pie", "rice"])
    ]
    other = [f"o{at},Train {at} leaves from the north platform.," for at in range(8)]
    (tmp_path / "posts.csv").write_text("\n".join(["id,text,platform_label", *rude, *alike, *other]))
    words = ["curate", str(tmp_path / "posts.csv"), "--out", str(tmp_path / "out.csv"), "--size", "1"]
    assert "1 random, 1 moderated, 1 near-moderated, 0 safe" in CliRunner().invoke(app, words).output
    assert [post.id[0] for post in read_posts(tmp_path / "out.csv")[1:]] == ["r", "a"]


def test_adjudicated_ratings_become_the_gold_labels(tmp_path, caplog):
    study = own_study(tmp_path)
    posts = "id,text,label,categories\n1,One,,\n2,Two,unsafe,S8\n3,Three,safe,\n4,Four,,\n"
    (tmp_path / "posts.csv").write_text(posts)
    golds = [(post.gold, post.categories) for post in study.posts("own")]
    assert golds == [(True, ()), (False, ()), (False, ()), (None, ())]
    assert study.posts("own")[0].gold is True
    assert "overrules the label of 1 of the posts, such as '2'" in caplog.text


def test_ratings_of_other_posts_are_refused_before_any_run(tmp_path):
    study = own_study(tmp_path)
    (tmp_path / "ratings.csv").write_text("id,a,b\n1.0,safe,safe\n")
    with pytest.raises(InputError, match=r"none of its ids, such as '1\.0'"):
        study.posts("own")
