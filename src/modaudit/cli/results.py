"""What `score`, `agree` and `check` share: their common options, and printing rows of estimates."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON. Undefined values are null.")]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Resample together the posts that share a value, such as a template."
    ),
]
Labels = Annotated[
    Path | None,
    typer.Option(metavar="SHEET", help="A filled sheet from `modaudit sample`. Estimates are for all posts."),
]
Weight = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="For a sample drawn elsewhere: how many posts each stands for."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the resampling.")]


def print_rows(rows: Iterable[dict[str, Any]], *, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(list(map(_with_nulls, rows)), indent=2))
    else:
        typer.echo(_table([_cells(row) for row in rows]))


def print_json(row: dict[str, Any]) -> None:
    typer.echo(json.dumps(_with_nulls(row), indent=2))


def printable(value: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(value))


def _with_nulls(row: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()
    }


def _cells(row: dict[str, Any]) -> dict[str, str]:
    from modaudit.stats import Estimate

    estimate = Estimate(row["estimate"], row["low"], row["high"], row["n"], row["method"])
    shown = row | {"estimate": f"{estimate:z.3f}"}
    return {key: _cell(key, value) for key, value in shown.items() if key not in ("low", "high")}


def _cell(key: str, value: object) -> str:
    if isinstance(value, float):
        return "undefined" if math.isnan(value) else f"{value:.{4 if key in ('p', 'p_holm', 'se') else 3}f}"
    return printable(value)


def _table(rows: list[dict[str, str]]) -> str:
    keys = sorted(dict.fromkeys(key for row in rows for key in row), key=lambda key: key == "method")
    header = {key: key.replace("_", " ") for key in keys} | {"estimate": "estimate (95% interval)"}
    widths = {key: max(len(row.get(key, "")) for row in (header, *rows)) for key in keys}
    lines = ("  ".join(row.get(key, "").ljust(widths[key]) for key in keys) for row in (header, *rows))
    return "\n".join(line.rstrip() for line in lines)
