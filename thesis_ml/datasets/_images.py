"""Tagged images: the bundled clip art, and the Bunch that all image data sets share."""

import io
import json
import os
import zipfile
from pathlib import Path

from PIL import Image
from sklearn.utils import Bunch

from thesis_ml._core.validation import check_integer
from thesis_ml.io.images import read_image
from thesis_ml.io.writing import csv_content

_IMAGES_DIRECTORY = Path(__file__).parent / "images"
_TEST_SIZE_DIVISOR = 5


def make_image_dataset(
    images: list,
    tags: list[list[str]],
    n_train: int,
    names: list[str],
    groups: list[str],
    dataset_name: str,
) -> Bunch:
    """Return the Bunch for tagged `images`, of which the first `n_train` are the training set."""
    return Bunch(
        data=images,
        target=tags,
        target_names=sorted({word for words in tags for word in words}),
        train=slice(0, n_train),
        test=slice(n_train, len(images)),
        names=names,
        groups=groups,
        DESCR=(_IMAGES_DIRECTORY / f"{dataset_name}.txt").read_text(encoding="utf-8"),
    )


def _read_clipart_archive() -> tuple[list[dict], list[bytes]]:
    with zipfile.ZipFile(_IMAGES_DIRECTORY / "clipart.zip") as archive:
        entries = json.loads(archive.read("index.json"))
        return entries, [archive.read(f"{index}.webp") for index in range(len(entries))]


def load_clipart() -> Bunch:
    """Decode the clip art. It is stored shuffled, so any slice is a random sample."""
    entries, encoded_images = _read_clipart_archive()
    images = [
        read_image(Image.open(io.BytesIO(encoded_image), formats=["WEBP"]))
        for encoded_image in encoded_images
    ]
    tags, names, artists = ([entry[key] for entry in entries] for key in ("tags", "name", "artist"))
    n_train = len(images) - len(images) // _TEST_SIZE_DIVISOR
    return make_image_dataset(images, tags, n_train, names, artists, "clipart")


def write_example_folders(
    folder: str | os.PathLike, n_tagged: int = 1500, n_new: int = 60
) -> tuple[Path, Path]:
    """Write clip art to disk as example input for `thesis_ml.io.read_tagged_images`.

    Parameters
    ----------
    folder : str or path-like
        The output directory. It must not already contain ``tagged`` or ``new``.
    n_tagged : int, default=1500
        The number of tagged images, taken from the start of the data set.
    n_new : int, default=60
        The number of untagged images, taken from its end.

    Returns
    -------
    tagged : Path
        The subdirectory ``tagged``, with `n_tagged` images and the table ``tags.csv``.
    new : Path
        The subdirectory ``new``, with `n_new` images.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [len(list(path.iterdir())) for path in write_example_folders(directory, 10, 3)]
    [11, 3]
    """
    entries, encoded_images = _read_clipart_archive()
    check_integer("n_tagged", n_tagged, 0)
    check_integer("n_new", n_new, 0)
    if n_tagged + n_new > len(encoded_images):
        raise ValueError(
            f"n_tagged + n_new must be at most {len(encoded_images)}; "
            f"got n_tagged={n_tagged}, n_new={n_new}."
        )
    tagged_directory, new_directory = Path(folder, "tagged"), Path(folder, "new")
    tagged_directory.mkdir(parents=True)
    new_directory.mkdir()
    rows = []
    for index in [*range(n_tagged), *range(len(encoded_images) - n_new, len(encoded_images))]:
        name = f"{index:04}.webp"
        directory = tagged_directory if index < n_tagged else new_directory
        (directory / name).write_bytes(encoded_images[index])
        rows.append({"file": name, "tags": "; ".join(entries[index]["tags"])})
    (tagged_directory / "tags.csv").write_bytes(csv_content(["file", "tags"], rows[:n_tagged]))
    return tagged_directory, new_directory
