"""One SVDD sphere per word, and its weighted kernel density (thesis Eqs. 4.5 and 4.6)."""

import math

import numpy as np
from scipy import sparse

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks
from thesis_ml.annotate._distances import compute_kernel, compute_pairwise_distances
from thesis_ml.svdd import SVDD

# A more frequent word is split over several spheres, which bounds memory and keeps time linear.
_MAX_IMAGES_PER_SPHERE = 2000
_COST_PER_KERNEL_TERM = 30


def _solve_dual(K: np.ndarray, svdd: SVDD) -> np.ndarray:
    # If `K` is the identity to within `svdd.tol`, uniform multipliers are optimal.
    if svdd.nu == 1 or K.sum(axis=1).max() < 1 + svdd.tol:
        return np.full(len(K), 1 / len(K))
    return svdd.fit(K).beta_


def fit_spheres(
    X: np.ndarray, labels: sparse.csc_array, metric: str, bandwidths: np.ndarray, svdd: SVDD
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the spheres for each row of `bandwidths`, of shape (n_settings, vocabulary_size).

    Return the multiplier β of each nonzero of `labels`, and βᵀKβ of each word, per setting.
    """
    betas = np.empty((len(bandwidths), labels.nnz))
    squared_center_norms = np.zeros(bandwidths.shape)
    for word_index in range(labels.shape[1]):
        word_entries = np.arange(labels.indptr[word_index], labels.indptr[word_index + 1])
        n_spheres = math.ceil(len(word_entries) / _MAX_IMAGES_PER_SPHERE)
        for sphere_index in range(n_spheres):
            entries = word_entries[sphere_index::n_spheres]
            distances = compute_pairwise_distances(X[labels.indices[entries]], metric)
            for setting, h in enumerate(bandwidths[:, word_index]):
                K = compute_kernel(distances, h)
                beta = _solve_dual(K, svdd)
                betas[setting, entries] = beta / n_spheres
                squared_center_norms[setting, word_index] += beta @ K @ beta / n_spheres
    return betas, squared_center_norms


@cached_njit(nogil=True)
def _fill_log2_kernel_sums(
    distances: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    offsets: np.ndarray,
    slopes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write log₂ Σ 2^-(offset + slope × distance) over each word's images, by log-sum-exp."""
    exponents = np.empty(len(indices) + simd.WIDTH, np.float32)
    for row in range(len(distances)):
        query_distances = distances[row]
        for word in range(len(slopes)):
            word_images = indices[indptr[word] : indptr[word + 1]]
            word_offsets, n_terms = offsets[indptr[word] : indptr[word + 1]], len(word_images)
            for k in range(n_terms):
                distance = query_distances[np.uintp(word_images[k])]
                exponents[k] = word_offsets[k] + slopes[word] * distance
            exponents[n_terms : n_terms + simd.WIDTH] = np.inf
            minima = simd.splat(np.inf, exponents)
            for k in range(0, n_terms, simd.WIDTH):
                values = simd.load(exponents, k)
                minima = simd.select_less(values, minima, values, minima)
            shift, total = simd.reduce_min(minima), simd.splat(0.0, exponents)
            for k in range(0, n_terms, simd.WIDTH):
                shifted = simd.load(exponents, k) - simd.splat(shift, exponents)
                total = total + simd.exp2_negated(shifted)
            out[row, word] = (
                math.log2(simd.reduce_sum(total)) - shift if shift < np.inf else -np.inf
            )


def compute_log_kernel_sums(
    distances: np.ndarray, labels: sparse.csc_array, beta: np.ndarray, bandwidths: np.ndarray
) -> np.ndarray:
    """Return log Σⱼ βⱼ exp(-dⱼ / h) for each query and word, without underflow."""
    with np.errstate(divide="ignore"):
        offsets = -np.log2(beta).astype(np.float32)
    slopes = (1 / math.log(2) / bandwidths).astype(np.float32)
    indptr, indices = labels.indptr.astype(np.int32), labels.indices.astype(np.int32)
    out = np.empty((len(distances), len(slopes)))

    def process_chunk(chunk: slice) -> None:
        chunk_distances = np.ascontiguousarray(distances[chunk])
        _fill_log2_kernel_sums(chunk_distances, indptr, indices, offsets, slopes, out[chunk])

    run_in_chunks(process_chunk, len(distances), _COST_PER_KERNEL_TERM * len(beta))
    return out * math.log(2)
