import numpy as np

from thesis_ml.optimize._algorithms.box_transform import invert_box_transform, transform_into_box


def test_transform_into_box_is_continuous_and_invertible():
    transform = np.vectorize(lambda x: transform_into_box(x, -1.0, 3.0))
    image = transform(np.linspace(-20, 20, 4001))
    assert abs(np.diff(image)).max() < 0.0101 and (image.min(), image.max()) == (-1, 3)
    x = np.linspace(-1, 3, 101)
    np.testing.assert_allclose(transform(invert_box_transform(x, -1.0, 3.0)), x, atol=1e-12)
