"""The program in a sandbox: it executes a student's cells, or serves as the examiner."""

import base64
import functools
import io
import json
import os
import pickle
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any
lazy import resource

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from thesis_ml.handbook.coursework.channel import (
    Channel,
    Message,
    convert_to_score,
    decode_value,
    describe_error,
    encode_value,
)
from thesis_ml.handbook.coursework.checks import from_scratch
from thesis_ml.handbook.coursework.examiner import Examiner

MAX_OUTPUT_CHARACTERS = 2_000_000


class _OutputStream(io.TextIOBase):
    def __init__(self, shell: _Shell, name: str) -> None:
        self._shell, self._name = shell, name

    def write(self, text: str) -> int:
        self._shell.add_output("stream", name=self._name, text=text)
        return len(text)


class _DisplayPublisher(DisplayPublisher):
    shell: Any

    def publish(self, data: Any, metadata: Any = None, *_: Any, **__: Any) -> None:
        self.shell.add_output("display_data", data=data, metadata=metadata or {})

    def clear_output(self, wait: bool = False) -> None:
        self.shell.outputs.clear()


class _DisplayHook(DisplayHook):
    shell: Any

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        self.shell.add_output("execute_result", data=format_dict, metadata=md_dict or {})


class _Shell(InteractiveShell):
    """Collects a cell's outputs in nbformat's schema, up to `MAX_OUTPUT_CHARACTERS`."""

    outputs: list[Message]
    remaining_characters = 0
    traceback_lines: list[str]

    def add_output(self, output_type: str, **fields: Any) -> None:
        if self.remaining_characters <= 0 or fields.get("text") == "":
            return
        encoded = json.dumps(fields, default=_encode_binary_output, skipkeys=True)
        self.remaining_characters -= len(encoded)
        if self.remaining_characters >= 0:
            self.outputs.append({"output_type": output_type, **json.loads(encoded)})

    def ask_exit(self) -> None:
        os._exit(0)

    def enable_gui(self, gui: Any = None) -> None:
        """Accept ``%matplotlib inline``, which needs no event loop."""

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        self.traceback_lines = stb


def _encode_binary_output(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else repr(value)


class _StudentSession:
    """Answers the grader's requests from the namespace of a student's notebook."""

    def __init__(self, shell: _Shell, channel: Channel) -> None:
        self._shell, self._channel = shell, channel
        self._channel_lock, self._process_id = threading.Lock(), os.getpid()

    def handle_request(self, request: Message) -> Message:
        namespace = self._shell.user_ns
        match request:
            case {"operation": "execute", "source": source}:
                return self._execute_cell(source)
            case {"operation": "get", "name": name}:
                if name not in namespace:
                    raise NameError(f"name {name!r} is not defined")
                if callable(namespace[name]):
                    return {"is_callable": True}
                return {"value": encode_value(namespace[name])}
            case {"operation": "call", "name": name}:
                args, kwargs = pickle.loads(base64.b64decode(request["arguments"]))
                function = namespace[name]
                if request["is_from_scratch"]:
                    function = functools.partial(from_scratch, function)
                return {"value": encode_value(function(*args, **kwargs))}
            case {"operation": "substitute", "name": name, "value": value}:
                namespace[name] = decode_value(value)
            case {"operation": "substitute", "name": name}:
                namespace[name] = self._create_reference_proxy(name, namespace.get(name))
        return {}

    def _execute_cell(self, source: str) -> Message:
        shell = self._shell
        shell.outputs, shell.traceback_lines = [], []
        shell.remaining_characters = MAX_OUTPUT_CHARACTERS
        with (
            redirect_stdout(_OutputStream(shell, "stdout")),
            redirect_stderr(_OutputStream(shell, "stderr")),
        ):
            result = shell.run_cell(source, store_history=True)
        shell.remaining_characters = 0
        reply = {"outputs": shell.outputs, "traceback": shell.traceback_lines}
        if result.success:
            return reply | {"score": convert_to_score(result.result)}
        return reply | describe_error(result.error_before_exec or result.error_in_exec)

    def _create_reference_proxy(self, name: str, own_function: Any) -> Any:
        """Return a function that calls the reference version, whose code is in the examiner."""

        def call_reference(*args: Any, **kwargs: Any) -> Any:
            reply: Message = {}
            if os.getpid() == self._process_id:
                with suppress(TypeError), self._channel_lock:
                    arguments = encode_value((args, kwargs))
                    request = {"operation": "reference", "name": name, "arguments": arguments}
                    reply = self._channel.request(request, self.handle_request)
            if "value" in reply:
                return decode_value(reply["value"])
            # The arguments are not plain data, or the student's version has other parameters.
            if own_function is None:
                raise NameError(f"name {name!r} is not defined")
            return own_function(*args, **kwargs)

        call_reference.__name__ = name
        return call_reference


def serve_requests() -> None:
    """Apply the resource limits in ``sys.argv``, then answer requests until stdin closes."""
    role, resource_limits = sys.argv[1], json.loads(sys.argv[2])
    for name, limit in resource_limits.items():
        hard_limit = resource.getrlimit(getattr(resource, name))[1]
        if hard_limit != resource.RLIM_INFINITY:
            limit = min(limit, hard_limit)
        resource.setrlimit(getattr(resource, name), (limit, limit))
    # The standard streams become the channel, so cells get the null device in their place.
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(
        config=config, displayhook_class=_DisplayHook, display_pub_class=_DisplayPublisher
    )
    shell.outputs = []
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(null_descriptor, descriptor)
    session = Examiner(shell, channel) if role == "examiner" else _StudentSession(shell, channel)
    process_id = os.getpid()

    def handle_request(request: Message) -> Message:
        try:
            return session.handle_request(request)
        except BaseException as error:
            return describe_error(error)
        finally:
            # A child that a cell forked must not reply as well.
            if os.getpid() != process_id:
                os._exit(0)

    with suppress(EOFError):
        channel.request({}, handle_request)
