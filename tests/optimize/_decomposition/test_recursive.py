import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from thesis_ml.optimize import SumOfTerms, minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def learn_groups(objective, n, **settings):
    return minimize(objective, [(-2, 3)] * n, rng=0, callback=lambda state: True, **settings)


def convert_to_sets(groups):
    return {frozenset(map(int, group)) for group in groups}


def make_objective(edges):
    """Return a function whose interaction graph has exactly `edges`."""
    return lambda x: np.sum(x**2) + np.sum((x[edges[:, 0]] * x[edges[:, 1]]) ** 2)


@given(st.integers(0, 10**6))
def test_decomposition_finds_connected_components(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 60)
    edges = rng.integers(n, size=(rng.integers(1, n + 1), 2))
    _, labels = connected_components(sparse.csr_array((np.ones(len(edges)), edges.T), (n, n)))
    expected = convert_to_sets(np.flatnonzero(labels == label) for label in set(labels))
    assert convert_to_sets(learn_groups(make_objective(edges), n).groups) == expected
    declared = learn_groups(SumOfTerms(lambda v, k: v.prod(), edges), n)
    assert convert_to_sets(declared.groups) == expected and declared.nfev_learning == 0


def test_decomposition_recovers_overlapping_blocks():
    order = np.random.default_rng(1).permutation(185)
    blocks = [order[start:stop] for start, stop in [(0, 50), (45, 70), (65, 160), (155, 185)]]
    result = learn_groups(lambda x: sum(np.sum(np.cumsum(x[block]) ** 2) for block in blocks), 185)
    assert convert_to_sets(result.groups) == convert_to_sets(blocks)
    assert result.nfev_learning < 20 * 185


@pytest.mark.parametrize(("is_shuffled", "evals_per_variable"), [(False, 9), (True, 26)])
def test_decomposition_covers_chain_with_windows(is_shuffled, evals_per_variable):
    order = np.random.default_rng(1).permutation(300) if is_shuffled else np.arange(300)
    edges = np.c_[order[:-1], order[1:]]
    result = learn_groups(make_objective(edges), 300)
    assert max(map(len, result.groups)) == 32 and result.nfev_learning < evals_per_variable * 300
    groups = convert_to_sets(result.groups)
    assert all(any({*edge} <= group for group in groups) for edge in edges)


def test_decomposition_costs_two_evaluations_per_free_separable_variable():
    bounds = [(-1, 2), (1, 1)] * 500
    result = minimize(lambda x: np.sum(x**4), bounds, rng=0, callback=lambda state: True)
    assert np.concatenate(result.groups).tolist() == list(range(0, 1000, 2))
    assert (len(result.groups), result.nfev_learning) == (500, 2 * 500 + 3)


def test_decomposition_merges_variables_untested_within_learning_budget():
    objective = make_objective(np.random.default_rng(1).permutation(200).reshape(-1, 2))
    result = learn_groups(objective, 200, max_evals=8000)
    sizes = sorted(map(len, result.groups))
    assert result.nfev_learning <= 0.15 * 8000 and sum(sizes) == 200
    assert len(sizes) > 5 and set(sizes[:-1]) == {2}
    assert learn_groups(objective, 200, max_evals=5000).nfev_learning == 0


@pytest.mark.parametrize(
    "objective",
    [lambda x, rng: x @ x + rng.random(), lambda x, rng: np.inf, lambda x, rng: 1.0],
    ids=["noisy", "infinite", "constant"],
)
def test_decomposition_is_skipped_for_uninformative_objective(objective):
    result = learn_groups(objective, 5, args=(np.random.default_rng(1),))
    assert (result.grouping, convert_to_sets(result.groups)) == ("whole", {frozenset(range(5))})
