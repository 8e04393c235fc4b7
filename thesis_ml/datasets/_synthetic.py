"""Synthetic two-dimensional data for the book's figures."""

import numpy as np
from sklearn.utils import Bunch

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_integer, check_real

_DEFAULT_ROW_COUNTS = {"four": 160, "rings": 450}


def make_clouds(n_rows: int = 150, n_strays: int = 0, rng: Seed = None) -> np.ndarray:
    """Generate a noisy arc and two Gaussian blobs in the plane, with optional outliers.

    Parameters
    ----------
    n_rows : int, default=150
        The number of clustered samples: a quarter in each blob, and the rest on the arc.
    n_strays : int, default=0
        The number of outliers, uniform on [-3.5, 3.5]². For a given seed, it does not affect the
        clustered samples.
    rng : int or Generator, optional
        The random seed or generator.

    Returns
    -------
    ndarray of shape (n_rows + n_strays, 2)
        The arc, the two blobs and the outliers, in that order.

    Examples
    --------
    >>> make_clouds(90, n_strays=5, rng=0).shape
    (95, 2)
    """
    check_integer("n_rows", n_rows, 0)
    check_integer("n_strays", n_strays, 0)
    rng = make_rng(rng)
    n_per_blob = n_rows // 4
    angles = rng.uniform(0.1 * np.pi, 0.9 * np.pi, n_rows - 2 * n_per_blob)
    arc = np.column_stack([2.6 * np.cos(angles), 2.6 * np.sin(angles) - 0.4])
    clusters = [
        rng.normal(arc, 0.18),
        rng.normal([-1.5, -1.8], 0.32, (n_per_blob, 2)),
        rng.normal([1.6, -1.6], 0.32, (n_per_blob, 2)),
    ]
    return np.vstack([*clusters, rng.uniform(-3.5, 3.5, (n_strays, 2))])


def make_noisy(
    shape: str, n_rows: int | None = None, noise: float = 0.1, rng: Seed = None
) -> Bunch:
    """Generate labeled clusters in the plane, with uniform background noise.

    These approximate the thesis's two synthetic data sets, whose generators it does not specify.

    Parameters
    ----------
    shape : {"four", "rings"}
        Four Gaussian blobs, or two concentric rings.
    n_rows : int, optional
        The number of samples, including noise. By default, 160 for "four" and 450 for "rings".
    noise : float, default=0.1
        The fraction of samples that are uniform on [-4.2, 4.2]², in [0, 1).
    rng : int or Generator, optional
        The random seed or generator.

    Returns
    -------
    Bunch
        ``data`` has shape (n_rows, 2). ``target`` is the cluster of each sample, or -1 for noise.

    Examples
    --------
    >>> import numpy as np
    >>> np.bincount(make_noisy("four", rng=0).target + 1)
    array([16, 36, 36, 36, 36])
    """
    check_choice("shape", shape, _DEFAULT_ROW_COUNTS)
    check_real("noise", noise, 0, 1, closed="left")
    n_rows = _DEFAULT_ROW_COUNTS[shape] if n_rows is None else check_integer("n_rows", n_rows)
    rng = make_rng(rng)
    n_noise = round(noise * n_rows)
    if shape == "four":
        target = np.arange(n_rows - n_noise) % 4
        points = rng.normal(np.array([[-2, -2], [-2, 2], [2, -2], [2, 2]])[target], 0.55)
    else:
        target = np.sign(np.arange(n_rows - n_noise) % 3)
        ring_points = np.exp(2j * np.pi * rng.random(len(target))) * np.where(target, 3.2, 1.1)
        points = rng.normal(np.column_stack([ring_points.real, ring_points.imag]), 0.16)
    return Bunch(
        data=np.vstack([points, rng.uniform(-4.2, 4.2, (n_noise, 2))]),
        target=np.pad(target, (0, n_noise), constant_values=-1),
    )
