"""Convert the untrusted replies of a student's process to cell outputs, errors and scores."""

import builtins
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from nbformat import ValidationError
from nbformat.v4 import new_output

from thesis_ml.handbook.coursework.channel import Message

_MAX_ERROR_CHARACTERS = 10_000
_MAX_OUTPUT_COUNT = 1000
_FROM_SCRATCH_MESSAGE = "must be written from scratch"


def get_error_output(cell: Any) -> Any:
    """Return the error output of an executed cell, or None."""
    return next(
        (output for output in cell.get("outputs", ()) if output["output_type"] == "error"), None
    )


def normalize_error(error: Any) -> list[str]:
    """Return `error` as an exception's name and message."""
    match error:
        case [str(name), str(message)] if name.isidentifier():
            return [name[:_MAX_ERROR_CHARACTERS], message[:_MAX_ERROR_CHARACTERS]]
    return ["Error", ""]


def redact_error(error: list[str], assignment_text: str) -> list[str]:
    """Keep only what cannot quote a reference value: a built-in name, and the assignment's text."""
    name, message = error
    name = name if hasattr(builtins, name) else "Error"
    if _FROM_SCRATCH_MESSAGE in message:
        return [name, f"Your function {_FROM_SCRATCH_MESSAGE}."]
    undefined_name = re.fullmatch(r"name '(\w+)' is not defined", message)
    if (undefined_name[1] if undefined_name else message) in assignment_text:
        return [name, message]
    return [name, "The message is withheld, because the code had access to a reference answer."]


def _merge_streams(outputs: Iterable[Message]) -> Iterator[Message]:
    """Join the consecutive writes to each stream."""
    for name, group in groupby(
        outputs, lambda item: item["output_type"] == "stream" and item["name"]
    ):
        if name:
            text = "".join(output["text"] for output in group)
            yield {"output_type": "stream", "name": name, "text": text}
        else:
            yield from group


def build_outputs(reply: Message) -> list[Any]:
    """Return the valid outputs in `reply`, followed by its error."""
    outputs: list[Any] = []
    with suppress(TypeError, KeyError):
        for output in islice(_merge_streams(reply.get("outputs", ())), _MAX_OUTPUT_COUNT):
            # Only `reply["error"]` is redacted, so no other error may reach the feedback.
            if output["output_type"] in ("stream", "display_data", "execute_result"):
                with suppress(ValidationError, ValueError):
                    outputs.append(new_output(**output))
    if "error" in reply:
        name, message = reply["error"]
        traceback = reply.get("traceback")
        lines = list(map(str, traceback)) if isinstance(traceback, list) else []
        outputs.append(
            new_output(
                "error", ename=name, evalue=message, traceback=lines or [f"{name}: {message}"]
            )
        )
    return outputs


def compute_test_score(reply: Message, max_score: float) -> tuple[float | None, str]:
    """Return a test cell's score and its reason. A score of None requires manual grading.

    As in nbgrader, a number that ends the cell is partial credit. Unlike in nbgrader, a result that
    is not a valid score never earns the points.
    """
    if "error" in reply:
        return 0.0, ""
    match reply.get("score"):
        case None | True:
            return max_score, ""
        case False:
            return 0.0, "The test's result is False."
        case float(score) if 0 <= score <= max_score:
            return score, "" if score == max_score else "The test awarded partial credit."
        case float():
            return 0.0, f"The test's result is not a score from 0 to {max_score:g}."
    return None, "The test's result is neither a number nor a Boolean."
