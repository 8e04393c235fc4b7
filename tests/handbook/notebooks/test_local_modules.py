import pytest

from thesis_ml.handbook.notebooks.local_modules import find_local_modules

FILES = {
    "direct.py": "def function():\n    import indirect\n",
    "indirect.py": "import direct",
    "unused.py": "",
    "json.py": "",
    "direct.csv": "",
    "package/__init__.py": "",
    "package/table.csv": "",
    "package/__pycache__/__init__.cpython-315.pyc": "",
    "package/output/results.csv": "",
    "namespace/module.py": "",
    "namespace/table.csv": "",
}
DIRECT_FILES = {"direct.py", "indirect.py"}
PACKAGE_FILES = {"package/__init__.py", "package/table.csv"}
REGULAR_FILES = DIRECT_FILES | PACKAGE_FILES | {"unused.py"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import json, numpy  # import unused", set()),
        ("import numpy as np, \\\n direct as unused", DIRECT_FILES),
        ("%%time\nx = 1; lazy from direct import unused", DIRECT_FILES),
        ("%load_ext direct", DIRECT_FILES),
        ("try: import package.submodule\nexcept ImportError: pass", PACKAGE_FILES),
        ("from namespace.module import name", {"namespace/module.py"}),
        ("importlib.import_module(name)", REGULAR_FILES),
        ("__import__(f'namespace.{name}')", REGULAR_FILES | {"namespace/module.py"}),
    ],
)
def test_find_local_modules_follows_imports(source, expected, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "package/cycle").symlink_to(tmp_path / "package")
    files = find_local_modules(tmp_path, [source], (tmp_path / "package/output").resolve())
    assert [file.relative_to(tmp_path).as_posix() for file in files] == sorted(expected)
