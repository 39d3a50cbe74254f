"""The parameters of notebooks. papermill passes on whatever it is given."""

import ast
from collections.abc import Callable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from IPython import get_ipython

from modaudit.errors import InputError

METRICS = ("f1", "precision", "recall", "mcc", "flag_rate")
_SHARE = "a number from 0 to 1", lambda value: isinstance(value, Real) and 0 <= float(value) <= 1
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "seed": ("a whole number from 0, or None", lambda value: value is None or _is_whole(value, 0)),
    "draws": ("a whole number from 100", lambda value: _is_whole(value, 100)),
    "metric": (f"one of {', '.join(METRICS)}", lambda value: value in METRICS),
    "margin": _SHARE,
    "tolerance": _SHARE,
}


def check_parameters(**given: object) -> None:
    """Also refuses one that the notebook lacks, of which papermill only warns."""
    shell = get_ipython()
    for declared, injected in pairwise(shell.user_ns["In"] if shell else []):
        if injected.startswith("# Parameters\n") and (unknown := _assigned(injected) - _assigned(declared)):
            known = ", ".join(sorted(_assigned(declared)))
            raise InputError(f"This notebook has no parameter {min(unknown)!r}. It takes {known}.")
    for name, value in given.items():
        wanted, is_good = _RULES[name]
        if isinstance(value, bool) or not is_good(value):
            raise InputError(f"The parameter `{name}` is {value!r}. Give {wanted}.")


def _is_whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _assigned(code: str) -> set[str]:
    names = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
