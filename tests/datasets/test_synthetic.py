import numpy as np
import pytest

from thesis_ml.datasets import make_clouds, make_noisy


def test_make_clouds_outliers_do_not_change_clusters():
    assert np.array_equal(make_clouds(50, 7, rng=1)[:50], make_clouds(50, rng=1))


def test_make_noisy_rings_have_labeled_radii():
    dataset = make_noisy("rings", 1000, noise=0.1, rng=0)
    assert np.bincount(dataset.target + 1).tolist() == [100, 300, 600]
    radii = np.linalg.norm(dataset.data, axis=1)
    mean_radii = [radii[dataset.target == label].mean() for label in (0, 1)]
    np.testing.assert_allclose(mean_radii, [1.1, 3.2], atol=0.05)


@pytest.mark.parametrize(
    ("generator", "arguments", "message"),
    [
        (make_clouds, {"n_rows": -1}, "n_rows must be"),
        (make_clouds, {"n_strays": 0.5}, "n_strays must be"),
        (make_noisy, {"shape": "four", "n_rows": 0}, "n_rows must be"),
        (make_noisy, {"shape": "four", "noise": 1}, "noise must be"),
        (make_noisy, {"shape": "ring"}, "Did you mean 'rings'"),
    ],
)
def test_generators_reject_invalid_parameters(generator, arguments, message):
    with pytest.raises(ValueError, match=message):
        generator(**arguments)
