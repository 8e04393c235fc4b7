import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image
from scipy.io import savemat

from thesis_ml.datasets import _corel5k, load


@pytest.fixture
def corel_directory(tmp_path):
    """A three-image collection in Corel5k's layout, nested as in the GitHub archive."""
    directory = tmp_path / "archive" / "repository" / "Corel5k"
    (directory / "7").mkdir(parents=True)
    (directory / "corel5k_words.txt").write_text("sky\nsea\n\n")
    splits = {"train": ("annot1", {1: [1, 1], 2: [0, 0]}), "test": ("annot2", {3: [0, 1]})}
    for split, (key, rows) in splits.items():
        (directory / f"corel5k_{split}_list.txt").write_text(
            "".join(f"7/{image_id}\r\n" for image_id in rows) + "\n"
        )
        savemat(directory / f"corel5k_{split}_annot.mat", {key: list(rows.values())})
        for image_id in rows:
            Image.new("L", (8, 8), image_id).save(directory / f"7/{image_id}.jpeg")
    return directory


@pytest.fixture
def publish_archive(corel_directory, tmp_path, monkeypatch):
    """Point the loader at a local HTTP server; yield a function that publishes the archive."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    checksums = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in corel_directory.glob("corel5k_*")
    }
    image_bytes = b"".join(path.read_bytes() for path in sorted(corel_directory.glob("7/*")))
    monkeypatch.setattr(
        _corel5k, "ARCHIVE_URL", f"http://127.0.0.1:{server.server_port}/archive.zip"
    )
    monkeypatch.setattr(_corel5k, "FILE_CHECKSUMS", checksums)
    monkeypatch.setattr(_corel5k, "IMAGES_CHECKSUM", hashlib.sha256(image_bytes).hexdigest())
    monkeypatch.setenv("THESIS_ML_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield lambda: shutil.make_archive(tmp_path / "archive", "zip", tmp_path / "archive")
    server.shutdown()
    server.server_close()


def test_load_corel5k_reads_and_validates_directory(corel_directory):
    dataset = load("corel5k", corel_directory.parent)
    assert dataset.target[dataset.train] == [["sky", "sea"], []] and dataset.target[
        dataset.test
    ] == [["sea"]]
    assert dataset.data[2] == corel_directory / "7/3.jpeg" and dataset.groups == ["7"] * 3
    (corel_directory / "7/2.jpeg").unlink()
    with pytest.raises(ValueError, match=r"missing.*2\.jpeg"):
        load("corel5k", corel_directory)
    (corel_directory / "corel5k_words.txt").write_text("sky")
    with pytest.raises(ValueError, match=r"expected \(2, 1\)"):
        load("corel5k", corel_directory)
    with pytest.raises(ValueError, match="exactly one file"):
        load("corel5k", corel_directory / "7")


def test_load_corel5k_downloads_once_with_progress_bar(publish_archive, tmp_path, capsys):
    publish_archive()
    dataset = load("corel5k")
    assert "100%" in capsys.readouterr().err
    (tmp_path / "archive.zip").unlink()
    assert load("corel5k").data == dataset.data and dataset.data[0].is_file()
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["corel5k"]


@pytest.mark.parametrize(
    ("corrupted_file", "message"),
    [
        ("corel5k_words.txt", "words.txt has SHA-256"),
        ("7/3.jpeg", "images have SHA-256"),
        (None, "404"),
    ],
)
def test_load_corel5k_failed_download_leaves_cache_empty(
    publish_archive, corel_directory, tmp_path, corrupted_file, message
):
    if corrupted_file:
        (corel_directory / corrupted_file).write_text("other\ncontent")
        publish_archive()
    with pytest.raises(OSError, match=message):
        load("corel5k")
    assert not list((tmp_path / "cache").iterdir())


def test_load_corel5k_rejects_missing_directory(tmp_path):
    with pytest.raises(ValueError, match="folder must be an existing directory"):
        load("corel5k", tmp_path / "missing")


def test_download_dataset_keeps_concurrent_download(publish_archive, corel_directory, tmp_path):
    publish_archive()
    output_directory = shutil.copytree(corel_directory, tmp_path / "cache" / "corel5k")
    _corel5k._download_dataset(output_directory)
    assert list((tmp_path / "cache").iterdir()) == [output_directory]
    assert len(load("corel5k").data) == 3
