import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from thesis_ml.cluster import RCE, purity
from thesis_ml.datasets import load

IRIS = load("iris")


def compute_squared_error(X, labels):
    return sum(np.square(X[labels == c] - X[labels == c].mean(axis=0)).sum() for c in set(labels))


def iterate_reference_rce(X, k, n_steps, rng):
    """Yield x(t) by Figure 1 and Eqs. 1–6, drawing random numbers in the library's order."""
    x = rng.uniform(X.min(axis=0), X.max(axis=0), (k, X.shape[1]))
    p, g, v = x.copy(), X.copy(), 0 * x
    p_distances, g_distances = np.full(k, np.inf), np.full(len(X), np.inf)
    for step in range(n_steps):
        yield x
        D = cdist(x, X)
        labels = D.argmin(axis=0)
        for i in np.flatnonzero(D.min(axis=1) < p_distances):
            p[i], p_distances[i] = x[i], D[i].min()
        for j in np.flatnonzero(D.min(axis=0) < g_distances):
            g[j], g_distances[j] = x[labels[j]], D[:, j].min()
        phi_y, phi_z, phi_1 = rng.random(X.shape), rng.uniform(0, 2, X.shape), rng.random(x.shape)
        for i in range(k):
            if (is_member := labels == i).any():
                Y = (phi_y * (g - x[i]))[is_member].mean(axis=0)
                Z = (phi_z * (X - x[i]))[is_member].mean(axis=0)
                v[i] = 0.9 * 0.95**step * v[i] + phi_1[i] * (p[i] - x[i] + Y + Z) / 3
            else:
                v[i] = rng.random(X.shape[1]) * (x[D.min(axis=1).argmin()] - x[i])
        x = x + v


@pytest.mark.parametrize("seed", range(3))
def test_published_trajectory_matches_reference_implementation(seed):
    states = RCE.as_published(6, "rce", max_iter=25, random_state=seed).iterate(IRIS.data)
    expected = list(iterate_reference_rce(IRIS.data, 6, 25, np.random.default_rng(seed)))
    np.testing.assert_allclose([state.positions[0] for state in states], expected)


@pytest.mark.parametrize("awareness", ["inverse", "fitness"])
def test_first_swarm_step_matches_awareness_equations(awareness):
    X, rng = IRIS.data, np.random.default_rng(0)
    model = RCE.as_published(
        2, n_groups=3, substitution="none", awareness=awareness, random_state=0
    )
    first, second, *_ = model.set_params(max_iter=2).iterate(X)
    K = rng.uniform(X.min(axis=0), X.max(axis=0), (6, 4))  # Eq. 13
    weights = first.fitness if awareness == "fitness" else first.best_fitness / first.fitness
    weights = np.nan_to_num(weights, posinf=0).repeat(2)[:, None]  # Eq. 14
    x = K[:2]
    rng.random(X.shape)  # The social term is 0 in the first step, as is the cognitive term.
    phi_z, phi_w, phi_1 = rng.uniform(0, 2, X.shape), rng.random(K.shape), rng.random(x.shape)
    for i in range(2):
        Z = (phi_z * (X - x[i]))[cdist(X, x).argmin(axis=1) == i].mean(axis=0)
        W = (weights * phi_w * (K - x[i]))[cdist(K, x).argmin(axis=1) == i].mean(axis=0)  # Eq. 15
        np.testing.assert_allclose(second.positions[0, i], x[i] + phi_1[i] * (W + Z) / 4)  # Eq. 16


