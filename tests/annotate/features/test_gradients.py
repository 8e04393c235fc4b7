import numpy as np
from image_helpers import NOISE_IMAGES

from thesis_ml.annotate._features.block_patterns import downsample_planes
from thesis_ml.annotate._features.gradients import compute_gradient_histograms, pool_to_grid


def test_gradient_histograms_sum_to_mean_gradient():
    luma = NOISE_IMAGES[0, :64, :64, 0].astype(np.float32)
    dx, dy = np.zeros((2, 64, 64))
    dx[1:-1, 1:-1], dy[1:-1, 1:-1] = (
        2 * gradient[1:-1, 1:-1] for gradient in np.gradient(luma)[::-1]
    )
    histograms, angles = compute_gradient_histograms(luma), np.arange(8) * np.pi / 4
    for gradient, unit in ((dx, np.cos(angles)), (dy, np.sin(angles))):
        means = gradient.reshape(16, 4, 16, 4).mean(axis=(1, 3))
        np.testing.assert_allclose(np.tensordot(unit, histograms, 1), means, atol=1e-3)
    assert histograms.min() >= 0
    np.testing.assert_allclose(
        pool_to_grid(histograms), downsample_planes(downsample_planes(histograms)), rtol=1e-5
    )
