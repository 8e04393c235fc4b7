"""The method "auto": an algorithm portfolio on the learned groups.

Four policies select the search for the next turn. Each has a fixed fraction of the evaluations.

- *Greedy*: the search with the highest recent rate of improvement. If no search is improving, the
  other policies get its evaluations.
- *Potential*: a global search of one block, in proportion to the square root of that block's
  potential improvement.
- *Global round robin*: a global search of each block, and of all variables in case an interaction
  was missed.
- *Local round robin*: each local search, in case the context vector has changed.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.optimize import OptimizeResult

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.base import Search, SearchResources
from thesis_ml.optimize._algorithms.basin_hopping import BasinHopping
from thesis_ml.optimize._algorithms.cma_es import MAX_FULL_COVARIANCE_SIZE
from thesis_ml.optimize._algorithms.cma_es_restarts import IPOPCMAES, LocalCMAES
from thesis_ml.optimize._algorithms.coordinate_search import (
    CoordinateScan,
    ParabolicCoordinateSearch,
    create_coordinate_search,
)
from thesis_ml.optimize._algorithms.lbfgs import LBFGSSearch
from thesis_ml.optimize._candidates import create_batch
from thesis_ml.optimize._decomposition.groups import Grouping, VariableGroups
from thesis_ml.optimize._decomposition.recursive import Decomposition, learn_decomposition
from thesis_ml.optimize._evaluation.evaluator import BudgetExhaustedError, Evaluator
from thesis_ml.optimize._methods.base import Solver
from thesis_ml.optimize._methods.scheduler import WeightedFairScheduler

_GREEDY, _POTENTIAL, _GLOBAL_ROUND_ROBIN, _LOCAL_ROUND_ROBIN = range(4)
_POLICY_WEIGHTS = (0.4, 0.44, 0.11, 0.05)
# The greedy policy's credit in evaluations per variable: initially, and at most after being idle.
_INITIAL_GREEDY_CREDIT, _MAX_GREEDY_CREDIT = 20, 25
_SLOW_CONVERGENCE_COST_FACTOR = 5
# L-BFGS is used only if the budget allows this many gradients.
_MIN_GRADIENTS = 10
_BLOCK_SEARCH_TYPES = (IPOPCMAES, LocalCMAES, BasinHopping)
_SMALL_BLOCK_WEIGHTS, _LARGE_BLOCK_WEIGHTS = (0.84, 0.08, 0.08), (0.3, 0.25, 0.45)
# Added to the weight of the search that last found a better basin.
_SUCCESS_BONUS = 0.4
_SEARCH_TYPES = (ParabolicCoordinateSearch, CoordinateScan, LBFGSSearch, *_BLOCK_SEARCH_TYPES)


class _Block:
    """The global searches of one group. The first estimates the potential improvement."""

    def __init__(self, index: int, searches: Sequence[Search], weights: Sequence[float]) -> None:
        self.index, self.searches, self._base_weights = index, searches, weights
        self.scheduler = WeightedFairScheduler(weights, searches[0].evaluator)
        self._run_improvement = 0.0

    def record_turn(self, search: Search, improvement: float, potential: float) -> float:
        """Update the weights after a turn of `search`, and return the new potential improvement."""
        primary = self.searches[0]
        # Until the primary search has converged once, improvements by the others are uninformative.
        if improvement > 1e-3 * potential and (search is primary or primary.n_runs > 1):
            self.scheduler.weights[:] = self._base_weights
            self.scheduler.weights[self.searches.index(search)] += _SUCCESS_BONUS
        if search is not primary:
            return potential
        if isinstance(search, CoordinateScan):
            return max(improvement, 0.9 * potential)
        self._run_improvement += improvement
        if search.has_terminated:
            # The final values of different runs indicate how much the local minima differ.
            run_improvement, self._run_improvement = self._run_improvement, 0.0
            return max(run_improvement, 0.1 * potential, search.gap_to_best)
        return search.value_spread if search.n_runs == 1 and search.value_spread >= 0 else potential


class Portfolio:
    """The searches of a run, and the schedulers that allocate the budget among them."""

    def __init__(
        self, evaluator: Evaluator, decomposition: Decomposition, rng: np.random.Generator
    ) -> None:
        self._evaluator, free = evaluator, evaluator.space.free_variables
        n = len(free)
        self._resources = SearchResources(evaluator, Struct(create_batch(n)), rng)
        self._blocks: list[_Block] = []
        self._block_of_search: dict[Search, _Block] = {}
        self._local_weights: dict[Search, float] = {}
        # The searches whose priority is raised when the key improves the objective.
        self._dependents: dict[Search, list[Search]] = {}

        self._add_coordinate_searches(decomposition.separable, is_separable=True)
        self._add_coordinate_searches(np.setdiff1d(free, decomposition.separable), False)
        groups = [group for group in decomposition.groups if len(group) > 1]
        lbfgs_searches = [self._add_group_searches(group) for group in groups]
        if any(decomposition.blocks):
            self._link_overlapping_searches(lbfgs_searches)
        for component, blocks in zip(decomposition.components, decomposition.blocks, strict=True):
            if blocks and len(component) < n:
                self._add_lbfgs(component)
        # The block of all variables, if added next, is excluded from the potential policy.
        n_blocks, max_group_size = len(self._blocks), max(map(len, groups), default=0)
        round_robin_weights = [1.0] * n_blocks
        if max_group_size < n and decomposition.is_declared:
            self._add_lbfgs(free)
        elif max_group_size < n:
            self._add_group_searches(free)
            round_robin_weights.append(n_blocks * (3.0 if n <= MAX_FULL_COVARIANCE_SIZE else 0.3))

        self._searches = list(self._local_weights | self._block_of_search)
        self._index_of_search = {search: index for index, search in enumerate(self._searches)}
        is_local = np.arange(len(self._searches)) < len(self._local_weights)
        self._priorities = np.where(is_local, np.inf, 0)
        self._previous_rates = np.zeros(len(self._searches))
        self._potential_improvements = np.full(len(self._blocks), np.inf)
        self._potential_scheduler = WeightedFairScheduler([1.0] * n_blocks, evaluator)
        self._global_scheduler = WeightedFairScheduler(round_robin_weights, evaluator)
        self._local_scheduler = WeightedFairScheduler([*self._local_weights.values()], evaluator)
        self._policy_scheduler = policies = WeightedFairScheduler(_POLICY_WEIGHTS, evaluator)
        if not groups and n <= MAX_FULL_COVARIANCE_SIZE:
            # Coordinate scans of a small separable problem soon stop improving.
            policies.weights[_GLOBAL_ROUND_ROBIN] *= 2
        if max_group_size > MAX_FULL_COVARIANCE_SIZE:
            # In such a large block, the budget suffices for little more than local search.
            policies.weights[_GREEDY] *= 4
        # The virtual time that the greedy policy takes for one evaluation per variable.
        self._credit_unit = n / policies.weights[_GREEDY]
        policies.virtual_times[_GREEDY] = -_INITIAL_GREEDY_CREDIT * self._credit_unit
        self._max_turn_length = max(evaluator.n_remaining_evals // (50 * len(self._blocks)), 1)

    def _add_block(self, searches: Sequence[Search], weights: Sequence[float]) -> None:
        self._blocks.append(_Block(len(self._blocks), searches, weights))
        self._block_of_search |= dict.fromkeys(searches, self._blocks[-1])

    def _add_coordinate_searches(self, variables: np.ndarray, is_separable: bool) -> None:
        if not len(variables):
            return
        shuffled = self._resources.rng.permutation(variables)
        state = Struct(create_coordinate_search(shuffled, self._evaluator, is_separable))
        parabolic_search = ParabolicCoordinateSearch(self._resources, state)
        scan = CoordinateScan(self._resources, state)
        self._local_weights |= {parabolic_search: 1.0, scan: 1.0}
        self._dependents[scan] = [parabolic_search]
        if is_separable:
            self._add_block([scan], [1.0])

    def _add_group_searches(self, group: np.ndarray) -> LBFGSSearch:
        lbfgs = self._add_lbfgs(group)
        searches = [search_type(self._resources, group) for search_type in _BLOCK_SEARCH_TYPES]
        is_large = len(group) > MAX_FULL_COVARIANCE_SIZE
        weights = list(_LARGE_BLOCK_WEIGHTS if is_large else _SMALL_BLOCK_WEIGHTS)
        if is_large and self._evaluator.sum_of_terms:
            # IPOP-CMA-ES changes every term, whereas the other searches change only a few.
            weights[0] *= 20 / len(group)
        self._add_block(searches, weights)
        self._dependents |= {search: [lbfgs] for search in searches}
        return lbfgs

    def _add_lbfgs(self, variables: np.ndarray) -> LBFGSSearch:
        lbfgs = LBFGSSearch(self._resources, variables)
        if _MIN_GRADIENTS * len(variables) <= self._evaluator.budget:
            self._local_weights[lbfgs] = len(variables) / len(self._evaluator.space.free_variables)
        return lbfgs

    def _link_overlapping_searches(self, searches: list[LBFGSSearch]) -> None:
        """Make overlapping searches dependents: an improvement by one moves the other's optimum."""
        groups = VariableGroups.from_arrays(search.variables for search in searches)
        incidence = groups.to_incidence_matrix(len(self._evaluator.space))
        for i, overlapping in enumerate((incidence @ incidence.T).tolil().rows):
            self._dependents[searches[i]] = [searches[j] for j in overlapping if j != i]

    def run_turn(self) -> None:
        """Select a search and run one turn of it. Raise `BudgetExhaustedError` at the end."""
        policies, greedy_index = self._policy_scheduler, int(self._priorities.argmax())
        policy, greedy_search = policies.select_task(), self._searches[greedy_index]
        if policy == _GREEDY and not self._priorities[greedy_index] > 0:
            virtual_times = policies.virtual_times
            policy = 1 + int(virtual_times[1:].argmin())
            min_time = virtual_times[policy] - _MAX_GREEDY_CREDIT * self._credit_unit
            virtual_times[_GREEDY] = max(virtual_times[_GREEDY], min_time)
        is_penalized = policy == _GREEDY and greedy_search.is_converging_slowly()
        with policies.charge_task(policy, _SLOW_CONVERGENCE_COST_FACTOR if is_penalized else 1):
            if policy == _GREEDY:
                self._run_search(greedy_search)
            elif policy == _LOCAL_ROUND_ROBIN:
                self._run_next_search(self._local_scheduler, self._searches)
            elif policy == _GLOBAL_ROUND_ROBIN:
                self._run_block(self._global_scheduler, self._global_scheduler.select_task())
            else:
                self._run_block(self._potential_scheduler, self._select_block_by_potential())

    def _select_block_by_potential(self) -> int:
        n_evals = self._potential_scheduler.virtual_times
        potentials = self._potential_improvements[: len(n_evals)]
        potentials = np.minimum(potentials, self._get_max_potential())
        return int(((np.sqrt(potentials) + 1e-200) / (n_evals + 1)).argmax())

    def _get_max_potential(self) -> float:
        """Return a bound that holds for a non-negative objective, and otherwise only equalizes."""
        magnitude = abs(self._evaluator.best_value)
        return magnitude if magnitude < np.inf else 1.0

    def _run_block(self, scheduler: WeightedFairScheduler, index: int) -> None:
        with scheduler.charge_task(index):
            self._run_next_search(self._blocks[index].scheduler, self._blocks[index].searches)

    def _run_next_search(
        self, scheduler: WeightedFairScheduler, searches: Sequence[Search]
    ) -> None:
        index = scheduler.select_task()
        with scheduler.charge_task(index):
            self._run_search(searches[index])

    def _run_search(self, search: Search) -> None:
        evaluator = self._evaluator
        initial_value, initial_evals = evaluator.best_value, evaluator.n_evals
        turn_length = max(10 * len(search.variables), 400, initial_evals // 2000)
        try:
            search.run_turn(min(turn_length, self._max_turn_length))
        finally:
            n_evals = evaluator.n_evals - initial_evals
            search.n_evals += n_evals
        evaluator.set_context_to_best()
        improvement = initial_value - evaluator.best_value
        if not 1e-15 * abs(initial_value) < improvement < np.inf:
            improvement = 0.0
        self._update_priorities(search, improvement, improvement / max(n_evals, 1))
        if block := self._block_of_search.get(search):
            potentials = self._potential_improvements
            potential = min(float(potentials[block.index]), self._get_max_potential())
            potentials[block.index] = block.record_turn(search, improvement, potential)

    def _update_priorities(self, search: Search, improvement: float, rate: float) -> None:
        index, priorities = self._index_of_search[search], self._priorities
        needs_restart = search.has_terminated and not isinstance(search, CoordinateScan)
        priorities[index] = 0.0 if needs_restart else max(rate, self._previous_rates[index] / 4)
        self._previous_rates[index] = rate
        if improvement and (search.has_terminated or isinstance(search, LBFGSSearch)):
            for dependent in self._dependents.get(search, ()):
                if (index := self._index_of_search.get(dependent, -1)) >= 0:
                    priorities[index] = max(priorities[index], rate / 2)

    def count_evals_by_type(self) -> dict[str, int]:
        """Return ``result.effort``."""
        counts: Counter[str] = Counter()
        for search in self._searches:
            counts[search.name] += search.n_evals
        return dict(counts)


class PortfolioSolver(Solver):
    """Runs a `Portfolio`. An iteration is a turn of one search."""

    portfolio: Portfolio | None = None
    n_turns = 0

    def _optimize(self, rng: np.random.Generator) -> bool:
        decomposition = self._run_learning(learn_decomposition, rng)
        self.grouping = Grouping(decomposition.kind, decomposition.groups)
        self.portfolio = Portfolio(self.evaluator, decomposition, rng)
        with suppress(BudgetExhaustedError):
            while True:
                self.portfolio.run_turn()
                self.n_turns += 1
                if self.callback and self._invoke_callback():
                    return False
        return True

    def _get_iteration_count(self) -> int:
        return self.n_turns

    def _build_result(self, status: int) -> OptimizeResult:
        if self.portfolio:
            effort = self.portfolio.count_evals_by_type()
        else:
            # The `repr` of an OptimizeResult raises ValueError if a field is an empty dict.
            effort = {search_type.name: 0 for search_type in _SEARCH_TYPES}
        return OptimizeResult(super()._build_result(status), effort=effort)
