"""`cached_njit`: ``numba.njit`` with a disk cache that never has to be deleted by hand.

``njit(cache=True)`` has three faults. It checks only the kernel's own source file, so a callee that
changed in another file stays stale. It pickles all signatures into one index, which fails to load
wherever a user's class in one of them cannot be imported. And two processes that save different
signatures at once can assign both the same data file.
"""

import hashlib
import io
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

_LIBRARY_ROOT = Path(__file__).parents[1]
_ALWAYS_IMPORTABLE = frozenset(
    {"builtins", "collections", "copyreg", "numba", "numpy", "thesis_ml"}
)


@cache
def _hash_package(name: str) -> bytes:
    """Return a digest of all source files of the package ``thesis_ml.<name>``."""
    digest = hashlib.sha256()
    for path in sorted((_LIBRARY_ROOT / name).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class _LibraryOnlyPickler(pickle.Pickler):
    """Raises `pickle.PicklingError` on a class or function that a user defined."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType):
            package = str(value.__module__).partition(".")[0]
            if package not in _ALWAYS_IMPORTABLE:
                raise pickle.PicklingError(f"{value!r} belongs to the package {package!r}.")
        return NotImplemented


def _is_cacheable(key: object) -> bool:
    try:
        _LibraryOnlyPickler(io.BytesIO()).dump(key)
    except pickle.PicklingError, TypeError:
        return False
    return True


class _SignatureFiles(IndexDataCacheFile):
    """One self-contained file per signature, in place of numba's shared index."""

    def _get_path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]
        return Path(self._data_path(self._index_name)).with_suffix(f".{digest}.nbc")

    def save(self, key: Any, data: Any) -> None:
        if _is_cacheable(key):
            # A full disk costs a later compilation, and must not fail this call.
            with suppress(OSError), self._open_for_write(str(self._get_path(key))) as file:
                file.write(self._source_stamp + self._dump((key, data)))

    def load(self, key: Any) -> Any:
        # A `_core` kernel may have been saved for a class that another package has since moved.
        with suppress(OSError, EOFError, pickle.UnpicklingError, ImportError, AttributeError):
            content = self._get_path(key).read_bytes()
            if content.startswith(self._source_stamp):
                saved_key, data = pickle.loads(content.removeprefix(self._source_stamp))
                return data if saved_key == key else None
        return None


class _KernelCache(FunctionCache):
    """Valid while the kernel's package and `_core`, which hold all its callees, are unchanged."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        package = function.__module__.split(".")[1]
        versions = f"{numba.__version__} {np.__version__}".encode()
        stamp = hashlib.sha256(_hash_package("_core") + _hash_package(package) + versions).digest()
        self._cache_file = _SignatureFiles(self._cache_path, self._impl.filename_base, stamp)


def cached_njit(function: Callable | None = None, /, **options: Any) -> Any:
    """Compile `function` like ``numba.njit(cache=True, **options)``; usable as a bare decorator.

    With ``NUMBA_DISABLE_JIT=1`` it runs as Python and, like compiled code, emits no floating-point
    warnings.
    """
    if function is None:
        return partial(cached_njit, **options)
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = _KernelCache(function)
    return dispatcher
