"""Execute a merged submission in a student's worker, and relay the examiner's requests to it."""

import math
import re
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from thesis_ml.handbook.coursework.assignment import (
    Assignment,
    get_grade_id,
    is_solution_cell,
    is_test_cell,
)
from thesis_ml.handbook.coursework.channel import Message
from thesis_ml.handbook.coursework.outputs import (
    build_outputs,
    compute_test_score,
    normalize_error,
    redact_error,
)
from thesis_ml.handbook.coursework.processes import Launcher, Worker, WorkerDiedError
from thesis_ml.handbook.coursework.references import find_answers
from thesis_ml.handbook.notebooks.content import get_code_cells

_MAX_RESTARTS = 20
# The time limit of a submission, as a multiple of the limit of a cell.
_TOTAL_TIMEOUT_FACTOR = 40
# The examiner's deadline is later than the student's, so that it survives the student's timeout.
_EXAMINER_GRACE_SECONDS = 5
_COMPILATION_TIMEOUT_SECONDS = 900
_MAX_NOTEBOOK_OUTPUT_CHARACTERS = 50_000_000


@dataclass
class ExecutionResult:
    """Each test's score and reason by grade id, and the reference answers that were used."""

    test_scores: dict[str, tuple[float | None, str]] = field(default_factory=dict)
    used_references: set[str] = field(default_factory=set)


def execute_submission(
    notebook: Any,
    assignment: Assignment,
    launcher: Launcher,
    timeout: float,
    cancel_event: threading.Event,
    *,
    use_references: bool = True,
) -> ExecutionResult:
    """Execute the code cells in place. A cell that terminates the worker gets an error output.

    A new worker replays the earlier cells, except test cells and those that terminated a worker.
    """
    cells, max_scores = get_code_cells(notebook), assignment.max_scores
    remaining_characters = _MAX_NOTEBOOK_OUTPUT_CHARACTERS
    with closing(_Execution(assignment, launcher, timeout, cancel_event)) as execution:
        for index, cell in enumerate(cells):
            reply = execution.execute_cell(cell)
            remaining_characters -= len(str(reply))
            if remaining_characters < 0:
                reply |= {"outputs": [], "traceback": []}
            cell["outputs"] = build_outputs(reply)
            if is_test_cell(cell):
                grade_id = get_grade_id(cell)
                score = compute_test_score(reply, max_scores[grade_id])
                execution.result.test_scores[grade_id] = score
                if use_references:
                    execution.substitute_failed_answers(grade_id, cells[index + 1 :])
        return execution.result


def prepare_sandbox(launcher: Launcher, assignments: Iterable[Assignment]) -> None:
    """Raise `UsageError` if no sandbox starts. Else fill numba's cache, which a sandbox only reads.

    This runs the instructor's sources that import the library's algorithms, outside the sandbox.
    """
    Worker(launcher, "student", threading.Event()).close()
    for assignment in assignments:
        sources = [cell["source"] for cell in get_code_cells(assignment.source)]
        if not any(re.search(r"\bthesis_ml\b(?!\.handbook)", source) for source in sources):
            continue
        worker = Worker(replace(launcher, is_sandboxed=False), "student", threading.Event())
        deadline = time.monotonic() + _COMPILATION_TIMEOUT_SECONDS
        with closing(worker), suppress(WorkerDiedError):
            for source in sources:
                worker.request({"operation": "execute", "source": source}, lambda _: {}, deadline)


