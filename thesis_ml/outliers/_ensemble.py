"""Four outlier statistics, and their combination into one score.

- neighbor: the distance to the nearest core rows, in standardized columns.
- mahalanobis: the distance from the core's mean, relative to its covariance.
- tail: a norm dominated by the most extreme columns, with more weight on a column's longer tail.
- local: the neighbor distance divided by the neighbors' own, in whitened normal scores.

The core is the most central part of a contaminated sample, and the whole of a clean one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from thesis_ml._core.parallel import run_in_chunks
from thesis_ml.outliers._kernels import broadcast_to_lanes, unpack_tiles
from thesis_ml.outliers._neighbors import NeighborIndex
from thesis_ml.outliers._transforms import NormalScorer, Standardizer, Whitener


class _Settings(NamedTuple):
    weights: tuple[float, ...]
    """Of the statistics, in the order neighbor, mahalanobis, tail, local."""
    max_sample_size: int
    fixed_budget: float
    budget_per_row: float
    """The multiply-adds allowed for one neighbor search of the whole training set."""


_CONTAMINATED_SETTINGS = _Settings((4 / 8, 2 / 8, 1 / 8, 1 / 8), 4096, 1e8, 1.2e4)
_CLEAN_SETTINGS = _Settings((10 / 16, 1 / 16, 1 / 16, 4 / 16), 8192, 1.5e9, 1e4)

_CORE_FRACTION = 0.6
_REFITTED_CORE_FRACTION = 0.75
_MIN_CORE_SIZE = 5
_MIN_CATEGORY_FREQUENCY = 0.02

# Updating a running minimum costs as much as this many columns of a distance.
_ARGMIN_COST = 4
_MIN_REFERENCES = 128
_MAX_CORE_REFERENCES = 256
_MAX_LOCAL_REFERENCES = 1024
_CORE_SUBSAMPLE_SIZE = 16
_LOCAL_SUBSAMPLES = 8

_MIN_OFFSET = 0.2
# The location and spread of a statistic ignore this fraction of the rows at each end.
_TRIMMED_FRACTION = 0.15
_MAX_LOG_EXCESS = 2.0
_MIN_SPREAD = 0.005
_MIN_SPREAD_AT_RANK_1 = 0.4
# The tiles of one block stay in the level 2 cache.
_VALUES_PER_BLOCK = 2**16


def _sum_squares(tiles: np.ndarray) -> np.ndarray:
    return np.einsum("tcl,tcl->tl", tiles, tiles).ravel()


def _select_smallest(values: np.ndarray, fraction: float) -> np.ndarray:
    """Return the indices of the smallest `fraction` of `values`, in ascending index order."""
    count = max(math.ceil(fraction * len(values)), _MIN_CORE_SIZE)
    return np.sort(np.argsort(values, kind="stable")[:count])


def _compute_offset(distances: np.ndarray) -> np.ndarray:
    """Return the winsorized mean of `distances` along the last axis, made positive.

    Added before a logarithm or a division, it keeps near-duplicate rows from dominating.
    """
    limit = np.quantile(distances, 1 - _TRIMMED_FRACTION, axis=-1, keepdims=True, method="lower")
    return np.minimum(distances, limit).mean(axis=-1, dtype=float) + _MIN_OFFSET


def _find_common_indicators(rows: np.ndarray) -> np.ndarray:
    """Return a mask of the two-valued columns in which neither value is rare."""
    n_lowest = np.count_nonzero(rows == rows.min(axis=0), axis=0)
    n_highest = np.count_nonzero(rows == rows.max(axis=0), axis=0)
    is_common = np.minimum(n_lowest, n_highest) >= _MIN_CATEGORY_FREQUENCY * len(rows)
    return is_common & (n_lowest + n_highest == len(rows))


def _fit_core(
    tiles: np.ndarray, rows: np.ndarray, n_references: int, rng: np.random.Generator
) -> tuple[NeighborIndex, Whitener]:
    """Fit to the most central `rows`, so that a group of outliers cannot mask its members."""
    # Selecting by indicators would leave whole minority categories out of the core.
    column_mask = ~_find_common_indicators(rows)
    masked_tiles, masked_rows = tiles * broadcast_to_lanes(column_mask), rows * column_mask
    # The nearer of two random rows is usually an inlier, even for a member of a dense group.
    pairs = NeighborIndex.fit(masked_rows[:_MIN_REFERENCES], _MIN_REFERENCES // 2)
    core = _select_smallest(pairs.query(masked_tiles)[0][: len(rows)], _CORE_FRACTION)
    references = rows[core[: min(n_references, _MAX_CORE_REFERENCES)]]
    index = NeighborIndex.fit(references, max(4, len(references) // _CORE_SUBSAMPLE_SIZE))
    # One concentration step of the minimum covariance determinant estimator.
    distances = _sum_squares(Whitener.fit(masked_rows[core], rng).transform(masked_tiles))[
        : len(rows)
    ]
    return index, Whitener.fit(rows[_select_smallest(distances, _REFITTED_CORE_FRACTION)], rng)


def _estimate_asymmetry(rows: np.ndarray) -> np.ndarray:
    """Return a value in (-1/2, 1/2) per column, with the sign of its skewness."""
    clipped = rows.clip(-5, 5)
    clipped -= clipped.mean(axis=0)
    third_moment = np.einsum("ij,ij,ij->j", clipped, clipped, clipped) / len(rows)
    # The factor discounts the skewness of a small sample, whose variance is about 6 / n.
    return (np.tanh(third_moment * len(rows) / (len(rows) + 60)) / 2).astype(np.float32)


def _estimate_rank(rows: np.ndarray) -> int:
    """Return the number of dimensions that `rows` span; constant and duplicate columns add none."""
    return max(1, int(np.linalg.matrix_rank(rows - rows[0], rtol=0.02)))


class Ensemble(NamedTuple):
    """The fitted state of all four statistics. Its leaves are arrays and scalars."""

    standardizer: Standardizer
    core_index: NeighborIndex
    core_whitener: Whitener
    asymmetry: np.ndarray
    normal_scorer: NormalScorer
    local_whitener: Whitener
    local_index: NeighborIndex
    local_radii: np.ndarray
    """The neighbor distance of each local reference, plus `local_offset`."""
    local_offset: np.float32
    weights: np.ndarray
    log_offsets: np.ndarray
    log_medians: np.ndarray
    log_spreads: np.ndarray

    @classmethod
    def fit(
        cls, X: np.ndarray, is_clean: bool, rng: np.random.Generator
    ) -> tuple[Self, np.ndarray]:
        """Fit to a random sample of `X`; return the ensemble and the sample's scores."""
        settings = _CLEAN_SETTINGS if is_clean else _CONTAMINATED_SETTINGS
        sample = X[rng.choice(len(X), min(len(X), settings.max_sample_size), replace=False)]
        budget_per_row = settings.fixed_budget / len(X) + settings.budget_per_row
        n_references = max(_MIN_REFERENCES, int(budget_per_row / (X.shape[1] + _ARGMIN_COST)))
        standardizer = Standardizer.fit(sample)
        tiles = standardizer.transform(sample)
        rows = unpack_tiles(tiles, len(sample))
        if is_clean:
            core_index = NeighborIndex.fit(rows[:n_references], n_subsamples=1)
            core_whitener = Whitener.fit(rows, rng)
        else:
            core_index, core_whitener = _fit_core(tiles, rows, n_references, rng)

        normal_scorer = NormalScorer.fit(rows)
        normal_scores = normal_scorer.transform(tiles)
        local_whitener = Whitener.fit(unpack_tiles(normal_scores, len(sample)), rng)
        n_local = min(len(sample), n_references, _MAX_LOCAL_REFERENCES)
        local_tiles = local_whitener.transform(normal_scores[: -(-n_local // tiles.shape[2])])
        local_index = NeighborIndex.fit(unpack_tiles(local_tiles, n_local), _LOCAL_SUBSAMPLES)
        radii = local_index.query(local_tiles)[0][:n_local]
        local_offset = np.float32(_compute_offset(radii))

        weights = np.array(settings.weights)
        uncalibrated = cls(
            standardizer=standardizer,
            core_index=core_index,
            core_whitener=core_whitener,
            asymmetry=_estimate_asymmetry(rows),
            normal_scorer=normal_scorer,
            local_whitener=local_whitener,
            local_index=local_index,
            local_radii=radii + local_offset,
            local_offset=local_offset,
            weights=weights,
            log_offsets=np.ones_like(weights),
            log_medians=np.zeros_like(weights),
            log_spreads=np.ones_like(weights),
        )
        statistics = np.empty((len(sample), len(weights)))
        uncalibrated._map_blocks(uncalibrated._compute_statistics, sample, statistics)
        rank = _estimate_rank(unpack_tiles(normal_scores[:4], len(sample)))
        ensemble = uncalibrated._calibrate(statistics, rank)
        return ensemble, _combine_terms(ensemble._compute_terms(statistics))

    def _calibrate(self, statistics: np.ndarray, rank: int) -> Self:
        """Return a copy that standardizes the logarithms of `statistics`."""
        offsets = _compute_offset(statistics.T)
        logarithms = np.log(statistics + offsets)
        probabilities = [_TRIMMED_FRACTION, 0.5, 1 - _TRIMMED_FRACTION]
        lower, medians, upper = np.quantile(logarithms, probabilities, axis=0, method="lower")
        # The standard deviation takes over where most rows are tied.
        winsorized = np.minimum(logarithms, medians + _MAX_LOG_EXCESS)
        spreads = np.maximum(upper - lower, winsorized.std(axis=0)) / 2
        # New rows are farther than training rows from the estimated centers, by O(1 / n).
        spreads = np.hypot(spreads, _MIN_SPREAD + 2 / len(statistics))
        # In few dimensions, neighbor distances are nearly constant except at the edge of the data.
        spreads = np.maximum(spreads, _MIN_SPREAD_AT_RANK_1 / rank)
        return self._replace(log_offsets=offsets, log_medians=medians, log_spreads=spreads)

    def _map_blocks(self, function: Callable, X: np.ndarray, out: np.ndarray) -> None:
        """Write `function` of the standardized tiles of `X` to `out`, one block at a time."""
        n_columns = X.shape[1]
        block_size = 64 * max(1, _VALUES_PER_BLOCK // (64 * (n_columns + _CORE_SUBSAMPLE_SIZE)))

        def process_chunk(chunk: slice) -> None:
            rows, results = X[chunk], out[chunk]
            for start in range(0, len(rows), block_size):
                block = rows[start : start + block_size]
                tiles = self.standardizer.transform(block)
                results[start : start + block_size] = function(tiles)[: len(block)]

        n_references = len(self.core_index.references) + len(self.local_radii)
        run_in_chunks(process_chunk, len(X), n_references * (n_columns + _ARGMIN_COST))

    def _compute_squared_tails(self, tiles: np.ndarray) -> np.ndarray:
        tails = np.abs(tiles)
        tails *= broadcast_to_lanes(self.asymmetry)
        tails += tiles
        return np.square(tails, out=tails)

    def _transform_to_local(self, tiles: np.ndarray) -> np.ndarray:
        return self.local_whitener.transform(self.normal_scorer.transform(tiles))

    def _compute_statistics(self, tiles: np.ndarray) -> np.ndarray:
        """Return the four statistics of each lane of `tiles`, as the columns of a matrix."""
        neighbor = self.core_index.query(tiles)[0]
        mahalanobis = np.sqrt(_sum_squares(self.core_whitener.transform(tiles)))
        tail = np.sqrt(np.sqrt(_sum_squares(self._compute_squared_tails(tiles))))
        radii, neighbors = self.local_index.query(self._transform_to_local(tiles))
        local = (radii + self.local_offset) / self.local_radii.take(neighbors).mean(axis=1).ravel()
        return np.array([neighbor, mahalanobis, tail, local], float).T

    def _compute_terms(self, statistics: np.ndarray) -> np.ndarray:
        """Return ``log(weight) + z`` for the standardized logarithm z of each statistic."""
        z = (np.log(statistics + self.log_offsets) - self.log_medians) / self.log_spreads
        return z + np.log(self.weights)

    def _score_tiles(self, tiles: np.ndarray) -> np.ndarray:
        return _combine_terms(self._compute_terms(self._compute_statistics(tiles)))

    def _explain_tiles(self, tiles: np.ndarray) -> np.ndarray:
        """Divide each score among the statistics, and each statistic's part among the columns."""
        terms = self._compute_terms(self._compute_statistics(tiles))
        parts = softmax(terms, axis=1) * _combine_terms(terms)[:, None]
        summands = np.array(
            [
                self.core_index.compute_squared_offsets(tiles),
                unpack_tiles(self.core_whitener.transform(tiles)) ** 2,
                unpack_tiles(self._compute_squared_tails(tiles)) ** 2,
                self.local_index.compute_squared_offsets(self._transform_to_local(tiles)),
            ],
            float,
        )
        # A statistic of 0 is divided equally.
        summands[~summands.any(axis=2)] = 1
        return np.einsum("sr,src->rc", parts.T / summands.sum(axis=2), summands)

    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Return a positive score per row of `X`; higher is more anomalous."""
        scores = np.empty(len(X))
        self._map_blocks(self._score_tiles, X, scores)
        return scores

    def compute_contributions(self, X: np.ndarray) -> np.ndarray:
        """Return a non-negative matrix shaped like `X`, whose rows sum to the scores."""
        contributions = np.empty(X.shape)
        self._map_blocks(self._explain_tiles, X, contributions)
        return contributions


def _combine_terms(terms: np.ndarray) -> np.ndarray:
    """Return ``log(1 + Σ exp(term))`` per row: a smooth maximum, so one statistic can decide."""
    largest = terms.max(axis=1).clip(0)
    return largest + np.log(np.exp(-largest) + np.exp(terms - largest[:, None]).sum(axis=1))
