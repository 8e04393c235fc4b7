"""Requests and values that cross the sandbox's boundary. Decoding them executes no code."""

import base64
import json
import numbers
from collections.abc import Callable, Mapping, MappingView, Set
from decimal import Decimal
from typing import IO, Any

lazy import numpy as np

type Message = dict[str, Any]
type Handler = Callable[[Message], Message]

_MAX_MESSAGE_BYTES = 32 * 2**20
# A deeper message could raise RecursionError in the grader, when it is relayed or stored.
_MAX_DEPTH = 64
_CONTAINER_TYPES = {"list": list, "tuple": tuple, "set": set, "dict": dict}


class Channel:
    """One JSON object per line. A message with an "operation" is a request; any other a reply."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer

    def send(self, message: Message) -> None:
        """Write `message`. Raise `OSError` if the channel is closed."""
        if self._writer.closed:
            raise BrokenPipeError("The channel is closed.")
        self._writer.write(json.dumps(message).encode() + b"\n")
        self._writer.flush()

    def receive(self, handle_request: Handler) -> Message:
        """Answer requests until a reply arrives. Raise `EOFError` if no valid message does."""
        while True:
            try:
                message = json.loads(self._reader.readline(_MAX_MESSAGE_BYTES))
            except (ValueError, RecursionError) as error:
                raise EOFError("The channel is closed, or its message is malformed.") from error
            if not isinstance(message, dict) or _exceeds_depth(message):
                raise EOFError(f"Expected a JSON object of at most {_MAX_DEPTH} levels.")
            if "operation" not in message:
                return message
            self.send(handle_request(message))

    def request(self, message: Message, handle_request: Handler) -> Message:
        """Send `message` and return its reply. `handle_request` answers nested requests."""
        self.send(message)
        return self.receive(handle_request)


def _exceeds_depth(message: Message) -> bool:
    containers: list[Any] = [message]
    for _ in range(_MAX_DEPTH):
        containers = [
            item
            for container in containers
            for item in (container.values() if isinstance(container, dict) else container)
            if isinstance(item, dict | list)
        ]
        if not containers:
            return False
    return True


def describe_error(error: BaseException) -> Message:
    """Return the reply that reports `error`."""
    return {"error": [type(error).__name__, str(error)]}


def encode_value(value: Any) -> Any:
    """Convert numbers, strings, arrays and containers of them to JSON; else raise `TypeError`."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in "biufcU":
            return encode_value(array.tolist()) if array.ndim else _reject_value(value)
        return ["array", array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if isinstance(value, complex):
        return encode_value(np.complex128(value))
    if isinstance(value, Mapping):
        return ["dict", *map(encode_value, value.items())]
    if isinstance(value, list | range | MappingView):
        return ["list", *map(encode_value, value)]  # type: ignore[arg-type]
    if isinstance(value, tuple | Set):
        return ["tuple" if isinstance(value, tuple) else "set", *map(encode_value, value)]
    return _reject_value(value)


def _reject_value(value: Any) -> None:
    raise TypeError(
        f"expected numbers, strings, arrays or containers of them; got {type(value).__name__}."
    )


def decode_value(encoded: Any) -> Any:
    """Invert `encode_value`. `encoded` is untrusted, so the result has only plain types."""
    if not isinstance(encoded, list):
        return encoded
    kind, *items = encoded
    if kind != "array":
        return _CONTAINER_TYPES[kind](map(decode_value, items))
    dtype, shape, content = items
    if np.dtype(dtype).kind not in "biufcU":
        raise TypeError(f"An array must contain numbers or strings; got dtype {dtype!r}.")
    return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()[()]


def convert_to_score(result: Any) -> float | bool | str | None:
    """Return a cell's `result` as None, a bool or a float or, failing that, its type's name."""
    if result is None:
        return None
    value = (
        result.item()
        if isinstance(result, np.ndarray | np.generic) and result.size == 1
        else result
    )
    if isinstance(value, bool):
        return value
    return float(value) if isinstance(value, numbers.Real | Decimal) else type(result).__name__