class _Execution:
    """The student's worker and the examiner of one submission. Each starts on first use."""

    def __init__(
        self,
        assignment: Assignment,
        launcher: Launcher,
        timeout: float,
        cancel_event: threading.Event,
    ) -> None:
        self.result = ExecutionResult()
        self._assignment, self._launcher = assignment, launcher
        self._timeout, self._cancel_event = timeout, cancel_event
        self._answers = find_answers(assignment)
        self._source_cells = get_code_cells(assignment.source)
        self._released_text = "\n".join(cell["source"] for cell in assignment.release["cells"])
        self._student: Worker | None = None
        self._examiner: Worker | None = None
        self._replay_requests: list[Message] = []
        self._substituted_functions: set[str] = set()
        self._start_count = self._examiner_cell_index = 0
        self._deadline = math.inf
        self._total_deadline = time.monotonic() + _TOTAL_TIMEOUT_FACTOR * timeout
        self._student_death: WorkerDiedError | None = None

    def close(self) -> None:
        if self._student:
            self._student.close()
        if self._examiner and self._examiner.is_running and not self._cancel_event.is_set():
            self._launcher.idle_examiners.append(self._examiner)
        elif self._examiner:
            self._examiner.close()

    def execute_cell(self, cell: Any) -> Message:
        """Return the reply to executing `cell`, or an error that says why there is none."""
        request = {"operation": "execute", "source": cell["source"]}
        if not self._ensure_student():
            return {"error": ["NotRun", "Too many earlier cells timed out, crashed or were slow."]}
        try:
            if is_test_cell(cell) and self._assignment.has_isolated_tests:
                self._execute_provided_cells(get_grade_id(cell))
                return self._execute_in_examiner(request)
            self._reset_deadline()
            reply = self._request_student(request)
        except WorkerDiedError as error:
            messages = {
                "Timeout": f"Exceeded {self._timeout:g} s. Is there an infinite loop?",
                "OutOfMemory": f"Used over {self._launcher.limits.memory_bytes / 2**30:g} GB.",
                "Crash": "The kernel crashed, or exit() was called.",
            }
            return {"error": [str(error), messages[str(error)]]}
        if not is_test_cell(cell):
            self._replay_requests.append(request)
        return reply

    def substitute_failed_answers(self, grade_id: str, later_cells: list[Any]) -> None:
        """Replace each answer that lost points, if `grade_id` was the last test that reads it."""
        max_scores = self._assignment.max_scores
        for name, answer in self._answers.items():
            if answer.test_ids[-1:] != [grade_id] or all(
                self.result.test_scores[test_id][0] == max_scores[test_id]
                for test_id in answer.test_ids
            ):
                continue
            request = {"operation": "substitute", "name": name}
            with suppress(WorkerDiedError):
                self._reset_deadline()
                if answer.is_function:
                    self._substituted_functions.add(name)
                elif any(re.search(rf"\b{name}\b", cell["source"]) for cell in later_cells):
                    if not (reply := self._evaluate_reference(name)):
                        continue
                    request |= reply
                else:
                    continue
                self._replay_requests.append(request)
                if self._student and self._student.is_running:
                    self._request_student(request)

    def _reset_deadline(self) -> None:
        self._deadline = time.monotonic() + self._timeout

    def _ensure_student(self) -> bool:
        """Start the student's worker if none runs. Return False if a limit forbids it."""
        while time.monotonic() < self._total_deadline:
            if self._student and self._student.is_running:
                return True
            if self._start_count == _MAX_RESTARTS:
                break
            if self._student:
                self._student.close()
            self._start_count += 1
            self._student = Worker(self._launcher, "student", self._cancel_event)
            for index, request in enumerate(self._replay_requests):
                self._reset_deadline()
                try:
                    self._request_student(request)
                except WorkerDiedError:
                    del self._replay_requests[index]
                    break
                if time.monotonic() > self._total_deadline:
                    break
        return False

    def _request_student(self, request: Message) -> Message:
        assert self._student
        reply = self._student.request(request, self._handle_student_request, self._deadline)
        if "error" in reply:
            reply["error"] = normalize_error(reply["error"])
            if self.result.used_references:
                reply["error"] = redact_error(reply["error"], self._released_text)
        return reply

    def _handle_student_request(self, request: Message) -> Message:
        """Call a substituted reference function. A student's process may request nothing else."""
        match request:
            case {"name": str(name), "arguments": arguments} if name in self._substituted_functions:
                with suppress(WorkerDiedError):
                    return self._evaluate_reference(name, arguments=arguments)
        return {}

    def _evaluate_reference(self, name: str, **fields: Any) -> Message:
        """Return a reply with the reference value, or an empty one: errors could quote its code."""
        request = {"operation": "reference", "name": name, **fields}
        request["cell_count"] = self._answers[name].cell_count
        reply = self._request_examiner(request)
        if "value" not in reply:
            return {}
        self.result.used_references.add(name)
        return {"value": reply["value"]}

    def _ensure_examiner(self) -> Worker:
        if self._examiner and self._examiner.is_running:
            return self._examiner
        if self._examiner:
            self._examiner.close()
        try:
            self._examiner = self._launcher.idle_examiners.pop()
            self._examiner.cancel_event = self._cancel_event
        except IndexError:
            self._examiner = Worker(self._launcher, "examiner", self._cancel_event)
        self._examiner_cell_index = 0
        sources = [cell["source"] for cell in self._source_cells if not is_test_cell(cell)]
        self._request_examiner(
            {"operation": "reset", "answer_names": [*self._answers], "reference_sources": sources}
        )
        return self._examiner

    def _request_examiner(self, request: Message) -> Message:
        examiner = self._ensure_examiner()
        deadline = max(self._deadline, time.monotonic()) + _EXAMINER_GRACE_SECONDS
        return examiner.request(request, self._handle_examiner_request, deadline)

    def _handle_examiner_request(self, request: Message) -> Message:
        try:
            return self._request_student(request)
        except WorkerDiedError as error:
            self._student_death = error
            return {"error": [str(error), ""]}

    def _execute_provided_cells(self, grade_id: str) -> None:
        """Execute in the examiner the provided cells up to the test `grade_id`."""
        self._ensure_examiner()
        for cell in self._source_cells[self._examiner_cell_index :]:
            self._examiner_cell_index += 1
            if get_grade_id(cell) == grade_id:
                return
            if not is_solution_cell(cell) and not is_test_cell(cell):
                self._execute_in_examiner({"operation": "execute", "source": cell["source"]})

    def _execute_in_examiner(self, request: Message) -> Message:
        self._student_death = None
        self._reset_deadline()
        reply = self._request_examiner(request)
        # A test fails if the student's worker died, even if the test caught the error.
        if self._student_death:
            raise self._student_death
        return reply
