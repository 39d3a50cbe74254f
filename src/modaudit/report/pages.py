"""A notebook as the body of a page, and tables that fit a phone. No page needs a script."""

import re
from html import escape, unescape
from itertools import cycle
from pathlib import Path

import nbformat
from jinja2 import Environment, PackageLoader
from nbconvert import HTMLExporter

from modaudit.report.tables import SAVED_AS

TEMPLATES = Environment(loader=PackageLoader("modaudit.report"), autoescape=True, trim_blocks=True)
_COLUMNS_ON_A_PHONE = 3
_CELL = r"<t[hd]\b"


def notebook_body(path: Path, exporter: HTMLExporter) -> str:
    """Each saved figure and table gains an anchor and links to its files."""
    notebook, result = nbformat.read(path, as_version=4), TEMPLATES.get_template("result.html")
    # The injected cell holds paths of the machine, which mean nothing to a reader.
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.get("tags", [])]
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if saved := output.get("metadata", {}).get(SAVED_AS):
            output.data = {"text/html": result.render(saved=saved, data=output.data)}
    return exporter.from_notebook_node(notebook)[0]


def headings(body: str) -> list[tuple[str, str]]:
    """The anchor and the words of each section."""
    found = re.findall(r'<h2 id="(.*?)">(.*?)<a class="anchor-link"', body)
    return [(unescape(anchor), _words(title)) for anchor, title in found]


def with_stacking(html: str) -> str:
    """Gives each cell of a wide table its column's name, so that a narrow screen can stack the cells."""
    return re.sub(r"<table\b.*?</table>", lambda table: _stacking(table[0]), html, flags=re.DOTALL)


def _stacking(table: str) -> str:
    rows = table.split("<tr")[1:]
    widths = {len(re.findall(_CELL, row)) for row in rows}
    if len(widths) != 1 or min(widths) <= _COLUMNS_ON_A_PHONE or "<td" in rows[0]:
        return table
    names = cycle(escape(_words(name)) for name in re.findall(r"<th\b.*?>(.*?)</th>", rows[0], re.DOTALL))
    table = re.sub(_CELL, lambda cell: f'{cell[0]} data-label="{next(names)}"', table)
    return table.replace("<table", "<table data-stacks", 1)


def _words(html: str) -> str:
    return unescape(re.sub("<.*?>", "", html))
