import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modaudit.backends.choices import ChoiceTree
from modaudit.errors import InputError

END = 9


def test_a_choice_that_begins_another_is_scored_with_its_ending():
    tree = ChoiceTree.of([(5, 0, END), (5, 1, END), (5, 1, 0, END)])
    assert tree.forks == {(5,): (0, 1), (5, 1): (0, END)}
    scores = tree.log_probabilities([[0, math.log(3)], [0, math.log(4)]])
    assert [math.exp(score) for score in scores] == pytest.approx([1 / 4, 3 / 4 * 4 / 5, 3 / 4 * 1 / 5])


@given(st.sets(st.lists(st.integers(0, 2), max_size=4).map(tuple), min_size=2), st.randoms())
def test_probabilities_sum_to_one(choices, random):
    tree = ChoiceTree.of([(*choice, END) for choice in choices])
    logits = [[random.uniform(-30, 30) for _ in tokens] for tokens in tree.forks.values()]
    assert sum(map(math.exp, tree.log_probabilities(logits))) == pytest.approx(1)


def test_choices_with_the_same_tokens_are_refused():
    with pytest.raises(InputError, match="cannot tell the choices apart"):
        ChoiceTree.of([(1, END), (1, END), (2, END)])
