"""A cancellable thread pool, in which each thread drives one kernel process."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed

lazy from joblib import cpu_count


class CancelledError(Exception):
    """The task was cancelled, so it has neither a result nor a failure status."""


def get_thread_limit(n_jobs: int) -> int | None:
    """Return the thread limit for each of `n_jobs` concurrent kernels; None for a single one."""
    return max(cpu_count() // n_jobs, 1) if n_jobs > 1 else None


def map_in_threads[Item, Result](
    function: Callable[[Item, threading.Event], Result], items: Iterable[Item], n_jobs: int
) -> Generator[Result]:
    """Yield ``function(item, cancel_event)`` for each item, in order of completion.

    Closing the generator sets `cancel_event` and waits for the running calls.
    """
    cancel_event, pool = threading.Event(), ThreadPoolExecutor(n_jobs)
    try:
        for future in as_completed([pool.submit(function, item, cancel_event) for item in items]):
            yield future.result()
    finally:
        cancel_event.set()
        pool.shutdown(cancel_futures=True)
