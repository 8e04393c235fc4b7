"""Run a kernel on a thread pool, in chunks short enough for an interrupt to be handled promptly.

Python threads over ``nogil`` kernels compile faster than ``parallel=True``, survive a fork, and are
reentrant. joblib's thread backend polls for results every 10 ms, longer than most of these calls.
Each row belongs to one chunk, so results do not depend on the thread count.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

lazy import numba

# The environment variables that limit the thread count of a child process.
THREAD_LIMIT_VARIABLES = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

# Costs are in multiply-adds. Below about a millisecond, starting a thread costs more than it saves.
_MIN_COST_PER_THREAD = 2e7
_MAX_COST_PER_CHUNK = 2e8
_CHUNKS_PER_THREAD = 4


def get_thread_count() -> int:
    """Return numba's thread count without initializing its threading layer.

    Initializing it would fix the multiprocessing start method of the whole process.
    """
    try:
        numba.threading_layer()
    except ValueError:
        return numba.config.NUMBA_NUM_THREADS
    return numba.get_num_threads()


def run_in_chunks(function: Callable[[slice], object], n_rows: int, cost_per_row: float) -> None:
    """Call `function` on disjoint slices that cover ``range(n_rows)``, on several threads."""
    cost = n_rows * cost_per_row
    if cost < _MIN_COST_PER_THREAD:
        function(slice(None))
        return
    n_threads = min(get_thread_count(), 1 + int(cost / _MIN_COST_PER_THREAD))
    n_chunks = max(n_threads * _CHUNKS_PER_THREAD, int(cost / _MAX_COST_PER_CHUNK))
    chunk_size = -(-n_rows // n_chunks)
    pending_starts = list(range(0, n_rows, chunk_size))

    def process_chunks() -> None:
        while True:
            try:
                start = pending_starts.pop()
            except IndexError:
                return
            function(slice(start, start + chunk_size))

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            futures = [pool.submit(process_chunks) for _ in range(n_threads - 1)]
            process_chunks()
        finally:
            pending_starts.clear()
        for future in futures:
            future.result()
