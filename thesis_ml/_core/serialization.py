"""Serialize fitted estimators as a zip archive of JSON and NumPy arrays, without pickle.

``manifest.json`` has the keys ``kind``, ``format``, ``version`` and ``parts``. Each part gives its
``class``, its ``params``, its JSON ``attributes``, the names of its ``arrays``, which are stored as
``PART/NAME.npy``, and any data ``frames``. The names of classes, parameters and fitted attributes
are therefore part of a format: renaming one requires a new version and a migration.
"""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from thesis_ml import __version__

_MANIFEST_NAME = "manifest.json"


def _encode_json_value(value: object) -> object:
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else np.asarray(value).tolist()


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return the bytes of the member `name`, which zipfile verifies against their CRC."""
    # Rejecting compression bounds the memory use by the file size.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed; expected an uncompressed member")
    return archive.read(name)


@dataclass(frozen=True)
class ArchiveFormat:
    """The current `version` of the archives that hold one `kind` of model, such as "annotator"."""

    kind: str
    version: int
    stores_private_attributes: bool = False

    def _select_state(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in attributes.items()
            if name.endswith("_") or (self.stores_private_attributes and name.startswith("_"))
        }

    def _write_estimator(self, archive: zipfile.ZipFile, part_name: str, estimator: Any) -> dict:
        state = self._select_state(vars(estimator))
        array_names = sorted(name for name in state if isinstance(state[name], np.ndarray))
        for name in array_names:
            array = np.ascontiguousarray(state.pop(name))
            # An explicit `ZipInfo` has a constant timestamp.
            member = zipfile.ZipInfo(f"{part_name}/{name}.npy")
            with archive.open(member, "w", force_zip64=True) as file:
                array = array.astype(str) if array.dtype == object else array
                np.lib.format.write_array(file, array, allow_pickle=False)
        frame_names = [name for name in state if isinstance(state[name], pd.DataFrame)]
        frames = {name: state.pop(name).to_dict("split") for name in frame_names}
        return {
            "class": type(estimator).__name__,
            "params": estimator.get_params(),
            "attributes": state,
            "arrays": array_names,
        } | ({"frames": frames} if frames else {})

    def serialize(self, estimators: Mapping[str, Any], metadata: Mapping[str, object]) -> bytes:
        """Return the archive for `estimators`, by part name. Equal input gives equal bytes."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            parts = {
                name: self._write_estimator(archive, name, e) for name, e in estimators.items()
            }
            header = {
                "kind": f"thesis-ml {self.kind}",
                "format": self.version,
                "version": __version__,
            }
            manifest = {**header, **metadata, "parts": parts}
            text = json.dumps(manifest, default=_encode_json_value, indent=1)
            archive.writestr(zipfile.ZipInfo(_MANIFEST_NAME), text)
        return buffer.getvalue()

    def _read_manifest(self, archive: zipfile.ZipFile) -> dict[str, Any]:
        manifest = json.loads(_read_member(archive, _MANIFEST_NAME))
        if manifest["kind"] != (expected := f"thesis-ml {self.kind}"):
            raise ValueError(f"kind is {manifest['kind']!r}; expected {expected!r}")
        return manifest

    def check_overwrite(self, path: Path) -> None:
        """Raise FileExistsError if `path` has content other than an archive of this kind."""
        if path.exists() and path.stat().st_size:
            try:
                with zipfile.ZipFile(path) as archive:
                    self._read_manifest(archive)
            except OSError, zipfile.BadZipFile, LookupError, TypeError, ValueError:
                message = (
                    f"path={str(path)!r} exists and is not a saved {self.kind}; choose another."
                )
                raise FileExistsError(message) from None

    def _read_estimator(
        self,
        archive: zipfile.ZipFile,
        part_name: str,
        entry: Mapping[str, Any],
        classes: list[type],
    ) -> Any:
        estimator = {cls.__name__: cls for cls in classes}[entry["class"]](**entry["params"])
        state = dict(entry["attributes"])
        for name in entry["arrays"]:
            buffer = io.BytesIO(_read_member(archive, f"{part_name}/{name}.npy"))
            array = np.ascontiguousarray(np.lib.format.read_array(buffer, allow_pickle=False))
            state[name] = array.astype(object) if name == "feature_names_in_" else array
        state |= {name: pd.DataFrame(**frame) for name, frame in entry.get("frames", {}).items()}
        vars(estimator).update(self._select_state(state))
        if hasattr(estimator, "_finalize_load"):
            estimator._finalize_load()
        return estimator

    def load(
        self, path: Path, allowed_classes: Mapping[str, list[type]], metadata_keys: list[str]
    ) -> dict[str, Any]:
        """Return the estimator for each part name in `allowed_classes`, and the metadata, by key."""
        with path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    manifest = self._read_manifest(archive)
                    if manifest["format"] <= self.version:
                        return {key: manifest[key] for key in metadata_keys} | {
                            name: self._read_estimator(
                                archive, name, manifest["parts"][name], classes
                            )
                            for name, classes in allowed_classes.items()
                        }
            # Corruption raises many exception types, from zipfile, json, NumPy or an estimator.
            except Exception as error:
                raise ValueError(
                    f"{path} is corrupt, or is not a saved {self.kind} "
                    f"({type(error).__name__}: {error})."
                ) from error
        raise ValueError(
            f"{path} was saved in format {manifest['format']} by thesis-ml "
            f"{manifest.get('version')}. This version, {__version__}, reads formats up to "
            f"{self.version}: upgrade thesis-ml."
        )
