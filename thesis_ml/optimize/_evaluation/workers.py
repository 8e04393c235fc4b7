"""Evaluation on worker processes, or through a user's map function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import cpu_count, wrap_non_picklable_objects
from joblib.externals.loky import ProcessPoolExecutor

from thesis_ml._core.parallel import THREAD_LIMIT_VARIABLES
from thesis_ml._core.structs import Struct
from thesis_ml._core.validation import check_integer
from thesis_ml.optimize._evaluation.python import PythonBackend

_CHUNKS_PER_WORKER = 2
_MAX_WORKERS = 1024
# Set once in each worker process, so that the objective is not pickled with every chunk.
_worker_objective: Callable


def _set_worker_objective(objective: Callable) -> None:
    global _worker_objective
    _worker_objective = objective


def _call_worker_objective(point: np.ndarray) -> Any:
    return _worker_objective(point)


def create_parallel_backend(
    fun: Callable, args: tuple, tracker: Struct, workers: Any
) -> PythonBackend:
    """Return a backend for `workers`: a process count, -1 for all cores, a map, or a pool."""
    # Pickled by value, which supports lambdas and functions defined in notebook cells.
    objective = wrap_non_picklable_objects(lambda point: fun(point, *args))
    if callable(map_function := getattr(workers, "map", workers)):

        def evaluate_with_map(points: np.ndarray, results: list[Any]) -> None:
            # Dask's map returns futures.
            for result in map_function(objective, list(points)):
                results.append(result.result() if hasattr(result, "result") else result)

        return PythonBackend(evaluate_with_map, tracker)

    n_workers = (
        cpu_count()
        if workers == -1
        else check_integer("workers", workers, 1, _MAX_WORKERS, allow_float=True, alternatives=[-1])
    )
    threads_per_worker = max(cpu_count() // n_workers, 1)
    # Loky, because a child that is forked after a parallel numba kernel crashes.
    pool = ProcessPoolExecutor(
        n_workers,
        initializer=_set_worker_objective,
        initargs=(objective,),
        env=dict.fromkeys(THREAD_LIMIT_VARIABLES, str(threads_per_worker)),
    )

    def evaluate_with_pool(points: np.ndarray, results: list[Any]) -> None:
        chunk_size = -(-len(points) // (n_workers * _CHUNKS_PER_WORKER))
        results.extend(pool.map(_call_worker_objective, points, chunksize=chunk_size))

    return PythonBackend(evaluate_with_pool, tracker, lambda: pool.shutdown(kill_workers=True))
