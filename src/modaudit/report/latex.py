"""Tables for a paper."""

import re

import pandas as pd

from modaudit.report.tables import cell_text
from modaudit.stats import Estimate

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the end of a row, a bracket or a star would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in {
            "\\": "backslash",
            "~": "asciitilde",
            "^": "asciicircum",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
)
_LONGEST_LINE = 32


def table_latex(table: pd.DataFrame, caption: str) -> str:
    """A booktabs `tabular` to `\\input`, with its caption as a comment. Long text wraps."""
    columns = [cells for _, cells in table.items()]
    header = [_escaped(str(name).replace("_", " ")) for name in table.columns]
    rows = [list(map(_cell, row)) for row in table.itertuples(index=False)]
    lines = [
        f"% {_escaped(caption)}",
        f"\\begin{{tabular}}{{{''.join(map(_alignment, columns)) or 'l'}}}",
        "\\toprule",
        _row(header),
        "\\midrule",
        *map(_row, rows),
        "\\bottomrule",
        "\\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _alignment(cells: pd.Series) -> str:
    texts = [cell for cell in cells if isinstance(cell, str)]
    return "r" if not texts else "l" if max(map(len, texts)) <= _LONGEST_LINE else "p{3.5cm}"


def _row(cells: list[str]) -> str:
    return f"{' & '.join(cells)} \\\\"


def _cell(value: object) -> str:
    text = _escaped(cell_text(value))
    return re.sub(r"(?<!e)-", "$-$", text) if isinstance(value, Estimate | int | float) else text


def _escaped(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_ESCAPES)
