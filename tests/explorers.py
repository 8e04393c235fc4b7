"""Build each explorer widget on a small input, for tests and benchmarks."""

import numpy as np
from image_helpers import make_tagged_features, make_tagged_stripes

from thesis_ml import plots
from thesis_ml.annotate import SVIA
from thesis_ml.datasets import make_clouds
from thesis_ml.optimize import make_problem

NAMES = [name for name in plots.__all__ if name.startswith("explore_")]


def make_explorer(name):
    X, degrees = make_clouds(120, 6, rng=0), np.random.default_rng(0).random((20, 20))
    images, (features, tags) = make_tagged_stripes([4, 6, 8, 10])[0], make_tagged_features(24)
    arguments = {
        "explore_bandwidth": [SVIA(0.2).fit(features, tags), features, tags, images[0]],
        "explore_codewords": [images[6:12]],
        "explore_coupling": [],
        "explore_decomposition": [degrees],
        "explore_density": [X, 0.8],
        "explore_description": [X, 0.8],
        "explore_inertia": [make_problem("sphere", 3, rng=0)],
        "explore_islands": [X, 0.5],
        "explore_overlap": [],
        "explore_representatives": [images, features],
        "explore_substitution": [X, 3],
        "explore_threshold": [degrees],
    }
    return getattr(plots, name)(*arguments[name])
