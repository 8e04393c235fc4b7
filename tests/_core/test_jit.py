import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from thesis_ml import _core

HEADER = "from thesis_ml._core.jit import cached_njit\n"
CALLEE = HEADER + "@cached_njit\ndef get_offset():\n    return {}\n"
CALLER = f"""{HEADER}
from thesis_ml.demo.callee import get_offset
@cached_njit
def add_offset(pair):
    return pair[0] + get_offset()
"""


@pytest.fixture
def package(tmp_path):
    """A copy of `_core` beside a package whose kernel calls one in another file."""
    root = tmp_path / "thesis_ml"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(_core.__file__).parent, root / "_core", ignore=ignore)
    (root / "demo").mkdir()
    (root / "__init__.py").touch()
    (root / "demo" / "callee.py").write_text(CALLEE.format(1))
    (root / "demo" / "caller.py").write_text(CALLER)
    return root / "demo"


def call_kernel(package, argument="(1, 2)", setup=""):
    """Return the kernel's result and cache hit count in a new process."""
    code = (
        f"{setup}\nfrom thesis_ml.demo.caller import add_offset\n"
        f"print(add_offset({argument}), add_offset.stats.cache_hits.total())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", "-c", code]
    output = subprocess.check_output(command, cwd=package.parents[1], env=environment, text=True)
    return tuple(map(int, output.split()))


def test_cached_njit_recompiles_when_callee_in_another_file_changes(package):
    assert call_kernel(package) == (2, 0)
    assert call_kernel(package) == (2, 1)
    (package / "callee.py").write_text(CALLEE.format(5))
    assert call_kernel(package) == (6, 0)


def test_cached_njit_does_not_store_user_types(package):
    module = package.parents[1] / "user_module.py"
    module.write_text("import collections\nPair = collections.namedtuple('Pair', 'a b')\n")
    assert call_kernel(package, "Pair(3, 4)", "from user_module import Pair") == (4, 0)
    assert not list(package.rglob("caller.*.nb?"))
    module.unlink()
    assert call_kernel(package) == (2, 0)


def test_cached_njit_replaces_truncated_cache_file(package):
    call_kernel(package)
    (path,) = package.rglob("caller.*.nbc")
    path.write_bytes(path.read_bytes()[:500])
    assert call_kernel(package) == (2, 0)
    assert call_kernel(package) == (2, 1)
