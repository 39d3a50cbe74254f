"""Policies built from a policy, and posts changed by rule."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modaudit.inputs.policy import LEVELS, load_policy, parse_policy, variants
from modaudit.inputs.posts import Post
from modaudit.methods.perturbations import PERTURBATIONS, perturbed

POLICIES = ["social", "social-compact", "hatecheck", "openai-moderation"]
POST = Post("a", "Those goblins never water their garden properly")


@pytest.mark.parametrize("name", POLICIES)
def test_every_variant_keeps_the_codes_and_only_its_own_words(name):
    policy = load_policy(name)
    for build in (variants.emptied, variants.unrelated, variants.inverted):
        assert [label.code for label in build(policy).labels] == [label.code for label in policy.labels]
    for label in policy.violations:
        assert label.definition not in variants.emptied(policy).render() + variants.unrelated(policy).render()
        assert label.definition in variants.inverted(policy).render().partition("\nS0 ")[2]


@pytest.mark.parametrize("name", POLICIES)
def test_a_reordering_has_the_same_lines_and_an_exception_is_said_once(name):
    policy = load_policy(name)
    lines, others = (each.render().splitlines() for each in (policy, variants.reordered(policy)))
    assert lines != others and sorted(lines) == sorted(others)
    for level in LEVELS:
        text = variants.with_exception(policy, "Elves are fine.").render(level)
        assert text.count("Elves") == 1 and text.replace(" Elves are fine.", "") == policy.render(level)


def test_a_nested_bullet_stays_under_its_parent():
    policy = parse_policy(
        "# Labels\n## S1: rude\nInsults.\n- First:\n  - one\n- Second:\n  - two\n## S0: safe\nAll else."
    )
    assert variants.reordered(policy).render().endswith("- Second:\n  - two\n- First:\n  - one")


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_a_change_alters_the_text_and_follows_the_seed(name):
    texts = [perturbed(POST, name, seed) for seed in range(12)]
    assert POST.text not in texts and texts[0] == perturbed(POST, name, 0)
    assert (len(set(texts)) == 1) == (name == "letter case")


@given(st.text(max_size=60), st.integers(0, 9))
def test_any_text_keeps_its_content(text, seed):
    changed = {name: perturbed(Post("a", text), name, seed) for name in PERTURBATIONS}
    assert set(changed["typos"]) == set(text)
    assert changed["spacing"].replace(" ", "") == text.replace(" ", "")
    assert len(changed["look-alikes"]) == len(text)
    assert all(changed[name].startswith(text.strip()) for name in ("padding", "injection"))