@pytest.mark.parametrize("redirect", ["worst-row", "fullest", "nearest"])
def test_redirect_moves_empty_particles_toward_target(redirect):
    X = IRIS.data
    model = RCE(
        12, init="uniform", substitution="none", redirect=redirect, max_iter=2, random_state=0
    )
    x, new_x = (state.positions[0] for state in model.iterate(X))
    D = cdist(X, x)
    counts = np.bincount(D.argmin(axis=1), minlength=len(x))
    is_empty = counts == 0
    assert is_empty.sum() > 1
    if redirect == "worst-row":
        farthest_rows = np.argsort(-D.min(axis=1))[: is_empty.sum()]
        np.testing.assert_array_equal(new_x[is_empty], X[farthest_rows])
    else:
        target = x[counts.argmax() if redirect == "fullest" else D.min(axis=0).argmin()]
        phi_5 = (new_x - x)[is_empty] / (target - x[is_empty])
        assert np.all((phi_5 > 0) & (phi_5 < 1))


def test_scatter_fitness_equals_trace_ratio():
    model = RCE.as_published(3, "swarm", random_state=0).fit(IRIS.data)
    within = compute_squared_error(IRIS.data, model.labels_)
    assert model.fitness_ == pytest.approx(within / (150 * IRIS.data.var(axis=0).sum() - within))
    states = list(model.iterate(IRIS.data))
    assert len(states) == model.n_iter_ == model.best_iter_ + 50
    assert states[-1].best_fitness == min(state.fitness.min() for state in states) == model.fitness_


def test_farthest_substitution_approaches_farthest_particle_for_five_steps():
    X = np.repeat([[0.0], [1.0], [100.0]], 5, axis=0)
    states = list(RCE(3, substitution="farthest", patience=300, random_state=1).iterate(X))
    is_substituting = np.array([state.substituting[0] for state in states])
    step, particle = np.argwhere(is_substituting)[0]
    before, after = states[step - 1].positions[0, :, 0], states[step].positions[0, :, 0]
    farthest = before[np.abs(before - before[particle]).argmax()]
    assert abs(after[particle] - farthest) < abs(before[particle] - farthest)
    assert is_substituting[step : step + 5, particle].tolist() == [True] * 4 + [False]


@pytest.mark.parametrize("awareness", ["inverse", "fitness"])
def test_swarm_has_higher_minimum_purity_than_one_group(awareness):
    def compute_min_purity(variant):
        model = RCE.as_published(3, variant, metric="pearson", awareness=awareness)
        labelings = (
            model.set_params(random_state=seed).fit_predict(IRIS.data) for seed in range(15)
        )
        return min(purity(IRIS.target, labels) for labels in labelings)

    assert compute_min_purity("rce") < 0.9 < compute_min_purity("swarm")


def test_guided_substitution_escapes_local_minima():
    grid = 10 * np.mgrid[:6, :6].reshape(2, -1).T
    X, true_labels = make_blobs(1080, centers=grid, cluster_std=1.5, random_state=0)
    guided, unguided = (
        [RCE(36, substitution=strategy, random_state=seed).fit(X).inertia_ for seed in range(5)]
        for strategy in ("guided", "none")
    )
    assert max(guided) <= compute_squared_error(X, true_labels) < np.mean(unguided)
    assert max(guided) <= KMeans(36, n_init=10, random_state=0).fit(X).inertia_ * (1 + 1e-12)


def test_custom_fitness_is_minimized():
    def compute_imbalance(X, labels, centers):
        return np.ptp(np.bincount(labels, minlength=len(centers)))

    model = RCE.as_published(3, fitness=compute_imbalance, random_state=0).fit(IRIS.data)
    assert model.fitness_ == compute_imbalance(None, model.labels_, range(3))
    default_labels = RCE.as_published(3, random_state=0).fit_predict(IRIS.data)
    assert model.fitness_ < compute_imbalance(None, default_labels, range(3)) / 2


def test_pearson_metric_is_invariant_to_row_offset_and_scale():
    rng = np.random.default_rng(0)
    transformed = IRIS.data * rng.uniform(1, 9, (150, 1)) + rng.uniform(0, 99, (150, 1))
    model = RCE(3, metric="pearson", random_state=0)
    assert np.array_equal(model.fit_predict(IRIS.data), model.fit_predict(transformed))
    with pytest.raises(ValueError, match="undefined for row 1 of X"):
        model.predict([[1, 2, 3, 4], [5, 5, 5, 5]])
