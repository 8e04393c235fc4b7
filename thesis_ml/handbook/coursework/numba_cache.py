"""A numba cache locator for the sandbox, where numba's own would reject a read-only directory."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, config


class ReadOnlyCacheLocator(caching.InTreeCacheLocator):
    """Locates the library's compiled kernels. `cached_njit` ignores a failure to save one."""

    def ensure_cache_path(self) -> None:
        """Skip numba's test that the directory is writable."""

    def get_cache_path(self) -> str:
        """Return the directory that numba uses outside the sandbox."""
        if config.CACHE_DIR:
            return str(Path(config.CACHE_DIR, self.get_suitable_cache_subpath(self._py_file)))
        return super().get_cache_path()

    @classmethod
    def from_function(cls, py_func: Callable, py_file: str) -> Any:
        """Return a locator for a function of this library, and None for any other."""
        is_library_function = str(py_func.__module__).startswith("thesis_ml.")
        return super().from_function(py_func, py_file) if is_library_function else None
