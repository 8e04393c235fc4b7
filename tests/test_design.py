"""The allowed directions of imports."""

import ast
import graphlib

import pytest
from helpers import ROOT

SHARED_PACKAGES = {"_core", "io"}
ALGORITHM_PACKAGES = {"preprocessing", "optimize", "svdd", "outliers", "cluster", "annotate"}
ALLOWED_PACKAGES = {
    "outliers": {"svdd"},
    "cluster": {"svdd", "outliers", "preprocessing"},
    "annotate": {"svdd"},
    "plots": ALGORITHM_PACKAGES,
}
NOTEBOOK_LIBRARIES = {"matplotlib", "ipywidgets", "IPython", "nbformat", "papermill"}
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("thesis_ml/*/**/*.py")
}


def find_imports(path):
    """Yield the imported modules, including lazy, local and `TYPE_CHECKING` imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


IMPORTS = {module: set(find_imports(path)) for module, path in PATHS.items()}
PACKAGES = sorted({module.split(".")[1] for module in PATHS})


def collect_imports(package):
    return {name for module in PATHS if module.split(".")[1] == package for name in IMPORTS[module]}


@pytest.mark.parametrize("package", PACKAGES)
def test_package_imports_only_public_modules_of_allowed_packages(package):
    allowed = SHARED_PACKAGES | ALLOWED_PACKAGES.get(package, set())
    for module in collect_imports(package) & PATHS.keys():
        _, target, *submodules = module.split(".")
        if target != package:
            assert target in allowed, module
            assert not any(name.startswith("_") for name in submodules), module


@pytest.mark.parametrize("package", sorted({"_core", *ALGORITHM_PACKAGES} & set(PACKAGES)))
def test_algorithm_package_imports_no_notebook_library(package):
    libraries = {name.split(".")[0] for name in collect_imports(package)}
    assert "numpy" in libraries
    assert not libraries & NOTEBOOK_LIBRARIES


def test_kernel_modules_do_not_import_io():
    modules = [module for module in PATHS if "thesis_ml._core.jit" in IMPORTS[module]]
    assert modules
    assert not [m for m in modules if any(name.startswith("thesis_ml.io") for name in IMPORTS[m])]


def test_modules_have_no_import_cycle():
    graph = {module: names & PATHS.keys() for module, names in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(PATHS)
