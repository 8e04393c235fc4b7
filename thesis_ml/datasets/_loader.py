"""Load a data set by name: a UCI table, or a collection of tagged images."""

import os
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_iris, load_wine
from sklearn.utils import Bunch

from thesis_ml._core.validation import check_choice
from thesis_ml.datasets._images import load_clipart

# Lazy, so that loading a bundled data set does not import pooch.
lazy from thesis_ml.datasets._corel5k import load_corel5k

_TABLES_DIRECTORY = Path(__file__).parent / "tables"
_SKLEARN_LOADERS = {"iris": load_iris, "wine": load_wine}
_BUNDLED_TABLES = ("glass", "spambase", "wisconsin")
_PIMA_WITHDRAWAL_MESSAGE = (
    "The data set 'pima' has been withdrawn. The UCI repository and the R package mlbench stopped "
    "distributing it, the latter at the request of the institute that collected it (NIDDK): it had "
    "apparently been shared without the participants' informed consent. Use 'wisconsin' for "
    "another two-class clinical table. load_published('centroids') has the published Pima results."
)


def load(name: str, folder: str | os.PathLike | None = None) -> Bunch:
    """Load a data set by name. Only "corel5k" may need network access.

    Parameters
    ----------
    name : {"iris", "wine", "glass", "spambase", "wisconsin", "clipart", "corel5k"}
        The data set, in any letter case. "wisconsin" is the original breast cancer table of 699
        rows, 16 of them with a NaN. "pima" has been withdrawn, and raises a ValueError that says
        why.
    folder : str or path-like, optional
        For "corel5k" only: a local copy, or another collection in its layout. By default it is
        downloaded once (68 MB) to ``$THESIS_ML_DATA/corel5k`` or, if that is not set, to the user's
        cache.

    Returns
    -------
    Bunch
        ``DESCR`` credits the source and gives its terms. A table has ``data`` (unscaled floats),
        ``target`` (indices into ``target_names``) and ``feature_names``. For "clipart" and
        "corel5k", ``data`` is a list of images (arrays or paths), ``target`` has the words of each,
        and ``train`` and ``test`` are slices of both; ``names`` and ``groups`` give each image's
        name, and its artist or disc.

    Examples
    --------
    >>> load("spambase").data.shape
    (4601, 57)
    """
    lowercase_name = str(name).lower()
    if lowercase_name == "pima":
        raise ValueError(_PIMA_WITHDRAWAL_MESSAGE)
    check_choice(
        "data set", lowercase_name, [*_SKLEARN_LOADERS, *_BUNDLED_TABLES, "clipart", "corel5k"]
    )
    if lowercase_name == "corel5k":
        return load_corel5k(folder)
    if folder is not None:
        raise ValueError(f"folder requires name='corel5k'; got name={name!r}, folder={folder!r}.")
    if lowercase_name == "clipart":
        return load_clipart()
    return _load_table(lowercase_name)


def _load_table(name: str) -> Bunch:
    description = (_TABLES_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8")
    if name in _SKLEARN_LOADERS:
        dataset = _SKLEARN_LOADERS[name]()
        dataset.DESCR += f"\n{description}"
        return dataset
    table = pd.read_csv(_TABLES_DIRECTORY / f"{name}.csv.gz")
    target, target_names = pd.factorize(table.pop("class"), sort=True)
    return Bunch(
        data=table.to_numpy(float).copy(order="C"),
        target=target,
        feature_names=list(table.columns),
        target_names=target_names.to_numpy(str),
        DESCR=description,
    )
