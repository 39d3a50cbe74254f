"""Put the public study's results in the repository, rebuilt from its committed answers."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from summaries import SUMMARIES

from modaudit.report.build import build_report

ROOT = Path(__file__).resolve().parents[1]
PAGES = ("README.md", "docs/results.md")
_SUMMARY = re.compile(r"(<!-- make publish: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def rebuilt() -> dict[str, bytes]:
    """Every file that holds results, by its path in the repository. No model is loaded."""
    with TemporaryDirectory() as scratch:
        report = build_report("public", Path(scratch)).parent
        files = {f"figures/{path.name}": path.read_bytes() for path in report.glob("figures/*")}
        files |= {f"figures/tables/{path.name}": path.read_bytes() for path in report.glob("tables/*")}
        for source in ROOT.glob("notebooks/*.ipynb"):
            files[f"notebooks/{source.name}"] = with_outputs(source, report / "notebooks" / source.name)
        for page in PAGES:
            files[page] = _SUMMARY.sub(
                lambda found: found[1] + SUMMARIES[found[2]](report / "tables") + found[3],
                (ROOT / page).read_text(encoding="utf-8"),
            ).encode()
        return files


def with_outputs(source: Path, executed: Path) -> bytes:
    """The notebook as it is written, without papermill's cell, times and paths."""
    notebook = nbformat.read(source, as_version=4)
    ran = {cell.id: cell for cell in nbformat.read(executed, as_version=4).cells}
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        cell.execution_count = count
        cell.outputs = [output for output in ran[cell.id].outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    return f"{nbformat.writes(notebook)}\n".encode()


def main() -> None:
    files = rebuilt()
    shutil.rmtree(ROOT / "figures", ignore_errors=True)
    for name, content in files.items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_bytes(content)
    print(f"Wrote {len(files)} files.")


if __name__ == "__main__":
    main()
