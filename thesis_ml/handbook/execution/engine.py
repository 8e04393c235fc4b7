"""Execute one notebook with papermill's client.

`papermill.execute_notebook` is not used: it converts tuples, sets and dict keys to strings, reports
`SystemExit` as success, and fails on the errors of cells tagged ``raises-exception``.
"""

import html
import logging
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbclient.exceptions import CellExecutionError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.execute import (
    ERROR_ANCHOR_MSG,
    ERROR_MARKER_TAG,
    ERROR_MESSAGE_TEMPLATE,
    remove_error_markers,
)
from papermill.iorw import load_notebook_node

from thesis_ml.handbook.execution.kernel import monitor_kernel
from thesis_ml.handbook.notebooks.content import INJECTED_PARAMETERS_TAG, has_tag, strip_outputs
from thesis_ml.handbook.notebooks.literals import encode_parameters, format_literal

# The text of a tqdm widget, such as "45/100 [00:09<00:11, 5.00it/s, best 3]".
_PROGRESS_LABEL_PATTERN = re.compile(r"([\w.]+/[\w.]+) \[[^,]*,[^,]*([ -~]*)\]")
# IPython puts "", the working directory, between the standard library and site-packages. The
# notebook's directory takes that index; in PYTHONPATH it would shadow the kernel's own imports.
_IMPORT_PATH_SETUP = (
    "(lambda path: path.insert(path.index('') if '' in path else len(path), {directory!r}))"
    "(__import__('sys').path)"
)
_EARLY_EXIT_MESSAGE = "The notebook exited before it finished."

# The caller reports failures, so papermill's log is discarded.
logging.getLogger("papermill").addHandler(logging.NullHandler())
_LOGGER = logging.getLogger("papermill.thesis-ml")


@dataclass(frozen=True)
class ExecutionResult:
    """The result of a run. `status` is "ok", "failed" or "timeout"."""

    status: str
    seconds: float
    error: str = ""


class _StrictClient(PapermillNotebookClient):
    """A client that also fails on `exit()` and on the errors that widgets catch.

    In both cases the kernel's execute reply has the status "ok".
    """

    import_directory: Path
    on_cell_finished: Callable[[], object]
    on_progress: Callable[[str], object]
    failure: tuple[int, CellExecutionError] | None = None
    """The index of the cell that stopped the run, and its error."""

    def papermill_execute_cells(self) -> None:
        setup_source = _IMPORT_PATH_SETUP.format(directory=str(self.import_directory))
        self.wait_for_reply(self.kc.execute(setup_source, silent=True))
        self.on_cell_executed = self._handle_execute_reply
        super().papermill_execute_cells()

    def _handle_execute_reply(self, execute_reply: Any, **_: Any) -> None:
        payloads = execute_reply["content"].get("payload", ())
        self._exit_requested = any(payload.get("source") == "ask_exit" for payload in payloads)
        self.on_cell_finished()

    def process_message(self, message: Any, *args: Any, **kwargs: Any) -> Any:
        if message["msg_type"] == "comm_msg":
            label = str(message["content"]["data"].get("state", {}).get("value", ""))
            if match := _PROGRESS_LABEL_PATTERN.fullmatch(" ".join(html.unescape(label).split())):
                self.on_progress(match[1] + match[2])
        if message["msg_type"] == "error":
            self._error_outputs.append(nbformat.v4.output_from_msg(message))
        return super().process_message(message, *args, **kwargs)

    def execute_cell(self, cell: Any, cell_index: int) -> Any:
        self._error_outputs: list[Any] = []
        self._exit_requested = False
        try:
            super().execute_cell(cell, cell_index)
            self._raise_unreported_error(cell)
        except CellExecutionError as error:
            self.failure = cell_index, error
            raise
        return cell

    def _raise_unreported_error(self, cell: Any) -> None:
        if self._exit_requested:
            output = nbformat.v4.new_output("error", ename="SystemExit", evalue="exit() was called")
        elif self._error_outputs and not has_tag(cell, "raises-exception"):
            output = self._error_outputs[0]
        else:
            return
        if output not in cell.outputs:
            cell.outputs.append(output)
        raise CellExecutionError.from_cell_and_msg(cell, output)


def _prepare_notebook(content: Any, output_path: Path, parameters: dict[str, Any]) -> Any:
    """Write `content` without outputs, with a cell that assigns `parameters`, and load it."""
    notebook = strip_outputs(content)
    if parameters:
        lines = [f"{name} = {format_literal(value)}\n" for name, value in parameters.items()]
        cell = nbformat.v4.new_code_cell("# Parameters\n" + "".join(lines))
        cell.metadata["tags"] = [INJECTED_PARAMETERS_TAG]
        is_parameters_cell = [has_tag(other, "parameters") for other in notebook.cells]
        notebook.cells.insert(is_parameters_cell.index(True) + 1, cell)
    nbformat.write(nbformat.v4.upgrade(remove_error_markers(notebook)), output_path)
    notebook = load_notebook_node(str(output_path))
    notebook.metadata.papermill["parameters"] = encode_parameters(parameters, allow_nan=False)
    return notebook


def _report_failure(notebook: Any, cell_index: int, error: CellExecutionError) -> str:
    """Insert papermill's error markers into `notebook`, and return the error message."""
    execution_count = notebook.cells[cell_index].execution_count
    for index, text in (
        (cell_index, ERROR_ANCHOR_MSG),
        (0, ERROR_MESSAGE_TEMPLATE % execution_count),
    ):
        marker = nbformat.v4.new_markdown_cell(text, metadata={"tags": [ERROR_MARKER_TAG]})
        notebook.cells.insert(index, marker)
    message = f"In [{execution_count}]: {error.ename}: {error.evalue}".removesuffix(": ")
    return f"{message}. {_EARLY_EXIT_MESSAGE}" if error.ename == "SystemExit" else message


def execute_notebook(
    content: Any,
    output_path: Path,
    parameters: dict[str, Any],
    cancel_event: threading.Event,
    *,
    import_directory: Path,
    timeout: float | None = None,
    n_threads: int | None = None,
    on_cell_finished: Callable[[], object] = lambda: None,
    on_progress: Callable[[str], object] = lambda label: None,
) -> ExecutionResult:
    """Execute `content` in the directory of `output_path`, and save it there after every cell."""
    start_time, output_path = time.perf_counter(), output_path.absolute()
    status, message = "ok", ""
    with monitor_kernel(output_path.parent, n_threads, cancel_event) as kernel:
        kernel.set_timeout(timeout)
        try:
            notebook = _prepare_notebook(content, output_path, parameters)
            manager = NotebookExecutionManager(notebook, str(output_path), progress_bar=False)
            client = _StrictClient(manager, km=kernel.manager, log=_LOGGER, coalesce_streams=True)
            client.import_directory = import_directory
            client.on_cell_finished, client.on_progress = on_cell_finished, on_progress
            manager.notebook_start()
            try:
                client.execute(**kernel.start_options)
            except RuntimeError:
                # After exit(), the kernel stops before it answers the client's last request.
                if not client.failure:
                    raise
            finally:
                manager.notebook_complete()
            if client.failure:
                status, message = "failed", _report_failure(notebook, *client.failure)
                manager.save()
        except (RuntimeError, ValueError, nbformat.ValidationError) as error:
            status, message = "failed", str(error)
            if kernel.has_timed_out:
                status, message = "timeout", f"Stopped after the timeout of {timeout:g} s."
    return ExecutionResult(status, time.perf_counter() - start_time, message)
