"""The manifest of a sweep (``sweep.json``), which decides whether a command may resume it."""

import hashlib
import json
from pathlib import PurePath
from typing import Any

from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import get_code_cells
from thesis_ml.handbook.notebooks.literals import (
    decode_parameters,
    decode_value,
    encode_parameters,
    encode_value,
    make_comparison_key,
    parse_literal,
)
from thesis_ml.handbook.sweep.dependencies import Dependencies
from thesis_ml.handbook.sweep.grid import Grid

FORMAT_VERSION = 2
type Manifest = dict[str, Any]


def build_manifest(notebook: Notebook, grid: Grid, dependencies: Dependencies) -> Manifest:
    """Return the manifest of the requested sweep."""
    sources = [cell["source"] for cell in get_code_cells(notebook.content)]
    shared_values = _parse_defaults(notebook) | grid.fixed
    return {
        "format": FORMAT_VERSION,
        "notebook": notebook.name,
        "code": hashlib.sha256(json.dumps(sources).encode()).hexdigest(),
        "modules": dependencies.hash_modules(),
        "axes": grid.axes,
        "fixed": {name: value for name, value in shared_values.items() if name not in grid.axes},
        "inputs": dependencies.hash_inputs(),
    }


def _parse_defaults(notebook: Notebook) -> dict[str, Any]:
    """Return each parameter's default: its value if it is a literal, and otherwise its source."""
    defaults: dict[str, Any] = {}
    for name, parameter in notebook.parameters.items():
        try:
            defaults[name] = parse_literal(parameter.default)
        except ValueError:
            defaults[name] = parameter.default
    return defaults


def encode_manifest(manifest: Manifest) -> Manifest:
    """Return `manifest` with its parameter values in JSON form."""
    axes = {name: list(map(encode_value, values)) for name, values in manifest["axes"].items()}
    return manifest | {"axes": axes, "fixed": encode_parameters(manifest["fixed"])}


def decode_manifest(encoded: Manifest) -> Manifest:
    """Invert `encode_manifest`."""
    axes = {name: list(map(decode_value, values)) for name, values in encoded["axes"].items()}
    return encoded | {"axes": axes, "fixed": decode_parameters(encoded["fixed"])}


def find_incompatibility(stored: Manifest, requested: Manifest) -> str | None:
    """Describe what in `stored` prevents `requested` from resuming it. Only axes may grow."""
    if stored["code"] != requested["code"]:
        return f"other code in the notebook {stored['notebook']}"
    if stored["axes"].keys() != requested["axes"].keys():
        return f"the axes {', '.join(stored['axes'])}"
    for name, value in stored["fixed"].items():
        if make_comparison_key(value) != make_comparison_key(requested["fixed"][name]):
            return f"{name} = {value!r}"
    for name, values in stored["axes"].items():
        requested_keys = set(map(make_comparison_key, requested["axes"][name]))
        for value in values:
            if make_comparison_key(value) not in requested_keys:
                return f"values that this grid lacks, such as {name} = {value!r}"
    for path, digest in stored["inputs"].items():
        if requested["inputs"].get(path) != digest:
            return f"other contents of {path}"
    if "modules" in stored and (path := _find_changed_module(stored, requested)):
        return f"other code in the local module {path}"
    return None


def _find_changed_module(stored: Manifest, requested: Manifest) -> str | None:
    for path, digest in stored["modules"].items():
        if requested["modules"].get(path) != digest:
            return path
    # A new module can shadow an installed one. New data files, and the modules (with absolute
    # paths) of an input file that extends an axis, do not affect the finished runs.
    new_paths = sorted(requested["modules"].keys() - stored["modules"].keys())
    return next(
        (path for path in new_paths if path.endswith(".py") and not PurePath(path).is_absolute()),
        None,
    )
