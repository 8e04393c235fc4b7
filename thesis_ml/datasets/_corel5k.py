"""Corel5k, which is not bundled: read from a directory, or downloaded once to a cache."""

import hashlib
import os
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pooch
from scipy import sparse
from scipy.io import loadmat
from sklearn.utils import Bunch

from thesis_ml.datasets._images import make_image_dataset

ARCHIVE_URL = (
    "https://github.com/TonyZZX/MultiGraph_MultiLabel_Learning/archive/"
    "5d6bf599ccf72a7c7e96ccd1696602c4d074ce0a.zip"
)
# SHA-256 of the extracted files: the checksum of a GitHub archive itself is not stable.
FILE_CHECKSUMS = {
    "corel5k_words.txt": "705bdcb9e59a4dcd98c95ac59fc06efb510fef52af4a1f6fe1e34bf565c53f19",
    "corel5k_train_list.txt": "82548aa04412385fe230f7e88cdb037144948594f747f2d823551947bc631dc3",
    "corel5k_test_list.txt": "833408c9fde1bc0bc1dcf678a122ec339990d5c07deca396711a96f4b2c1bb8b",
    "corel5k_train_annot.mat": "5d8200d7f078b90c5a0f94ae263b02432259950390030537a14073b08c85ad63",
    "corel5k_test_annot.mat": "de8358e2a0d931ae24f84a1d7ec9ec4b873eeca0d296d5aa73b2a8c561eed1b0",
}
# SHA-256 of the concatenated image files, in the order of the training and test lists.
IMAGES_CHECKSUM = "968a6e3f2886cccea44ddc2397c961bb0fa0ef7476e678173b6af76fe9e44d62"


def _find_file(directory: Path, suffix: str) -> Path:
    """Match by `suffix`, so that other collections in the same layout can use their own prefix."""
    matches = sorted(directory.glob(f"[!.]*_{suffix}"))
    if len(matches) != 1:
        raise ValueError(
            f"{directory} must contain exactly one file named *_{suffix}; found {len(matches)}."
        )
    return matches[0]


def _read_lines(path: Path) -> list[str]:
    return list(filter(None, map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())))


def _read_split(directory: Path, split: str, words: list[str]) -> tuple[list[str], list[list[str]]]:
    names = _read_lines(_find_file(directory, f"{split}_list.txt"))
    path = _find_file(directory, f"{split}_annot.mat")
    try:
        (matrix,) = (value for key, value in loadmat(path).items() if not key.startswith("__"))
        labels = sparse.csr_array(matrix)
    except Exception as error:
        raise ValueError(f"{path} must contain exactly one readable matrix: {error}") from error
    if labels.shape != (len(names), len(words)):
        raise ValueError(
            f"{path} has shape {labels.shape}; expected {(len(names), len(words))}, "
            "the numbers of listed images and words."
        )
    word_indices = np.split(labels.indices, labels.indptr[1:-1])
    return names, [[words[index] for index in indices] for indices in word_indices]


def _read_dataset(directory: Path) -> Bunch:
    words = _read_lines(_find_file(directory, "words.txt"))
    (train_names, train_tags), (test_names, test_tags) = (
        _read_split(directory, split, words) for split in ("train", "test")
    )
    names = train_names + test_names
    images = [directory / f"{name}.jpeg" for name in names]
    if missing_paths := [path for path in images if not path.is_file()]:
        raise ValueError(
            f"{len(missing_paths)} listed image(s) are missing, including {missing_paths[0]}."
        )
    disc_names = [name.rpartition("/")[0] for name in names]
    return make_image_dataset(
        images, train_tags + test_tags, len(train_names), names, disc_names, "corel5k"
    )


def _verify_checksums(directory: Path) -> None:
    for name, expected in FILE_CHECKSUMS.items():
        if (actual := pooch.file_hash(str(directory / name))) != expected:
            raise ValueError(f"{name} has SHA-256 {actual}; expected {expected}")
    digest = hashlib.sha256()
    for path in _read_dataset(directory).data:
        digest.update(path.read_bytes())
    if digest.hexdigest() != IMAGES_CHECKSUM:
        raise ValueError(
            f"the images have SHA-256 {digest.hexdigest()}; expected {IMAGES_CHECKSUM}"
        )


def _download_dataset(output_directory: Path) -> None:
    """Download and verify Corel5k, then rename it atomically to `output_directory`."""
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".corel5k-", dir=output_directory.parent
    ) as temporary_directory:
        archive_path = Path(temporary_directory, "archive.zip")
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)
            downloader(ARCHIVE_URL, str(archive_path), None)
            with zipfile.ZipFile(archive_path) as archive:
                archive.extractall(
                    temporary_directory,
                    [member for member in archive.namelist() if "/Corel5k/" in member],
                )
            extracted_directory = next(
                Path(temporary_directory).glob("*/Corel5k"), Path(temporary_directory)
            )
            _verify_checksums(extracted_directory)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise OSError(
                f"Could not download Corel5k from {ARCHIVE_URL}: {error}. "
                'To use a local copy, call load("corel5k", folder).'
            ) from error
        try:
            extracted_directory.rename(output_directory)
        except OSError:
            # A concurrent process, such as a sweep worker, may have completed its download first.
            if not output_directory.is_dir():
                raise


def load_corel5k(directory: str | os.PathLike | None) -> Bunch:
    """Read the collection in `directory` or, if that is None, in the cache."""
    if directory is None:
        cache_directory = os.environ.get("THESIS_ML_DATA") or pooch.os_cache("thesis-ml")
        directory = Path(cache_directory, "corel5k").expanduser()
        if not directory.exists():
            _download_dataset(directory)
    root = Path(directory).expanduser()
    if not root.is_dir():
        raise ValueError(f"folder must be an existing directory; got {str(directory)!r}.")
    return _read_dataset(root / "Corel5k" if (root / "Corel5k").is_dir() else root)
