"""Recursive differential grouping: separable variables, connected components and their blocks.

It applies the additivity test of `pairwise` to sets of variables, and bisects a set only if it
contains an interaction. That takes O(n log n) evaluations, instead of n² / 2 for all pairs.
Except in `Decomposition`, indices refer to the free variables.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from thesis_ml.optimize._decomposition.groups import VariableGroups
from thesis_ml.optimize._decomposition.pairwise import (
    MAX_PAIRWISE_VARIABLES,
    estimate_relative_roundoff,
    get_declared_adjacency,
)
from thesis_ml.optimize._evaluation.evaluator import Evaluator

_LEARNING_BUDGET_FRACTION = 0.15
_MIN_EVALS_PER_VARIABLE = 30
_MAX_UNSPLIT_SIZE = 120
_MIN_BLOCK_SIZE = 10
_WINDOW_SIZE, _WINDOW_OVERLAP = 32, 8
_MAX_BATCH_ELEMENTS = 2**20
_NO_GROUPS = VariableGroups.from_arrays([])

# Given a set of variables and a mask of candidates, returns the candidates that interact with it.
type NeighborFinder = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Decomposition:
    """The separable variables and the connected components of the interaction graph."""

    kind: str
    """The value of ``result.grouping``."""
    separable: np.ndarray
    components: VariableGroups
    blocks: list[VariableGroups]
    """For each component, overlapping blocks that cover it; empty if it is not split."""
    is_declared: bool = False
    """Whether a `SumOfTerms` declared the interactions, so that none is missing."""

    @property
    def groups(self) -> VariableGroups:
        """The smallest sets that are optimized together, sorted by their first variable."""
        groups = list(self.separable[:, None])
        for component, blocks in zip(self.components, self.blocks, strict=True):
            groups += blocks or [component]
        return VariableGroups.from_arrays(sorted(groups, key=lambda group: group[0]))


class _LearningBudgetExceededError(Exception):
    """Learning has used its fraction of the budget."""


class _InteractionTester:
    """Detects interactions by moving variables from a random base point to a perturbed point."""

    def __init__(self, evaluator: Evaluator, eval_limit: int, rng: np.random.Generator) -> None:
        space = evaluator.space
        self.evaluator, self.eval_limit, self.free = evaluator, eval_limit, space.free_variables
        base_fractions = rng.random(len(space))
        # Large perturbations make weak interactions detectable.
        perturbed_fractions = (base_fractions + rng.uniform(0.25, 0.75, len(space))) % 1
        lower, upper = space.lower[self.free], space.upper[self.free]
        self.base, self.perturbed = (
            (lower + fractions[self.free] * (upper - lower)).clip(lower, upper)
            for fractions in (base_fractions, perturbed_fractions)
        )
        self.relative_roundoff = estimate_relative_roundoff(len(space))

    def _evaluate_single_changes(
        self, point: np.ndarray, target: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the value at `point`, and with each coordinate in turn taken from `target`."""
        context = self.evaluator.space.lower.copy()
        context[self.free] = point
        self.evaluator.set_context(context)
        value = self.evaluator.evaluate_context()
        variables, coordinates = self.free[:, None].copy(), target[:, None].copy()
        return value, self.evaluator.evaluate_candidates(variables, coordinates)

    def find_nonseparable(self) -> np.ndarray | None:
        """Return the mask of the variables whose effect differs between the two points.

        Return None if the objective is noisy, constant or not finite there.
        """
        far_value, far_neighbor_values = self._evaluate_single_changes(self.perturbed, self.base)
        value, neighbor_values = self._evaluate_single_changes(self.base, self.perturbed)
        self.magnitude = max(abs(value), abs(far_value))
        noise = self.evaluator.evaluate_context() - value
        is_constant = (np.r_[neighbor_values, far_neighbor_values] == value).all()
        if is_constant or np.isnan(far_value) or not self._is_roundoff(noise, self.magnitude):
            return None
        with np.errstate(all="ignore"):
            delta = (neighbor_values - value) - (far_value - far_neighbor_values)
            magnitudes = np.maximum(abs(neighbor_values), abs(far_neighbor_values))
            return ~self._is_roundoff(delta, np.maximum(magnitudes, self.magnitude))

    def _is_roundoff(self, difference: Any, magnitude: Any) -> Any:
        """Return False also for non-finite arguments, so that those variables stay in one group."""
        return (abs(difference) <= self.relative_roundoff * magnitude) & (magnitude < np.inf)

    def _evaluate_prefixes(
        self, subset: np.ndarray, candidates: np.ndarray, prefix_lengths: np.ndarray
    ) -> np.ndarray:
        """Perturb each prefix of `candidates`; return its values without and with `subset` too."""
        if self.evaluator.n_evals + 2 * len(prefix_lengths) > self.eval_limit:
            raise _LearningBudgetExceededError
        indices = np.concatenate([subset, candidates[: prefix_lengths.max()]])
        variables = self.free[indices][None]
        base, perturbed = self.base[indices], self.perturbed[indices]
        positions, values = np.arange(len(indices)) - len(subset), []
        batch_size = _MAX_BATCH_ELEMENTS // len(indices) + 1
        for start in range(0, len(prefix_lengths), batch_size):
            is_perturbed = positions < prefix_lengths[start : start + batch_size, None]
            rows = np.where(is_perturbed, perturbed, base).repeat(2, 0)
            rows[::2, : len(subset)] = base[: len(subset)]
            values.append(self.evaluator.evaluate_candidates(variables, rows))
        return np.concatenate(values).reshape(-1, 2)

    def find_neighbors(self, subset: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
        """Bisect the candidates for those whose perturbation changes the effect of `subset`."""
        candidates = np.flatnonzero(is_candidate)
        if not len(candidates):
            return candidates
        prefix_lengths = [0, len(candidates)]
        if len(subset) <= 2:
            # Interacting variables often have consecutive indices, so test the next index first.
            split = candidates.searchsorted(subset[-1])
            candidates = np.concatenate([candidates[split:], candidates[:split]])
            prefix_lengths = sorted({1, *prefix_lengths})
        effects, magnitudes = [0.0] * (len(candidates) + 1), [0.0] * (len(candidates) + 1)
        intervals, positions = list(pairwise(prefix_lengths)), []
        while prefix_lengths:
            values = self._evaluate_prefixes(subset, candidates, np.array(prefix_lengths)).tolist()
            for length, (without_subset, with_subset) in zip(prefix_lengths, values, strict=True):
                effects[length] = with_subset - without_subset
                magnitudes[length] = max(abs(without_subset), abs(with_subset), self.magnitude)
            prefix_lengths, subintervals = [], []
            for start, stop in intervals:
                magnitude = max(magnitudes[start], magnitudes[stop])
                if self._is_roundoff(effects[stop] - effects[start], magnitude):
                    continue
                if stop - start == 1:
                    positions.append(start)
                else:
                    middle = (start + stop) // 2
                    prefix_lengths.append(middle)
                    subintervals += [(start, middle), (middle, stop)]
            intervals = subintervals
        return np.sort(candidates[positions])


def _find_declared_neighbors(
    adjacency: sparse.csr_array, subset: np.ndarray, is_candidate: np.ndarray
) -> np.ndarray:
    indices, offsets = adjacency.indices, adjacency.indptr
    neighbors = np.concatenate([indices[offsets[k] : offsets[k + 1]] for k in subset])
    return np.unique(neighbors[is_candidate[neighbors]]).astype(np.intp)


def _search_breadth_first(
    root: int, is_unvisited: np.ndarray, find_neighbors: NeighborFinder
) -> list[np.ndarray]:
    """Return the variables reachable from `root`, in layers by distance, and mark them visited."""
    layers, layer = [], np.array([root])
    while len(layer):
        layers.append(layer)
        is_unvisited[layer] = False
        layer = find_neighbors(layer, is_unvisited)
    return layers


def _make_mask(indices: np.ndarray, n: int) -> np.ndarray:
    mask = np.zeros(n, bool)
    mask[indices] = True
    return mask


def _split_component(
    layers: list[np.ndarray], find_neighbors: NeighborFinder, n: int
) -> list[np.ndarray]:
    """Return overlapping blocks that cover a component.

    Each breadth-first layer is divided into connected subsets. A large subset forms a block with
    its neighbors in the previous layer. Small subsets, as in a chain, are concatenated in
    depth-first order and divided into sliding windows.
    """
    subsets, parents, blocks = [layers[0]], [0], []
    subset_of_variable = np.zeros(n, np.intp)
    for previous, layer in pairwise(layers):
        is_unvisited, is_previous = _make_mask(layer, n), _make_mask(previous, n)
        for root in layer:
            if is_unvisited[root]:
                subset = np.concatenate(_search_breadth_first(root, is_unvisited, find_neighbors))
                neighbors = previous if len(previous) == 1 else find_neighbors(subset, is_previous)
                if len(subset) >= _MIN_BLOCK_SIZE:
                    blocks.append(np.union1d(subset, neighbors))
                subset_of_variable[subset] = len(subsets)
                parents.append(subset_of_variable[neighbors[0] if len(neighbors) else previous[0]])
                subsets.append(subset)
    n_subsets = len(subsets)
    tree = sparse.csr_array((np.ones(n_subsets), (range(n_subsets), parents)), (n_subsets,) * 2)
    order = csgraph.depth_first_order(tree, n_subsets - 1, False, return_predecessors=False)
    sequence = np.concatenate([subsets[index] for index in order])
    is_in_block = _make_mask(np.concatenate([sequence[:0], *blocks]), n)
    sequence = sequence[~is_in_block[sequence]]
    stop = max(len(sequence) - _WINDOW_OVERLAP, min(len(sequence), 1))
    window_starts = range(0, stop, _WINDOW_SIZE - _WINDOW_OVERLAP)
    return blocks + [np.sort(sequence[start : start + _WINDOW_SIZE]) for start in window_starts]


def learn_decomposition(evaluator: Evaluator, rng: np.random.Generator) -> Decomposition:
    """Learn within a fraction of the budget. Variables that remain untested form one component."""
    free = evaluator.space.free_variables
    n = len(free)
    undecomposed = Decomposition(
        "whole", free[:0], VariableGroups.from_arrays([free]), [_NO_GROUPS]
    )
    if n == 1:
        return Decomposition("learnt", free, _NO_GROUPS, [])
    find_neighbors: NeighborFinder
    if (adjacency := get_declared_adjacency(evaluator)) is not None:
        is_unvisited = np.diff(adjacency.indptr) > 1
        find_neighbors = partial(_find_declared_neighbors, adjacency)
    elif evaluator.budget < _MIN_EVALS_PER_VARIABLE * n:
        return undecomposed
    elif evaluator.sum_of_terms and n > MAX_PAIRWISE_VARIABLES:
        # Each test would evaluate every term, whereas the searches evaluate only a few.
        return undecomposed
    else:
        eval_limit = int(_LEARNING_BUDGET_FRACTION * evaluator.budget)
        tester = _InteractionTester(evaluator, eval_limit, rng)
        is_unvisited, find_neighbors = tester.find_nonseparable(), tester.find_neighbors
        if is_unvisited is None:
            return undecomposed

    is_separable, is_unassigned, component_layers = ~is_unvisited, is_unvisited.copy(), []
    with suppress(_LearningBudgetExceededError):
        for root in range(n):
            if is_unvisited[root]:
                layers = _search_breadth_first(root, is_unvisited, find_neighbors)
                is_unassigned[np.concatenate(layers)] = False
                if len(layers) == 1:
                    is_separable[root] = True
                else:
                    component_layers.append(layers)
    if is_unassigned.all():
        return undecomposed
    components = [free[np.sort(np.concatenate(layers))] for layers in component_layers]
    if is_unassigned.any():
        components.append(free[is_unassigned])
    blocks = [_NO_GROUPS] * len(components)
    with suppress(_LearningBudgetExceededError):
        for index, layers in enumerate(component_layers):
            if len(components[index]) > _MAX_UNSPLIT_SIZE:
                split = _split_component(layers, find_neighbors, n)
                if len(split) > 1:
                    blocks[index] = VariableGroups.from_arrays(free[block] for block in split)
    return Decomposition(
        "learnt",
        free[is_separable],
        VariableGroups.from_arrays(components),
        blocks,
        is_declared=adjacency is not None,
    )
