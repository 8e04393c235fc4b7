"""Remote calls into the Python 3.14 environment, for peers that have no wheel for Python 3.15.

The client and the server, which is this file run as a script, exchange pickles over pipes.
Functions are pickled by name, so their modules must import on Python 3.14 without `thesis_ml`.
Callers send the whole measurement, so that no timing includes the round trip.
"""

import atexit
import os
import pickle
import subprocess
import sys
import traceback
from functools import cache
from pathlib import Path

DEFAULT_PEER_PYTHON = Path(__file__).resolve().parents[1] / ".venv-peers/bin/python"


@cache
def start_server():
    python = Path(os.environ.get("THESIS_ML_PEER_PYTHON") or DEFAULT_PEER_PYTHON)
    if not python.is_file():
        raise FileNotFoundError(
            f"pygmo and genieclust require a Python 3.14 environment, but {python} does not exist. "
            "Run `make peers`, or set THESIS_ML_PEER_PYTHON to an interpreter that has them."
        )
    # -E: PYTHONPATH refers to the Python 3.15 library.
    server = subprocess.Popen(
        [python, "-E", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    # communicate() closes the server's stdin, on which it exits.
    atexit.register(server.communicate)
    return server


def call_in_peer_process(function, *args):
    """Return ``function(*args)``, evaluated in the Python 3.14 environment."""
    server = start_server()
    server.stdin.write(pickle.dumps(pickle.dumps((function, args))))
    server.stdin.flush()
    result, error_traceback = pickle.load(server.stdout)
    if error_traceback:
        raise RuntimeError(f"{function.__name__} raised in the peer process:\n{error_traceback}")
    return result


def serve_requests():
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Redirect stdout to stderr, so that a peer's output cannot corrupt the responses.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while sys.stdin.buffer.peek(1):
        # Requests are pickled twice, so that an ImportError leaves no unread bytes in the pipe.
        request = pickle.load(sys.stdin.buffer)
        try:
            function, args = pickle.loads(request)
            response = pickle.dumps((function(*args), None))
        except Exception:
            response = pickle.dumps((None, traceback.format_exc()))
        responses.write(response)
        responses.flush()


if __name__ == "__main__":
    serve_requests()
