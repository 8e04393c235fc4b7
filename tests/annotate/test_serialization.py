import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from image_helpers import make_tagged_stripes

from thesis_ml.annotate import CPAM, SVIA, Annotator
from thesis_ml.annotate._annotator import _FORMAT

IMAGES, TAGS = make_tagged_stripes([4, 8, 12])
TEST_IMAGES, TEST_TAGS = make_tagged_stripes([6])
# Written by version 0.2.0. Each .npz has its features, scores and top two words for TEST_IMAGES.
FORMAT_1_DIRECTORY = Path(__file__).parent / "format-1"
FORMAT_1_NAMES = ["rich-kernel", "cpam-svia", "cpam-neighbours", "dinov2-kernel"]


@pytest.fixture(scope="module")
def model():
    return Annotator(CPAM(16), "svia").fit(IMAGES, TAGS)


def rewrite_member(model, path, name, modify, compression=zipfile.ZIP_STORED):
    with (
        zipfile.ZipFile(io.BytesIO(model.to_bytes())) as source,
        zipfile.ZipFile(path, "w", compression) as target,
    ):
        for member in source.namelist():
            target.writestr(
                member, modify(source.read(member)) if member == name else source.read(member)
            )
    return path


def rewrite_array(model, path, name, modify):
    def modify_content(content):
        np.save(buffer := io.BytesIO(), modify(np.load(io.BytesIO(content))))
        return buffer.getvalue()

    return rewrite_member(model, path, name, modify_content)


def test_save_encodes_numpy_parameters(tmp_path):
    model = Annotator(CPAM(np.int64(8)), SVIA(), np.random.default_rng(0))
    model.set_params(tagger__h=np.full(5, 2.0), tagger__word_weights={"red": np.float32(2)})
    model.fit(IMAGES, TAGS).save(tmp_path / "a")
    assert Annotator.load(tmp_path / "a").tagger_.word_weights == {"red": 2}
    assert not hasattr(model.tagger, "words_")
    with pytest.raises(ValueError, match="Did you mean 'svia'"):
        Annotator(tagger="SVIA2").fit(IMAGES, TAGS)


def test_save_overwrites_only_an_annotator(model, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"original")
    with pytest.raises(FileExistsError, match="not a saved annotator"):
        model.save(tmp_path / "photo.jpg")
    for _ in range(2):
        model.save(tmp_path / "a")
    assert (tmp_path / "photo.jpg").read_bytes() == b"original"
    assert len(list(tmp_path.iterdir())) == 2


def test_load_detects_truncation_and_bit_flips(model, tmp_path):
    content, path, rng = model.to_bytes(), tmp_path / "a", np.random.default_rng(0)
    for length in (0, 3, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="corrupt"):
            Annotator.load(path)
    for index in rng.integers(len(content), size=150):
        path.write_bytes(
            content[:index] + bytes([content[index] ^ 1 << rng.integers(8)]) + content[index + 1 :]
        )
        try:
            assert Annotator.load(path).to_bytes() == content
        except ValueError as error:
            assert "corrupt" in str(error)


def test_load_rejects_newer_format(model, tmp_path):
    def increment_format(text):
        return json.dumps(json.loads(text) | {"format": _FORMAT.version + 1, "parts": None})

    with pytest.raises(ValueError, match=rf"format {_FORMAT.version + 1}.*upgrade"):
        Annotator.load(rewrite_member(model, tmp_path / "a", "manifest.json", increment_format))


@pytest.mark.parametrize(
    ("name", "modify"),
    [
        ("tagger/word_images_.npy", lambda array: array + 1000),
        ("tagger/beta_.npy", lambda array: array[1:]),
        ("tagger/h_.npy", lambda array: array.astype(object)),
        ("features/chromatic_codebook_.npy", lambda array: array[:, :2]),
    ],
)
def test_load_rejects_inconsistent_and_pickled_arrays(model, tmp_path, name, modify):
    with pytest.raises(ValueError, match="corrupt"):
        Annotator.load(rewrite_array(model, tmp_path / "a", name, modify))


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("rich-kernel", "tagger/calibration_"),
        ("rich-kernel", "tagger/coefficients_"),
        ("rich-kernel", "features/fine_codebook_"),
        ("cpam-neighbours", "tagger/features_"),
    ],
)
def test_load_names_array_with_wrong_shape(tmp_path, name, attribute):
    model, _ = load_format_1(name)
    path = rewrite_array(model, tmp_path / "a", f"{attribute}.npy", lambda array: array[1:])
    with pytest.raises(ValueError, match=f"{Path(attribute).name} has shape"):
        Annotator.load(path)


def test_load_rejects_compressed_archive(model, tmp_path):
    path = rewrite_member(model, tmp_path / "a", None, None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="is compressed"):
        Annotator.load(path)


def load_format_1(name):
    with np.load(FORMAT_1_DIRECTORY / f"{name}.npz") as expected:
        return Annotator.load(FORMAT_1_DIRECTORY / f"{name}.annotator"), dict(expected)


@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_load_format_1_tagger_reproduces_stored_predictions(name):
    model, expected = load_format_1(name)
    scores = model.tagger_.decision_function(expected["features"])
    np.testing.assert_allclose(scores, expected["scores"], rtol=1e-3, atol=1e-4)
    assert model.tagger_.predict(expected["features"], 2) == expected["words"].tolist()


@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_load_format_1_extractor_reproduces_stored_features(name):
    if name.startswith("dinov2"):
        pytest.importorskip("torch", reason="requires the dinov2 extra")
    model, expected = load_format_1(name)
    X = model.features_.transform(TEST_IMAGES)
    np.testing.assert_allclose(X, expected["features"], rtol=1e-3, atol=1e-4)
    scores = model.tagger_.decision_function(X)
    np.testing.assert_allclose(scores, expected["scores"], rtol=1e-3, atol=1e-4)
    assert model.predict(TEST_IMAGES, 2) == expected["words"].tolist()
