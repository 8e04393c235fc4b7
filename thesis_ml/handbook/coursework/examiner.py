"""The examiner: a process without students' code, which holds the tests and the solutions."""

import ast
import base64
import builtins
import sys
from typing import Any

lazy import cloudpickle

from thesis_ml.handbook.coursework.channel import (
    Channel,
    Message,
    convert_to_score,
    decode_value,
    describe_error,
    encode_value,
)
from thesis_ml.handbook.coursework.checks import RemoteFunction

# A test can catch these from a student's function. StopIteration, say, could end a test's loop.
_CATCHABLE_ERRORS = {
    error_type.__name__: error_type
    for error_type in (AssertionError, IndexError, NotImplementedError, TypeError, ValueError)
}


class _AnswerLookup(dict):
    """The tests' builtins, in which a missing name of an answer is fetched from the student."""

    def __init__(self, examiner: Examiner, answer_names: list[str]) -> None:
        super().__init__(vars(builtins))
        self._examiner, self._answer_names = examiner, answer_names

    def clear_answers(self) -> None:
        for name in self._answer_names:
            self.pop(name, None)

    def __missing__(self, name: str) -> Any:
        if name not in self._answer_names:
            raise KeyError(name)
        self[name] = self._examiner.fetch_answer(name)
        return self[name]


class Examiner:
    """Runs test cells against a student's process, and evaluates reference solutions for it."""

    def __init__(self, shell: Any, channel: Channel) -> None:
        self._shell, self._channel = shell, channel
        self._reset([], [])

    def handle_request(self, request: Message) -> Message:
        """Return the reply to one of the grader's requests."""
        try:
            match request["operation"]:
                case "reset":
                    self._reset(request["answer_names"], request["reference_sources"])
                case "execute":
                    self._answers.clear_answers()
                    result = self._execute_source(request["source"], self._test_namespace)
                    return {"score": convert_to_score(result)}
                case "reference":
                    return {"value": encode_value(self._evaluate_reference(request))}
        except Exception as error:
            return describe_error(error)
        return {}

    def fetch_answer(self, name: str) -> Any:
        """Return a copy of the student's variable `name`, or a proxy if it is callable."""

        def call_function(args: tuple, kwargs: dict, is_from_scratch: bool) -> Any:
            # Pickles travel only into the student's process, never out of it.
            arguments = base64.b64encode(cloudpickle.dumps((args, kwargs))).decode()
            reply = self._request_student(
                operation="call", name=name, arguments=arguments, is_from_scratch=is_from_scratch
            )
            return decode_value(reply["value"])

        reply = self._request_student(operation="get", name=name)
        if reply.get("is_callable"):
            return RemoteFunction(call_function)
        return decode_value(reply.get("value"))

    def _request_student(self, **request: Any) -> Message:
        reply = self._channel.request(request, self.handle_request)
        if "error" in reply:
            name, message = reply["error"]
            raise type(name, (_CATCHABLE_ERRORS.get(name, Exception),), {})(message)
        return reply

    def _reset(self, answer_names: list[str], reference_sources: list[str]) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")
        self._answers = _AnswerLookup(self, answer_names)
        self._reference_namespace = {"__name__": "__main__", "get_ipython": lambda: self._shell}
        self._test_namespace = self._reference_namespace | {"__builtins__": self._answers}
        self._reference_sources, self._executed_count = reference_sources, 0

    def _evaluate_reference(self, request: Message) -> Any:
        while self._executed_count < request["cell_count"]:
            self._executed_count += 1
            source = self._reference_sources[self._executed_count - 1]
            self._execute_source(source, self._reference_namespace)
        value: Any = self._reference_namespace[request["name"]]
        if "arguments" not in request:
            return value
        args, kwargs = decode_value(request["arguments"])
        return value(*args, **kwargs)

    def _execute_source(self, source: str, namespace: dict[str, Any]) -> Any:
        """Execute a cell, and return the value that a notebook would display for it."""
        module = ast.parse(self._shell.transform_cell(source))
        last_expression = None
        match module.body:
            case [*_, ast.Expr(value)] if not source.rstrip().endswith(";"):
                last_expression = ast.Expression(value)
                module.body.pop()
        exec(compile(module, "<cell>", "exec"), namespace)
        return last_expression and eval(compile(last_expression, "<cell>", "eval"), namespace)
