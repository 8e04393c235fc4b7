"""Start worker processes, and enforce their time and memory limits."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from thesis_ml._core.parallel import THREAD_LIMIT_VARIABLES
from thesis_ml.handbook.coursework.channel import Channel, Handler, Message
from thesis_ml.handbook.coursework.sandbox import (
    PACKAGE_DIRECTORY,
    SANDBOX_HOME,
    Limits,
    SandboxUnavailableError,
    build_sandbox_command,
    build_seccomp_filter,
    get_import_paths,
    get_numba_cache_directory,
)
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.concurrency import CancelledError

_POLL_INTERVAL_SECONDS = 0.1
_STARTUP_TIMEOUT_SECONDS = 120
_MAX_OPEN_FILES = 256
_MATPLOTLIB_BACKENDS = {"student": "module://matplotlib_inline.backend_inline", "examiner": "agg"}
_WORKER_PROGRAM = f"from {__package__}.worker import serve_requests; serve_requests()"


class WorkerDiedError(Exception):
    """A worker terminated. The argument is "Timeout", "OutOfMemory" or "Crash"."""


@dataclass
class Launcher:
    """The settings with which workers start, and the idle examiners, whose imports are reused."""

    is_sandboxed: bool = True
    private_paths: tuple[Path, ...] = ()
    limits: Limits = field(default_factory=Limits)
    working_directory: Path | None = None
    """Without a sandbox, the directory that replaces a temporary one."""
    idle_examiners: list[Worker] = field(default_factory=list)

    def close(self) -> None:
        """Terminate the idle examiners."""
        while self.idle_examiners:
            self.idle_examiners.pop().close()


class Worker:
    """A process that runs `serve_requests`, with a thread that kills it on a limit."""

    def __init__(self, launcher: Launcher, role: str, cancel_event: threading.Event) -> None:
        self.cancel_event, self._launcher = cancel_event, launcher
        self._deadline, self._cause = math.inf, "Crash"
        self._stop_event = threading.Event()
        with ExitStack() as stack:
            self._process = self._start_process(role, stack)
            assert self._process.stdout and self._process.stdin and self._process.stderr
            self._channel = Channel(self._process.stdout, self._process.stdin)
            monitor_thread = threading.Thread(target=self._enforce_limits, daemon=True)
            monitor_thread.start()
            stack.callback(monitor_thread.join)
            stack.callback(self._stop_event.set)
            try:
                with self._watch(time.monotonic() + _STARTUP_TIMEOUT_SECONDS):
                    self._channel.receive(lambda _: {})
            except WorkerDiedError:
                log = self._process.stderr.read()
                last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
                if launcher.is_sandboxed:
                    raise SandboxUnavailableError(f"it failed to start ({last_line})") from None
                raise UsageError(f"{sys.executable} failed to start: {last_line}") from None
            self._resources = stack.pop_all()

    def request(self, message: Message, handle_request: Handler, deadline: float) -> Message:
        """Return the reply to `message`, or raise `WorkerDiedError`, by the monotonic `deadline`."""
        with self._watch(deadline):
            return self._channel.request(message, handle_request)

    @property
    def is_running(self) -> bool:
        """Whether the worker can take another request."""
        return not self._stop_event.is_set() and self._process.poll() is None

    def close(self) -> None:
        """Kill the process and its descendants, and delete their files."""
        self._resources.close()

    @contextmanager
    def _watch(self, deadline: float) -> Iterator[None]:
        previous_deadline, self._deadline = self._deadline, deadline
        try:
            yield
        except EOFError, OSError:
            self._stop_event.set()
            if self.cancel_event.is_set():
                raise CancelledError from None
            raise WorkerDiedError(self._cause) from None
        finally:
            self._deadline = previous_deadline

    def _start_process(self, role: str, stack: ExitStack) -> subprocess.Popen:
        launcher, limits = self._launcher, self._launcher.limits
        # With another HOME, Python would not find the user's site directory by itself.
        import_paths = dict.fromkeys([PACKAGE_DIRECTORY.parent, *get_import_paths()])
        environment = dict.fromkeys(THREAD_LIMIT_VARIABLES, "1") | {
            "MPLBACKEND": _MATPLOTLIB_BACKENDS[role],
            "PYTHONPATH": os.pathsep.join(map(str, import_paths)),
        }
        if cache_directory := get_numba_cache_directory():
            environment["NUMBA_CACHE_DIR"] = str(cache_directory)
        if launcher.is_sandboxed:
            seccomp_file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            descriptors = [seccomp_file.fileno()]
            prefix = build_sandbox_command(limits, launcher.private_paths, *descriptors)
            seccomp_file.write(build_seccomp_filter())
            seccomp_file.seek(0)
            working_directory = "/"
            environment |= {
                "HOME": SANDBOX_HOME,
                "LANG": "C.UTF-8",
                "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
                "NUMBA_CACHE_LOCATOR_CLASSES": f"{__package__}.numba_cache.ReadOnlyCacheLocator,"
                "InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator",
            }
            resource_limits = {
                "RLIMIT_DATA": limits.memory_bytes,
                "RLIMIT_FSIZE": limits.disk_bytes,
                "RLIMIT_NPROC": limits.process_count,
                "RLIMIT_NOFILE": _MAX_OPEN_FILES,
                "RLIMIT_CORE": 0,
            }
        else:
            prefix, descriptors, resource_limits = [], [], {}
            working_directory = str(
                launcher.working_directory
                or stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            environment = os.environ | environment
        process = subprocess.Popen(
            [*prefix, sys.executable, "-c", _WORKER_PROGRAM, role, json.dumps(resource_limits)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The sandbox can reach this descriptor, so it must not be a file on the host's disk.
            stderr=subprocess.PIPE,
            cwd=working_directory,
            env=environment,
            pass_fds=descriptors,
            start_new_session=True,
        )
        stack.callback(self._reap_process)
        return process

    def _list_processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._process.returncode is None:
                root = psutil.Process(self._process.pid)
                return [root, *root.children(recursive=True)]
        return []

    def _kill_processes(self) -> None:
        for process in self._list_processes():
            with suppress(psutil.Error):
                process.kill()
        if os.name == "posix" and self._process.returncode is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _reap_process(self) -> None:
        self._kill_processes()
        # Closing stdin flushes it, which fails on a broken pipe.
        with suppress(OSError), self._process:
            pass

    def _enforce_limits(self) -> None:
        while not self._stop_event.wait(_POLL_INTERVAL_SECONDS):
            if time.monotonic() > self._deadline:
                self._cause = "Timeout"
            elif _exceeds_memory(self._list_processes(), self._launcher.limits.memory_bytes):
                self._cause = "OutOfMemory"
            elif not self.cancel_event.is_set():
                continue
            self._kill_processes()
            return


def _exceeds_memory(processes: list[psutil.Process], max_bytes: int) -> bool:
    """Return whether `processes` together use more than `max_bytes`."""
    resident_bytes = {}
    for process in processes:
        with suppress(psutil.Error):
            resident_bytes[process] = process.memory_info().rss
    if sum(resident_bytes.values()) > max_bytes:
        # The proportional set size counts the pages that forks share once, but is slow to read.
        for process in resident_bytes:
            with suppress(psutil.Error, AttributeError):
                resident_bytes[process] = process.memory_full_info().pss
    return sum(resident_bytes.values()) > max_bytes
