import numpy as np
import pytest
from image_helpers import NOISE_IMAGES, make_striped_image, make_tagged_stripes
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

from thesis_ml.annotate import CPAM, RichFeatures
from thesis_ml.io import UnreadableImageWarning


@pytest.fixture(scope="module", params=[CPAM(20, 0), RichFeatures(0)], ids=["cpam", "rich"])
def extractor(request):
    return request.param.fit([*NOISE_IMAGES, *make_tagged_stripes([4, 8])[0]])


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3), (16, 16), (33, 47), (700, 1000)])
def test_transform_is_finite_for_any_image_size(extractor, size):
    image = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    assert np.isfinite(extractor.transform([image, 0 * image, 0 * image + 255])).all()


def test_transform_maps_upscaled_copy_nearest_to_original(extractor):
    images = [
        make_striped_image(color, direction, 12, (128, 192))
        for color in ("red", "blue")
        for direction in ("across", "down")
    ]
    upscaled = [image.repeat(5, axis=0).repeat(5, axis=1) for image in images]
    distances = cdist(extractor.transform(upscaled), extractor.transform(images))
    assert distances.argmin(axis=1).tolist() == [0, 1, 2, 3]


def test_transform_gives_nan_and_warns_for_unreadable_file(extractor, tmp_path):
    with pytest.warns(UnreadableImageWarning, match="missing.jpg"):
        X = extractor.transform([tmp_path / "missing.jpg", NOISE_IMAGES[0]])
    assert np.isnan(X[0]).all() and np.array_equal(X[1], extractor.describe(NOISE_IMAGES[0]))


@pytest.mark.parametrize("extractor_class", [CPAM, RichFeatures])
def test_extractor_is_seeded_and_rejects_invalid_input(extractor_class):
    first, repeated, other = (
        extractor_class(random_state=seed).fit_transform(NOISE_IMAGES) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated) and not np.array_equal(first, other)
    with pytest.raises(NotFittedError):
        extractor_class().transform(NOISE_IMAGES)
    for single_image in (NOISE_IMAGES[0], "a.jpg"):
        with pytest.raises(ValueError, match=r"\[image\]"):
            extractor_class().fit(single_image)
    with pytest.raises(ValueError, match=r"(?s)no readable image.*missing\.jpg"):
        extractor_class().fit(["missing.jpg"])
