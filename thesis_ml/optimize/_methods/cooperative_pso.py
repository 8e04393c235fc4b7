"""The methods "pso", "cpso" and "cpso-sl": choose the groups, and run a swarm on each."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.particle_swarm import (
    begin_cycle,
    create_swarms,
    get_cycle_count,
)
from thesis_ml.optimize._algorithms.swarm_options import SwarmOptions
from thesis_ml.optimize._decomposition.convergence_theory import select_threshold
from thesis_ml.optimize._decomposition.groups import (
    Grouping,
    VariableGroups,
    check_groups,
    decompose,
)
from thesis_ml.optimize._decomposition.pairwise import (
    MAX_PAIRWISE_VARIABLES,
    count_sample_evals,
    estimate_degrees,
    find_candidate_pairs,
    sample_interactions,
)
from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._methods.base import Solver
from thesis_ml.optimize._search_space import SearchSpace

_LEARNING_BUDGET_FRACTION = 0.25
_MIN_SAMPLES = 10
# An interaction graph is sparse if its mean number of neighbors per variable is at most this.
_MAX_SPARSE_DEGREE = 10
_MAX_SCREENING_SAMPLES = 3


class SwarmSolver(Solver):
    """Runs cooperative swarms. An iteration is a cycle through the groups."""

    def __init__(
        self, evaluator: Evaluator, callback: Callable | None, options: SwarmOptions
    ) -> None:
        super().__init__(evaluator, callback)
        self.options = options
        self.grouping = _create_predefined_grouping(evaluator.space, options)
        self.swarms: Struct | None = None

    def _optimize(self, rng: np.random.Generator) -> bool:
        evaluator, space = self.evaluator, self.evaluator.space
        if self.grouping is None:
            self.grouping = self._run_learning(_learn_grouping, self.options, rng)
        groups, is_core = _select_swarm_groups(self.grouping, space, self.options.update)
        budget, is_random = evaluator.n_remaining_evals, self.grouping.kind == "random"
        options = self.options.adapt_sizes(budget, len(groups), groups.sizes.mean())
        swarms = Struct(
            create_swarms(space, evaluator.context, groups, is_core, is_random, options, rng)
        )
        begin_cycle(swarms, evaluator.tracker)
        self.swarms = swarms
        return evaluator.run_swarms(swarms, self._invoke_callback if self.callback else None)

    def _get_iteration_count(self) -> int:
        return get_cycle_count(self.swarms) if self.swarms else 0

    def _build_callback_state(self) -> OptimizeResult:
        state = super()._build_callback_state()
        if self.swarms and self.options.groups is None:
            state.population = np.tile(state.x, (self.options.n_particles, 1))
            positions = self.swarms.fields.particles[0].reshape(self.options.n_particles, -1)
            state.population[:, self.evaluator.space.free_variables] = positions
        return state


def _select_swarm_groups(
    grouping: Grouping, space: SearchSpace, update: str
) -> tuple[VariableGroups, np.ndarray]:
    """Remove fixed variables and redundant groups. Also return which of the indices are cores."""
    is_free, unique_groups, core_masks = space.lower < space.upper, {}, []
    for index, group in enumerate(grouping.groups):
        variables = group[is_free[group]]
        # Equal groups are redundant, unless each writes only its own core to the context vector.
        key = variables.tobytes() if update == "groups-in-turn" else index
        has_fixed_core = grouping.has_cores and not is_free[index]
        if len(variables) and key not in unique_groups and not has_fixed_core:
            unique_groups[key] = variables
            core_masks.append(
                variables == index if grouping.has_cores else np.ones(len(variables), bool)
            )
    return VariableGroups.from_arrays(unique_groups.values()), np.concatenate(core_masks)


def _create_predefined_grouping(space: SearchSpace, options: SwarmOptions) -> Grouping | None:
    """Return the groups that `options` specifies, or None if they must be learned."""
    n = len(space)
    if options.groups is None:
        return Grouping("whole", VariableGroups.from_arrays([np.arange(n)]))
    if isinstance(options.groups, str):
        if options.groups == "single":
            return Grouping("single", VariableGroups.from_arrays(np.arange(n)[:, None]))
        return _create_random_grouping(space, options) if options.groups == "random" else None
    groups = check_groups("groups", options.groups, n)
    if len(missing := np.setdiff1d(space.free_variables, groups.indices)):
        raise ValueError(
            f"groups must cover all free variables; the index {missing[0]} is missing."
        )
    groups = VariableGroups.from_arrays(map(np.unique, groups))
    has_cores = len(groups) == n and all(index in group for index, group in enumerate(groups))
    return Grouping("supplied", groups, has_cores)


def _create_random_grouping(space: SearchSpace, options: SwarmOptions) -> Grouping:
    """Return groups of at most `group_size`, whose variables are shuffled before each cycle."""
    free = space.free_variables
    n_groups = max(-(-len(free) // options.group_size), 1)
    return Grouping("random", VariableGroups.from_arrays(np.array_split(free, n_groups)))


def _group_neighbors(pairs: np.ndarray, n: int) -> VariableGroups:
    """Return the closed neighborhood of each of `n` variables in the graph with edges `pairs`."""
    edges = np.r_[pairs, pairs[:, ::-1], np.repeat(np.arange(n), 2).reshape(-1, 2)]
    graph = sparse.csr_array((np.ones(len(edges), bool), tuple(edges.T)), (n, n))
    return VariableGroups(graph.indices.astype(np.intp), graph.indptr.astype(np.intp))


def _learn_grouping(
    evaluator: Evaluator, options: SwarmOptions, rng: np.random.Generator
) -> Grouping:
    """Learn the groups within a fraction of the budget, or else return random groups."""
    space = evaluator.space
    n, n_free = len(space), len(space.free_variables)
    eval_limit = int(_LEARNING_BUDGET_FRACTION * evaluator.budget)
    fallback = _create_random_grouping(space, options)
    if evaluator.sum_of_terms is None and n_free**2 > 2 * eval_limit:
        return fallback

    def get_max_samples(pairs: np.ndarray) -> float:
        if not len(pairs):
            return np.inf
        return (eval_limit - evaluator.n_evals) // count_sample_evals(pairs)

    pairs = find_candidate_pairs(evaluator)
    if pairs is None or get_max_samples(pairs) < 1:
        return fallback
    keep_edges = options.keep_edges and options.r is None
    if keep_edges and len(pairs):
        # One sample detects non-additivity, whereas a reversal can take 100 samples.
        n_samples = int(np.clip(get_max_samples(pairs) // 4, 1, _MAX_SCREENING_SAMPLES))
        is_nonadditive = [sample_interactions(evaluator, pairs, rng)[1] for _ in range(n_samples)]
        pairs = pairs[np.any(is_nonadditive, axis=0)]
    if keep_edges and 2 * len(pairs) <= _MAX_SPARSE_DEGREE * n_free:
        return Grouping("learnt", _group_neighbors(pairs, n), has_cores=True)

    n_samples = int(min(options.n_samples, get_max_samples(pairs)))
    if n_samples < min(_MIN_SAMPLES, options.n_samples) or n > MAX_PAIRWISE_VARIABLES:
        return fallback
    degrees = estimate_degrees(evaluator, pairs, n_samples, rng)
    if keep_edges and np.count_nonzero(degrees) <= _MAX_SPARSE_DEGREE * n_free:
        r = 1 / n_samples
    else:
        r = select_threshold(degrees) if options.r is None else options.r
    groups = VariableGroups.from_arrays(decompose(degrees, r))
    return Grouping("learnt", groups, has_cores=True, interdependence=degrees, r=r)
