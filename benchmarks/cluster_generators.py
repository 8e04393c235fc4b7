"""Synthetic clustering problems. Each generator returns a list of arrays, one per cluster."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import special_ortho_group


def _sample_sizes(rng, k, max_ratio=3, min_size=20):
    weights = max_ratio ** rng.random(k)
    n_samples = np.exp(rng.uniform(np.log(250), np.log(2000)))
    return np.maximum(weights / weights.sum() * n_samples, min_size).astype(int)


def _rotate_randomly(rng, points):
    return points @ special_ortho_group.rvs(points.shape[1], random_state=rng)


def _separate_means(rng, clusters, separation):
    """Translate each cluster until its mean is `separation` standard deviations from the others."""
    translated = [clusters[0]]
    for cluster in clusters[1:]:
        direction = _rotate_randomly(rng, np.eye(cluster.shape[1]))[0]
        anchor = translated[rng.integers(len(translated))].mean(axis=0)
        means = np.array([previous.mean(axis=0) for previous in translated])
        covariances = np.array([np.cov(previous.T) for previous in translated])
        for distance in np.geomspace(0.05, 500, 400):
            offsets = anchor + distance * direction - means
            lengths = np.linalg.norm(offsets, axis=1)
            directions = offsets / lengths[:, None]
            other_variances = np.einsum("ij,ijk,ik->i", directions, covariances, directions)
            variances = np.einsum("ij,jk,ik->i", directions, np.cov(cluster.T), directions)
            if np.all(lengths > separation * (np.sqrt(other_variances) + np.sqrt(variances)) / 2):
                break
        translated.append(cluster + anchor + distance * direction)
    return translated


def _separate_points(rng, clusters, min_gap):
    """Translate each cluster until its distance to all previous clusters is at least `min_gap`."""
    translated = [clusters[0]]
    for cluster in clusters[1:]:
        tree = KDTree(np.vstack(translated))
        direction = _rotate_randomly(rng, np.eye(cluster.shape[1]))[0]
        shift = rng.normal(0, 0.3, cluster.shape[1])
        while tree.query(cluster + shift, distance_upper_bound=min_gap)[0].min() < min_gap:
            shift += direction * max(min_gap / 2, 0.02)
        translated.append(cluster + shift)
    return translated


def _compute_spacing(clusters):
    """Return the maximum over `clusters` of the median distance to the fourth nearest neighbor."""
    return max(np.median(KDTree(cluster).query(cluster, 5)[0][:, -1]) for cluster in clusters)


def _sample_ball(rng, n, d=2):
    points = rng.normal(size=(n, d))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * rng.random((n, 1)) ** (1 / d)


def _sample_shape(rng, n, d=2):
    t, scale = rng.random(n), np.sqrt(n / 200) * rng.uniform(0.7, 1.4)
    match rng.integers(5):
        case 0:
            points = _sample_ball(rng, n, d) * rng.uniform(0.4, 1, d)
        case 1:
            points = rng.uniform(-1, 1, (n, d)) * rng.uniform(0.15, 1.2, d)
        case 2:
            points = rng.normal(0, 0.3, (n, d))
        case 3:
            angles = t * np.pi * rng.choice([1, 1.5, 2])
            points = rng.normal(0, rng.uniform(0.03, 0.12), (n, d))
            points[:, :2] += 1.5 * np.column_stack([np.cos(angles), np.sin(angles)])
        case _:
            knots = rng.normal(0, 0.5, (5, d)) + np.outer(np.linspace(-2, 2, 5), np.eye(d)[0])
            curve = CubicSpline(np.linspace(0, 1, 5), knots)(t)
            points = curve + _sample_ball(rng, n, d) * rng.uniform(0.05, 0.3)
    return _rotate_randomly(rng, points * scale)


def _sample_gaussians(rng, sizes, d, max_scale=2, max_anisotropy=3):
    return [
        _rotate_randomly(rng, rng.normal(size=(n, d)) * max_anisotropy ** -rng.random(d))
        * max_scale ** rng.random()
        for n in sizes
    ]


def generate_overlapping(rng):
    clusters = _sample_gaussians(rng, _sample_sizes(rng, rng.integers(2, 7)), rng.integers(2, 5))
    return _separate_means(rng, clusters, rng.uniform(3.3, 5.5))


def generate_high_dimensional(rng):
    clusters = _sample_gaussians(rng, _sample_sizes(rng, rng.integers(2, 9)), rng.integers(6, 51))
    return _separate_means(rng, clusters, rng.uniform(4, 7))


def generate_many_clusters(rng):
    sizes = rng.integers(30, 80, rng.integers(12, 41))
    clusters = _sample_gaussians(rng, sizes, rng.choice([2, 2, 3, 8]), 1.5, 1.7)
    return _separate_means(rng, clusters, rng.uniform(3.8, 6.5))


def generate_heavy_tails(rng):
    d = rng.choice([2, 3, 5, 10, 20])
    clusters = _sample_gaussians(rng, _sample_sizes(rng, rng.integers(2, 6)), d)
    if rng.random() < 0.5:
        clusters = [
            cluster / np.sqrt(rng.chisquare(4, (len(cluster), 1)) / 4) for cluster in clusters
        ]
    else:
        clusters = [
            _rotate_randomly(rng, np.expm1(cluster * 0.7 / cluster.std())) for cluster in clusters
        ]
    return _separate_means(rng, clusters, rng.uniform(3.5, 6))


def generate_varying_density(rng):
    clusters = _sample_gaussians(
        rng, _sample_sizes(rng, rng.integers(2, 7)), rng.choice([2, 2, 3, 6]), 12, 2
    )
    if rng.random() < 0.5:
        clusters = [_sample_ball(rng, *cluster.shape) * cluster.std() for cluster in clusters]
    return _separate_means(rng, clusters, rng.uniform(4.2, 6.5))


def generate_unequal_sizes(rng):
    sizes = _sample_sizes(rng, rng.integers(3, 9), max_ratio=60, min_size=12)
    clusters = [_sample_shape(rng, n) for n in sizes]
    return _separate_points(rng, clusters, _compute_spacing(clusters) * rng.uniform(2, 5))


def generate_elongated(rng):
    k, d, length = rng.integers(2, 7), rng.choice([2, 2, 3, 5]), rng.uniform(4, 15)
    sample_positions = (
        rng.standard_normal if rng.random() < 0.5 else lambda n: rng.uniform(-1.7, 1.7, n)
    )
    offset = rng.uniform(4.5, 8)
    strips = [rng.normal(size=(n, d)) for n in _sample_sizes(rng, k, min_size=80)]
    for index, strip in enumerate(strips):
        strip[:, 0] = length * (sample_positions(len(strip)) + rng.normal(0, 0.5))
        strip[:, 1] += index * offset
    return strips


def generate_crossing(rng):
    d, noise_std = rng.choice([2, 2, 3]), rng.uniform(0.02, 0.12)
    sizes = _sample_sizes(rng, rng.integers(2, 5))
    lines = []
    for index, n in enumerate(sizes):
        angle = np.pi * (index + rng.uniform(-0.2, 0.2)) / len(sizes)
        direction = np.pad([np.cos(angle), np.sin(angle)], (0, d - 2))
        positions = rng.normal(rng.uniform(0, 2.5), 1, n)
        lines.append(np.outer(positions, direction) + rng.normal(0, noise_std, (n, d)))
    return lines


def generate_shapes(rng):
    d = rng.choice([2, 2, 2, 3])
    clusters = [
        _sample_shape(rng, n, d) for n in _sample_sizes(rng, rng.integers(2, 9), min_size=60)
    ]
    return _separate_points(rng, clusters, _compute_spacing(clusters) * rng.uniform(1.2, 3))


def generate_touching(rng):
    clusters = [_sample_shape(rng, n) for n in _sample_sizes(rng, rng.integers(2, 7), min_size=60)]
    return _separate_points(rng, clusters, _compute_spacing(clusters) * rng.uniform(0.2, 0.7))


def generate_nested(rng):
    k, d, noise_std = rng.integers(2, 5), rng.choice([2, 2, 3]), rng.uniform(0.04, 0.17)
    rings, has_central_cluster = [], rng.random() < 0.5
    for index, n in enumerate(_sample_sizes(rng, k, min_size=100 * k * (d - 1))):
        points = rng.normal(size=(n, d))
        ring = (
            points
            / np.linalg.norm(points, axis=1, keepdims=True)
            * (index + 1 - has_central_cluster)
        )
        rings.append(rng.normal(ring, noise_std))
    return rings


def generate_interlocked(rng):
    k, arms = rng.integers(2, 4), []
    if rng.random() < 0.4:
        for sign, n in zip((1, -1), _sample_sizes(rng, 2), strict=True):
            angles = rng.uniform(0, np.pi, n)
            moon = sign * np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.25])
            arms.append(rng.normal(moon, rng.uniform(0.04, 0.17)))
        return arms
    n_turns, noise_std, n = rng.uniform(0.8, 2), rng.uniform(0.01, 0.12), rng.integers(100, 600)
    for index in range(k):
        t = (np.linspace(0.02, 1, n) if n < 300 else rng.uniform(0.02, 1, n)) ** 0.6 * n_turns
        angles = 2 * np.pi * (t + index / k)
        arm = np.column_stack([np.cos(angles), np.sin(angles)]) * (k * t + 0.4)[:, None]
        arms.append(rng.normal(arm, noise_std))
    return arms


def generate_embedded(rng):
    clusters, d = (
        rng.choice([generate_shapes, generate_interlocked, generate_nested])(rng),
        rng.integers(5, 51),
    )
    noise_std = _compute_spacing(clusters) * rng.uniform(0.3, 0.8) / np.sqrt(d)
    return [
        rng.normal(np.pad(cluster, ((0, 0), (0, d - cluster.shape[1]))), noise_std)
        for cluster in clusters
    ]


def generate_thin_curves(rng):
    """Sample noise-free curves at random parameters, which leaves gaps along them."""
    curves = []
    for n in _sample_sizes(rng, rng.integers(2, 7), max_ratio=6, min_size=80):
        knots = rng.normal(0, 0.5, (6, 2)) + np.outer(np.linspace(-2, 2, 6), [1, 0])
        curve = CubicSpline(np.linspace(0, 1, 6), knots)(rng.random(n))
        curves.append(_rotate_randomly(rng, curve * rng.uniform(0.3, 1.5)))
    max_edge_length = max(minimum_spanning_tree(cdist(curve, curve)).max() for curve in curves)
    return _separate_points(rng, curves, max_edge_length * rng.uniform(0.9, 2.5))


def generate_evenly_spaced(rng):
    """Sample shapes and thin them to a minimum distance between points."""
    clusters = []
    for n in _sample_sizes(rng, rng.integers(2, 7), min_size=100):
        cluster = _sample_shape(rng, n)
        is_close = cdist(cluster, cluster) < _compute_spacing([cluster]) * 0.7
        is_kept = np.ones(n, bool)
        for index in range(n):
            is_kept[index] = not is_close[index, :index][is_kept[:index]].any()
        clusters.append(cluster[is_kept])
    return _separate_points(rng, clusters, _compute_spacing(clusters) * rng.uniform(0.6, 1.5))


def generate_noisy(rng):
    return rng.choice(
        [
            generate_shapes,
            generate_shapes,
            generate_interlocked,
            generate_nested,
            generate_overlapping,
        ]
    )(rng)


GENERATORS = [
    generate_overlapping,
    generate_high_dimensional,
    generate_many_clusters,
    generate_heavy_tails,
    generate_varying_density,
    generate_unequal_sizes,
    generate_elongated,
    generate_crossing,
    generate_shapes,
    generate_touching,
    generate_nested,
    generate_interlocked,
    generate_embedded,
    generate_noisy,
    generate_thin_curves,
    generate_evenly_spaced,
]


def generate_triangles(rng):
    sizes = _sample_sizes(rng, rng.integers(2, 7), min_size=80)
    corners = np.array([[0, 0], [2, 0], [1, 1.7]])
    clusters = [rng.dirichlet([1, 1, 1], n) @ rng.normal(corners, 0.3) for n in sizes]
    return _separate_points(rng, clusters, _compute_spacing(clusters) * rng.uniform(1.5, 3))


def generate_bananas(rng):
    clusters = []
    for n in _sample_sizes(rng, rng.integers(2, 6), min_size=80):
        x, y = rng.normal(size=(2, n))
        clusters.append(_rotate_randomly(rng, np.column_stack([x, 0.25 * y + 0.3 * x**2])))
    return _separate_means(rng, clusters, rng.uniform(5, 7))


def generate_skewed(rng):
    d, sizes = rng.integers(2, 5), _sample_sizes(rng, rng.integers(2, 7))
    clusters = [_rotate_randomly(rng, rng.gamma(2, size=(n, d))) for n in sizes]
    return _separate_means(rng, clusters, rng.uniform(4.5, 7))


def generate_bridged(rng):
    """Sample discs along a line, each joined to the next by a thin bridge."""
    clusters = []
    for index, n in enumerate(_sample_sizes(rng, rng.integers(2, 6), min_size=100)):
        bridge = rng.uniform([-1.5, -0.05], [1.5, 0.05], (n // 10, 2))
        clusters.append(np.vstack([_sample_ball(rng, n), bridge]) + np.array([3 * index, 0]))
    return clusters


# Written after AutoClustering's design was final.
HELD_OUT_GENERATORS = [generate_triangles, generate_bananas, generate_skewed, generate_bridged]


def generate_dataset(generator, seed):
    """Return X and labels from 1. Label 0 marks uniform noise, which scores exclude."""
    rng = np.random.default_rng([seed, (GENERATORS + HELD_OUT_GENERATORS).index(generator)])
    clusters = generator(rng)
    X = np.vstack(clusters)
    labels = np.repeat(np.arange(len(clusters)) + 1, [len(cluster) for cluster in clusters])
    if generator is generate_noisy:
        n_noise, margin = int(len(X) * rng.uniform(0.03, 0.25)), np.ptp(X, axis=0) * 0.15
        noise = rng.uniform(X.min(axis=0) - margin, X.max(axis=0) + margin, (n_noise, X.shape[1]))
        X, labels = np.vstack([X, noise]), np.pad(labels, (0, n_noise))
    order = rng.permutation(len(X))
    return _rotate_randomly(rng, X)[order], labels[order]
