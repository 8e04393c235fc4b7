"""The numpydoc sections of the public API.

ruff checks the style of every docstring, but treats all names in a `_module.py` as private.
"""

import importlib
import inspect
import pkgutil

import pytest
from numpydoc.docscrape import NumpyDocString

import thesis_ml

PACKAGES = [
    module.name
    for module in pkgutil.iter_modules(thesis_ml.__path__)
    if module.ispkg and not module.name.startswith("_")
]


def iterate_public_callables(package_name):
    package = importlib.import_module(f"thesis_ml.{package_name}")
    for name in package.__all__:
        value = getattr(package, name)
        if callable(value):
            yield name, value
        if inspect.isclass(value):
            for method_name, method in inspect.getmembers(value, inspect.isroutine):
                is_own = str(getattr(method, "__module__", "")).startswith("thesis_ml")
                if is_own and not method_name.startswith("_"):
                    yield f"{name}.{method_name}", method


def find_missing_sections(value):
    sections = NumpyDocString(inspect.getdoc(value) or "")
    if not any(sections["Summary"]):
        yield "a summary"
    if inspect.isclass(value) and issubclass(value, BaseException):
        return
    signature = inspect.signature(value)
    entries = sections["Parameters"] + sections["Attributes"] * inspect.isclass(value)
    documented = {
        name.strip(" *\\") for entry in entries if entry.desc for name in entry.name.split(",")
    }
    yield from sorted(signature.parameters.keys() - documented - {"self"})
    if inspect.isclass(value):
        if hasattr(value, "fit") and not sections["Attributes"]:
            yield "Attributes"
    elif signature.return_annotation is not None and not sections["Returns"] + sections["Yields"]:
        yield "Returns"
    if not any(">>>" in line for line in sections["Examples"]):
        yield "Examples"


@pytest.mark.parametrize("package_name", PACKAGES)
def test_public_docstrings_have_all_sections(package_name):
    missing = {
        name: list(find_missing_sections(value))
        for name, value in iterate_public_callables(package_name)
    }
    assert missing
    assert {name: sections for name, sections in missing.items() if sections} == {}
