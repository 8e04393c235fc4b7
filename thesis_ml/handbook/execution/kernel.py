"""Jupyter kernels of this interpreter, with a timeout."""

import math
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from thesis_ml._core.parallel import THREAD_LIMIT_VARIABLES
from thesis_ml.handbook.execution.concurrency import CancelledError

# The path of a Unix domain socket is limited to about 100 bytes.
_MAX_SOCKET_DIRECTORY_BYTES = 80
_POLL_INTERVAL_SECONDS = 0.1


class MonitoredKernel:
    """The manager and start options of one kernel, and its deadline."""

    def __init__(
        self, runtime_directory: Path, working_directory: Path, n_threads: int | None
    ) -> None:
        # With empty `kernel_dirs`, "python3" resolves to this interpreter, not to a user's spec.
        self.manager = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(runtime_directory / "connection.json"),
        )
        if os.name == "posix" and len(bytes(runtime_directory)) < _MAX_SOCKET_DIRECTORY_BYTES:
            # IPC avoids the race for TCP ports between kernels that start concurrently.
            self.manager.transport, self.manager.ip = "ipc", str(runtime_directory / "socket")
        environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        if n_threads:
            environment |= dict.fromkeys(THREAD_LIMIT_VARIABLES, str(n_threads))
        self.start_options: dict[str, Any] = {
            "cwd": str(working_directory),
            "env": environment,
            # Cell output arrives on the IOPub channel; these streams carry only the kernel's log.
            "stdout": DEVNULL,
            "stderr": DEVNULL,
            "cleanup_kc": True,
        }
        self.deadline = math.inf
        self.has_timed_out = False

    def set_timeout(self, seconds: float | None) -> None:
        """Set the deadline to `seconds` from now; None removes it."""
        self.deadline = math.inf if seconds is None else time.monotonic() + seconds

    def enforce_deadline(self, stop_event: threading.Event, cancel_event: threading.Event) -> None:
        """Poll until `stop_event`; kill the process tree at the deadline or on `cancel_event`."""
        while not stop_event.wait(_POLL_INTERVAL_SECONDS):
            pid = getattr(self.manager.provisioner, "pid", None)
            if pid is None:
                continue
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                self.has_timed_out |= time.monotonic() > self.deadline
                if self.has_timed_out or cancel_event.is_set():
                    for member in [*process.children(recursive=True), process]:
                        member.kill()


@contextmanager
def monitor_kernel(
    working_directory: Path, n_threads: int | None, cancel_event: threading.Event
) -> Iterator[MonitoredKernel]:
    """Yield an unstarted kernel. On exit, raise `CancelledError` if `cancel_event` is set."""
    with tempfile.TemporaryDirectory() as runtime_directory:
        kernel = MonitoredKernel(Path(runtime_directory), working_directory, n_threads)
        stop_event = threading.Event()
        monitor_thread = threading.Thread(
            target=kernel.enforce_deadline, args=(stop_event, cancel_event), daemon=True
        )
        monitor_thread.start()
        try:
            yield kernel
        finally:
            stop_event.set()
            monitor_thread.join()
            if cancel_event.is_set():
                raise CancelledError
