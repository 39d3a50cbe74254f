"""`modaudit score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modaudit.cli.results import AsJson, Cluster, Labels, Seed, Weight, print_rows
from modaudit.cli.table_options import reads_table

if TYPE_CHECKING:
    from modaudit.files.columns import Columns


@reads_table
def score(
    file: Annotated[
        Path, typer.Argument(help="A table with id, system, prediction and label, or decisions.parquet.")
    ],
    cluster: Cluster = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Score each of its values apart.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Test the differences between systems.")] = False,
    labels: Labels = None,
    weight: Weight = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    columns: "Columns",
) -> None:
    """Score predictions against gold labels, with 95% intervals."""
    from modaudit.analysis import scoring, weighted  # pandas and SciPy would slow every --help
    from modaudit.inputs.predictions import reading, weights

    table = scoring.read_scored(file, columns, cluster=cluster, by=by, labels=labels, weight=weight)
    if compare:
        reading.require_two_systems(table, file)
    analysis = weighted if weights.is_weighted(table) else scoring
    rows = analysis.difference_rows(table, seed) if compare else analysis.metric_rows(table, seed)
    print_rows(({key: row[key] for key in row if by or key != "group"} for row in rows), as_json=as_json)
