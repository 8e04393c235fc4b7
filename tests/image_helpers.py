"""Synthetic images and feature matrices with known tags."""

import numpy as np

COLORS = {"red": (200, 40, 30), "green": (30, 170, 60), "blue": (40, 60, 210)}
# The tag for each stripe direction, and the axis along which its brightness varies.
STRIPE_AXES = {"across": 0, "down": 1}
NOISE_IMAGES = np.random.default_rng(0).integers(256, size=(6, 67, 70, 3), dtype=np.uint8)


def make_striped_image(color, direction, period=8, shape=(64, 80)):
    is_bright = np.indices(shape)[STRIPE_AXES[direction]] % period < period // 2
    return (np.where(is_bright, 1.0, 0.5)[..., None] * COLORS[color]).astype(np.uint8)


def make_tagged_stripes(periods):
    """Return an image and its tags for each period, color and direction."""
    cases = [
        (color, direction, period)
        for period in periods
        for color in COLORS
        for direction in STRIPE_AXES
    ]
    return [make_striped_image(*case) for case in cases], [sorted(case[:2]) for case in cases]


def make_tagged_features(n_samples, seed=0, n_words=8, n_features=13):
    """Return noisy sums of two words' prototype histograms, and those words as the tags."""
    prototypes = np.random.default_rng(99).exponential(4, (n_words, n_features))
    rng = np.random.default_rng(seed)
    word_pairs = [rng.choice(n_words, 2, replace=False) for _ in range(n_samples)]
    noise = rng.lognormal(0, 0.2, (n_samples, n_features))
    X = np.array([prototypes[pair].sum(axis=0) for pair in word_pairs]) * noise
    return X.astype(np.float32), [[f"w{index}" for index in pair] for pair in word_pairs]
