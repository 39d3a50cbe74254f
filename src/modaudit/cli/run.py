"""`modaudit run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    study: Annotated[str, typer.Argument(help="A built-in study, such as demo or public, or a YAML file.")],
    out: Annotated[
        Path | None, typer.Option(help="The report's folder.", show_default="build/<study>")
    ] = None,
) -> None:
    """Run a study and write its report. Stored answers are reused."""
    from modaudit.report.build import build_report

    typer.echo(build_report(study, out))
