"""Load a function from a user's own Python file."""

import contextlib
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path

from thesis_ml._core.validation import format_unknown_name


def split_reference(text: str) -> tuple[str, str]:
    """Split ``FILE.py:NAME`` into the path and ``:NAME``; any other `text` gets an empty suffix.

    >>> split_reference("model.py:energy"), split_reference("C:data")
    (('model.py', ':energy'), ('C:data', ''))
    """
    match = re.fullmatch(r"(.+\.py)(:\w+)", text, re.IGNORECASE)
    return (match[1], match[2]) if match else (text, "")


def _choose_module_name(path: Path) -> str:
    """Return the name under which workers can import `path`, unless it shadows another module."""
    importlib.invalidate_caches()
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(path.stem)
        if spec and spec.origin == str(path):
            return path.stem
    return f"_user_{path.stem.replace('.', '_')}"


def load_function(reference: str | Path) -> Callable:
    """Execute a Python file, and return one of its functions.

    The file's directory is the working directory during execution, and is appended to
    ``sys.path``. Code under ``if __name__ == "__main__"`` does not run. Worker processes import
    the file again.

    Parameters
    ----------
    reference : str or Path
        The file and the function, as ``FILE.py:NAME``.

    Returns
    -------
    callable
        The object that the file binds to NAME.

    Raises
    ------
    FileNotFoundError
        If the file does not exist.
    ValueError
        If `reference` has another form, or the file defines no callable NAME.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = Path(directory, "model.py").write_text("def double(x): return 2 * x")
    ...     load_function(f"{directory}/model.py:double")(21)
    42
    """
    file_name, suffix = split_reference(str(reference))
    name = suffix.removeprefix(":")
    if not name.isidentifier():
        raise ValueError(f"reference must have the form FILE.py:NAME; got {str(reference)!r}.")
    path = Path(file_name).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(f"File {file_name!r} does not exist.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(_choose_module_name(path), path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with contextlib.chdir(path.parent):
        # Bypass the loader, whose bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise ValueError(f"{path.name}: {format_unknown_name('function', name, functions)}")
    return functions[name]
