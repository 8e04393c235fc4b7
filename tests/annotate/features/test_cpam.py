import numpy as np
from image_helpers import NOISE_IMAGES, make_striped_image
from PIL import Image

from thesis_ml.annotate import CPAM


def test_patterns_match_pillow_ycbcr():
    planes = np.asarray(Image.fromarray(NOISE_IMAGES[0]).convert("YCbCr"), float) - [0, 128, 128]
    achromatic, chromatic = CPAM().patterns(NOISE_IMAGES[0])
    assert achromatic.shape == (16, 16, 17)
    for row, column in [(0, 0), (3, 7), (15, 16)]:
        block = planes[4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
        mean = block[..., 0].mean()
        chroma = block[..., 1:].reshape(2, 2, 2, 2, 2).mean(axis=(1, 3)).transpose(2, 0, 1)
        expected = np.concatenate([block[..., 0].ravel() - mean, chroma.ravel()]) / (mean + 2)
        actual = np.concatenate([achromatic[:, row, column], chromatic[:, row, column]])
        np.testing.assert_allclose(actual, expected, atol=0.015)


def test_describe_gives_code_histograms_in_percent():
    model = CPAM(10, 0).fit(NOISE_IMAGES)
    counts = [np.bincount(codes.ravel(), minlength=10) for codes in model.codes(NOISE_IMAGES[1])]
    np.testing.assert_allclose(
        model.describe(NOISE_IMAGES[1]), np.concatenate(counts) / 2.72, rtol=1e-5
    )


def test_reconstruct_recovers_image_with_enough_codewords():
    image = make_striped_image("red", "down", period=4)
    reconstructed = CPAM(8, 0).fit([image]).reconstruct(image)
    assert np.abs(reconstructed.astype(int) - image).max() <= 2
