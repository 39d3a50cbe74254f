"""A table's files, each naming where its numbers come from."""

from pathlib import Path

import pandas as pd

from modaudit.files import write_csv
from modaudit.files.writing import replacing
from modaudit.report.latex import table_latex
from modaudit.report.tables import flattened, with_methods


def source_line(study: str, note: str, has_stand_ins: bool) -> str:
    caveats = ["Small stand-in models, not the papers' results."] * has_stand_ins
    return " ".join([f"Study: {study}.", *caveats, note]).strip()


def save_table(table: pd.DataFrame, out: Path, name: str, caption: str, source: str) -> list[str]:
    """Writes CSV and LaTeX, and returns their paths within `out`."""
    csv, tex = f"tables/{name}.csv", f"tables/{name}.tex"
    write_csv(flattened(table).rename(columns={"source": "row_source"}).assign(source=source), out / csv)
    with replacing(out / tex) as scratch:
        text = table_latex(table, with_methods(table, f"{caption} {source}"))
        scratch.write_text(text, encoding="utf-8", newline="\n")
    return [csv, tex]
