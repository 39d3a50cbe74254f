"""Running one notebook with papermill."""

from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from modaudit.errors import InputError
from modaudit.report.record import Record


class _OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever other kernel the user has installed under the name python3."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def execute(notebook: Path, study: str, out: Path) -> Record:
    """Leaves the executed notebook under `out`, and removes what its last run left there."""
    for stale in Record.read(out, notebook.stem).files:
        if (out / stale).resolve().is_relative_to(out.resolve()):
            (out / stale).unlink(missing_ok=True)
    Record().write(out, notebook.stem)
    executed = out / "notebooks" / notebook.name
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            parameters={"study": study, "out": str(out)},
            kernel_name="python3",
            kernel_manager_class=_OwnKernel,
            progress_bar=False,
            request_save_on_cell_execute=False,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from None
        if error.ename != "NotApplicable":
            raise
        executed.unlink()
        Record.read(out, notebook.stem).model_copy(update={"skipped": error.evalue}).write(out, notebook.stem)
    return Record.read(out, notebook.stem)
