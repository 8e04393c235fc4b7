"""Merge a student's answers and added cells with the instructor's tests and provided cells."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell

from thesis_ml.handbook.coursework.assignment import (
    STUDENT_ID_TAG,
    Assignment,
    get_grade_id,
    get_nbgrader_metadata,
    is_manually_graded,
    is_solution_cell,
    is_test_cell,
)
from thesis_ml.handbook.notebooks.content import KERNELSPEC, has_tag

_CELL_FACTORIES = {"code": new_code_cell, "markdown": new_markdown_cell, "raw": new_raw_cell}
_BEFORE_FIRST_CELL = -1


@dataclass
class MergeResult:
    """The notebook to execute, its unanswered manually graded cells, and notes on corrections."""

    notebook: nbformat.NotebookNode
    unanswered_ids: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def append_cell(self, cell_type: str, source: str, release_cell: Any = None) -> None:
        """Append a cell with no outputs, and only the nbgrader metadata of `release_cell`."""
        nbgrader_metadata = get_nbgrader_metadata(release_cell) if release_cell else {}
        metadata = {"nbgrader": nbgrader_metadata} if nbgrader_metadata else {}
        # A lone surrogate is valid JSON, but cannot be saved or sent to a kernel.
        source = source.encode(errors="replace").decode()
        self.notebook.cells.append(_CELL_FACTORIES[cell_type](source, metadata=metadata))


def count_matching_cells(submitted: Any, assignment: Assignment) -> int:
    """Return the number of cells of `assignment` that occur in the notebook `submitted`."""
    release_cells = assignment.release["cells"]
    return len({_find_release_index(cell, release_cells) for cell in submitted["cells"]} - {None})


def merge_submission(submitted: Any, assignment: Assignment) -> MergeResult:
    """Build the notebook to grade, in the cell order of the release."""
    release_cells = assignment.release["cells"]
    # Both are keyed by release index. An added cell follows the last matched cell before it.
    matched_cells: dict[int, list[Any]] = defaultdict(list)
    added_cells: dict[int, list[Any]] = defaultdict(list)
    previous_index = _BEFORE_FIRST_CELL
    for cell in submitted["cells"]:
        index = _find_release_index(cell, release_cells)
        if index is None:
            added_cells[previous_index].append(cell)
        elif matched_cells[index] and not is_solution_cell(release_cells[index]):
            # An edited duplicate of a provided cell is treated as an added cell.
            matched_cells[index].append(cell)
            if _strip_source(cell) != _strip_source(release_cells[index]):
                added_cells[previous_index].append(cell)
        else:
            matched_cells[index].append(cell)
            previous_index = index

    result = MergeResult(new_notebook(metadata={"kernelspec": KERNELSPEC}))
    added_cell_types = {
        cell["cell_type"] for cells in added_cells.values() for cell in cells if _strip_source(cell)
    }
    for index in range(_BEFORE_FIRST_CELL, len(release_cells)):
        if index != _BEFORE_FIRST_CELL:
            release_cell, source_cell = release_cells[index], assignment.source["cells"][index]
            if is_solution_cell(release_cell):
                _merge_solution_cell(result, release_cell, matched_cells[index], added_cell_types)
            else:
                _merge_provided_cell(result, release_cell, source_cell, matched_cells[index])
        for cell in added_cells[index]:
            result.append_cell(cell["cell_type"], cell["source"])
    return result


def _strip_source(cell: Any) -> str:
    return cell["source"].strip()


def _find_release_index(cell: Any, release_cells: list[Any]) -> int | None:
    """Return the index of the release cell with the same grade id or, failing that, source."""
    for get_key in (get_grade_id, _strip_source):
        if key := get_key(cell):
            for index, release_cell in enumerate(release_cells):
                if get_key(release_cell) == key:
                    return index
    return None


def _merge_provided_cell(
    result: MergeResult, release_cell: Any, source_cell: Any, matches: list[Any]
) -> None:
    grade_id = get_grade_id(release_cell)
    if has_tag(source_cell, STUDENT_ID_TAG):
        # This overrides the student's edited copy, which precedes it as an added cell.
        result.append_cell("code", source_cell["source"], release_cell)
        return
    if grade_id or matches:
        source = (source_cell if is_test_cell(release_cell) else release_cell)["source"]
        result.append_cell(release_cell["cell_type"], source, release_cell)
    if not grade_id:
        return
    if not matches:
        result.notes.append(f"Cell {grade_id} was deleted; the original was restored.")
    elif _strip_source(matches[0]) != _strip_source(release_cell):
        result.notes.append(f"Cell {grade_id} was edited; the original was used.")
    if len(matches) > 1:
        result.notes.append(f"Cell {grade_id} was duplicated; it counts once.")


def _merge_solution_cell(
    result: MergeResult, release_cell: Any, matches: list[Any], added_cell_types: set[str]
) -> None:
    grade_id, cell_type = get_grade_id(release_cell), release_cell["cell_type"]
    stub = _strip_source(release_cell)
    answers = [cell for cell in matches if _strip_source(cell) not in ("", stub)]
    if not matches:
        result.notes.append(f"Answer cell {grade_id} was deleted.")
    if len(matches) > 1:
        result.notes.append(
            f"Answer cell {grade_id} was duplicated; all non-empty copies were used, in order."
        )
    if cell_type == "code" and any(cell["cell_type"] != "code" for cell in answers):
        result.notes.append(
            f"Answer cell {grade_id} is no longer a code cell, so it was not executed."
        )
        answers = [cell for cell in answers if cell["cell_type"] == "code"]
    # An added cell of the same type may contain the answer, so the instructor decides.
    if is_manually_graded(release_cell) and not answers and cell_type not in added_cell_types:
        result.unanswered_ids.add(grade_id)

    sources = [cell["source"] for cell in answers]
    if cell_type != "code":
        sources = ["\n\n".join(sources)]
    for source in sources[:-1]:
        result.append_cell(cell_type, source)
    # The stub is omitted, because it could redefine a function from an added cell.
    result.append_cell(cell_type, sources[-1] if sources else "", release_cell)
