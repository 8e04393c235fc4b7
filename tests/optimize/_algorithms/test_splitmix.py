import numpy as np
from scipy import stats

from thesis_ml.optimize._algorithms.splitmix import draw_approximate_normal, draw_uniform_pair


def test_draw_uniform_pair_is_uniform_and_uncorrelated():
    r1, r2 = np.array([draw_uniform_pair(2**61 + k) for k in range(20_000)]).T
    assert min(stats.kstest(r, "uniform").pvalue for r in (r1, r2)) > 0.001
    assert abs(np.corrcoef([r1[1:], r2[1:], r1[:-1], r2[:-1]]) - np.eye(4)).max() < 0.03


def test_draw_approximate_normal_is_nearly_normal_and_uncorrelated():
    z = np.array([draw_approximate_normal(2**61 + k) for k in range(100_000)])
    assert abs(z.mean()) < 0.01 and abs(z.std() - 1) < 0.01
    assert stats.kstest(z, "norm").statistic < 0.015 and abs(np.mean(z[1:] * z[:-1])) < 0.01
