"""A notebook's tie to its study and to the report."""

import ast
from collections.abc import Iterable
from html import escape
from itertools import pairwise
from pathlib import Path

import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, display
from matplotlib.figure import Figure

from modaudit.decisions import decide
from modaudit.errors import InputError
from modaudit.files import write_csv
from modaudit.paths import build_folder
from modaudit.plots.style import save_figure
from modaudit.report.record import Record
from modaudit.report.tables import figure_html, flattened, table_html
from modaudit.study import load_study


class NotApplicable(Exception):
    """The study cannot feed this notebook. The report gives the reason in place of results."""

    def _render_traceback_(self) -> list[str]:
        return [f"This notebook stops here. {self}"]


class Section:
    """Shows results in the notebook, saves them under `out`, and notes them for the report."""

    def __init__(self, name: str, study: str, out: str = "") -> None:
        _refuse_unknown_parameters()
        self.study = load_study(study)
        self.seed = self.study.seed
        self.out = Path(out) if out else build_folder(self.study.name)
        self._name = name
        self._record = Record()

    def decisions(self, *methods: str) -> pd.DataFrame:
        """The decision table of these methods, or of all, with the baseline. It runs inference if it must."""
        return decide(self.study, methods)

    def require(self, condition: object, reason: str) -> None:
        """Stop the notebook, without failing the report, unless the study has what it needs."""
        if not condition:
            raise NotApplicable(reason)

    def note(self, text: str) -> None:
        """A remark in plain text, such as why a part is left out."""
        display(HTML(f"<p><em>{escape(text)}</em></p>"))

    def table(self, table: pd.DataFrame, name: str, caption: str, source: str = "") -> None:
        """Cells may be `Estimate`s. `source` replaces the study as the stated origin of the numbers."""
        write_csv(flattened(table).assign(source=source or self._source), self.out / "tables" / f"{name}.csv")
        self._keep([f"tables/{name}.csv"])
        display(HTML(table_html(table, f"{caption} {source or self._source}")))

    def figure(self, figure: Figure, name: str, caption: str, source: str = "") -> None:
        """The first figure of a notebook also stands beside its findings in the report."""
        png = save_figure(figure, self.out / "figures" / name, stamp=source or self._source)
        self._record.captions[f"figures/{name}.png"] = caption
        self._keep([f"figures/{name}.png", f"figures/{name}.pdf"])
        display(HTML(figure_html(png, caption)))

    def findings(self, statements: Iterable[str]) -> None:
        """Plain sentences, computed from the results. The report opens with them."""
        self._record.findings = list(statements)
        self._keep([])
        display(HTML(f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in self._record.findings)}</ul>"))

    @property
    def _source(self) -> str:
        stand_ins = any(model.stand_in for model in self.study.models.values())
        caveats = ["Small stand-in models, not the papers' results."] * stand_ins
        return " ".join([f"Study: {self.study.name}.", *caveats, self.study.note]).strip()

    def _keep(self, files: list[str]) -> None:
        self._record.files = list(dict.fromkeys([*self._record.files, *files]))
        self._record.write(self.out, self._name)


def _refuse_unknown_parameters() -> None:
    """papermill only warns of a parameter that the notebook lacks, and then runs with the default."""
    shell = get_ipython()
    cells = shell.user_ns["In"] if shell else []
    for declared, injected in pairwise(cells):
        if injected.startswith("# Parameters\n") and (unknown := _assigned(injected) - _assigned(declared)):
            known = ", ".join(sorted(_assigned(declared)))
            raise InputError(f"This notebook has no parameter {min(unknown)!r}. It takes {known}.")


def _assigned(code: str) -> set[str]:
    names = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
