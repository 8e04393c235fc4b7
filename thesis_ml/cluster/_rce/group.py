"""An RCE group: one particle per cluster, and the best combination M of their positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from thesis_ml.cluster._rce.assignment import Patterns
from thesis_ml.cluster._rce.fitness import FitnessFunction
from thesis_ml.cluster._rce.k_means import compute_cluster_means
from thesis_ml.cluster._rce.velocity import (
    add_attraction,
    update_particle_bests,
    update_pattern_bests,
)

_INITIAL_INERTIA_WEIGHT, _INERTIA_DECAY = 0.9, 0.95
# A trial ends if, at its current rate of improvement, it needs more steps than this to reach f(M).
_MAX_STEPS_TO_BEST = 6
# The ratio of the geometric distribution of cluster ranks after a failed trial.
_RANK_DECAY = 0.6


@dataclass(frozen=True)
class GroupOptions:
    """The parameters of `RCE` that a group reads."""

    n_clusters: int
    init: str
    step: str
    substitution: str
    substitution_rate: float
    substitution_steps: int
    redirect: str
    tol: float


class Knowledge(NamedTuple):
    """The knowledge matrix K of all groups' best centers (Eq. 13), and its weights (Eq. 14)."""

    centers: Patterns
    weights: np.ndarray


class Group:
    """The caller alternates `evaluate_positions` and `update_positions`."""

    def __init__(
        self,
        patterns: Patterns,
        options: GroupOptions,
        compute_fitness: FitnessFunction,
        rng: np.random.Generator,
    ) -> None:
        self.patterns, self.compute_fitness = patterns, compute_fitness
        self._options, self._rng = options, rng
        self.positions = self._initialize_positions()
        self.best_positions, self.best_fitness = self.positions, np.inf
        self.fitness = self._previous_fitness = self._best_fitness_before_trial = np.inf
        self.remaining_substitution_steps = np.zeros(options.n_clusters, int)
        self._x_farthest = np.zeros_like(self.positions)
        self._velocities = np.zeros_like(self.positions)
        self._inertia_weight = _INITIAL_INERTIA_WEIGHT
        self._p, self._p_distances = self.positions.copy(), np.full(options.n_clusters, np.inf)
        if options.step == "swarm":
            self._g, self._g_distances = patterns.X.copy(), np.full(len(patterns.X), np.inf)

    def _initialize_positions(self) -> np.ndarray:
        y, embedded, n_clusters = self.patterns.X, self.patterns.embedded, self._options.n_clusters
        if self._options.init == "uniform":
            return self._rng.uniform(y.min(axis=0), y.max(axis=0), (n_clusters, y.shape[1]))
        seed = int(self._rng.integers(2**31))
        _, indices = kmeans_plusplus(
            embedded - embedded.mean(axis=0), n_clusters, random_state=seed
        )
        return y[indices]

    def evaluate_positions(self) -> None:
        """Assign the patterns, compute the fitness, and update M (Eq. 4)."""
        self._assignment = self.patterns.assign_to_centers(self.positions)
        self._previous_fitness = self.fitness
        self.fitness = self.compute_fitness(self._assignment, self.positions)
        if self.fitness <= self.best_fitness:
            self.best_positions, self.best_fitness = self.positions, self.fitness
            self._best_assignment = self._assignment

    def update_positions(self, knowledge: Knowledge | None) -> None:
        """Move every particle. `positions` is rebound, because `best_positions` may alias it."""
        if self._options.substitution == "guided" and self._is_trial_finished():
            self._apply_guided_substitution()
            return
        labels = self._assignment.labels
        counts = np.bincount(labels, minlength=len(self.positions))
        if self._options.step == "swarm":
            new_positions = self._compute_swarm_positions(counts, knowledge)
        else:
            new_positions = compute_cluster_means(self.patterns.embedded, labels, self.positions)
        if not counts.all():
            self._redirect_empty_particles(new_positions, counts)
        if self._options.substitution == "farthest":
            self._apply_farthest_substitution(new_positions)
        self._velocities = new_positions - self.positions
        self.positions = new_positions
        self._inertia_weight *= _INERTIA_DECAY

    def _compute_swarm_positions(
        self, counts: np.ndarray, knowledge: Knowledge | None
    ) -> np.ndarray:
        """Return x(t + 1) by Eq. 6, with Δx from Eq. 5, or from Eq. 16 given `knowledge`."""
        x, y, rng = self.positions, self.patterns.X, self._rng
        labels, distances, _ = self._assignment
        embedded_x = self.patterns.embed_rows(x)
        update_particle_bests(self.patterns.embedded, embedded_x, x, self._p, self._p_distances)
        update_pattern_bests(labels, distances, x, self._g, self._g_distances)
        attraction = self._p - x  # Eq. 1
        add_attraction(self._g, labels, rng.random(y.shape), x, counts, attraction)  # Eq. 2
        add_attraction(y, labels, rng.uniform(0, 2, y.shape), x, counts, attraction)  # Eq. 3
        if knowledge is not None:
            K, K_labels = knowledge.centers.X, knowledge.centers.assign_to_centers(x).labels
            K_counts = np.bincount(K_labels, minlength=len(x))
            weighted_phi = knowledge.weights * rng.random(K.shape)
            add_attraction(K, K_labels, weighted_phi, x, K_counts, attraction)  # Eq. 15
        n_terms = 3 if knowledge is None else 4
        phi_1 = rng.random(x.shape)
        return x + self._inertia_weight * self._velocities + phi_1 * attraction / n_terms

    def _redirect_empty_particles(self, new_positions: np.ndarray, counts: np.ndarray) -> None:
        """Overwrite the rows of `new_positions` for which `counts` is 0 (Figure 1)."""
        x, empty = self.positions, np.flatnonzero(counts == 0)
        labels, distances, _ = self._assignment
        if self._options.redirect == "worst-row":
            new_positions[empty] = self.patterns.X[np.argsort(-distances)[: len(empty)]]
        else:
            is_by_count = self._options.redirect == "fullest"
            x_most_win = x[counts.argmax() if is_by_count else labels[distances.argmin()]]
            phi_5 = self._rng.random(x[empty].shape)
            new_positions[empty] = x[empty] + phi_5 * (x_most_win - x[empty])

    def _apply_farthest_substitution(self, new_positions: np.ndarray) -> None:
        """Put random particles in the substitution state, and move all that are in it (Eq. 12)."""
        x, remaining_steps = self.positions, self.remaining_substitution_steps
        is_selected = self._rng.random(len(x)) < self._options.substitution_rate
        is_entering = is_selected & (remaining_steps == 0)
        if is_entering.any():
            embedded_x = self.patterns.embed_rows(x)
            farthest = cdist(embedded_x[is_entering], embedded_x).argmax(axis=1)
            self._x_farthest[is_entering] = x[farthest]
            remaining_steps[is_entering] = self._options.substitution_steps
        for i in remaining_steps.nonzero()[0]:
            attraction = self._rng.random(x.shape[1]) * (self._x_farthest[i] - x[i])
            new_positions[i] = x[i] + self._inertia_weight * self._velocities[i] + attraction
            remaining_steps[i] -= 1

    def _is_trial_finished(self) -> bool:
        """Return whether the descent has converged, or is too slow to reach `best_fitness`."""
        improvement = self._previous_fitness - self.fitness
        has_converged = improvement <= self._options.tol * abs(self.fitness)
        is_too_slow = self.fitness - self.best_fitness > _MAX_STEPS_TO_BEST * improvement
        return len(self.positions) > 1 and (has_converged or is_too_slow)

    def _apply_guided_substitution(self) -> None:
        """Start a trial from M, with a center of low removal cost moved to a cluster of high error.

        After a successful trial both are of rank 0; after a failed one, the ranks are random.
        """
        labels, distances, second_distances = self._best_assignment
        n_clusters = len(self.positions)
        min_improvement = self._options.tol * abs(self.best_fitness)
        has_improved = self.best_fitness < self._best_fitness_before_trial - min_improvement
        ranks = (0, 0) if has_improved else self._rng.geometric(1 - _RANK_DECAY, 2) - 1
        errors = np.bincount(labels, distances, n_clusters)
        target = np.argsort(-errors, kind="stable")[ranks[0] % (np.count_nonzero(errors) or 1)]
        removal_costs = np.bincount(labels, second_distances - distances, n_clusters)
        cost_order = np.argsort(removal_costs, kind="stable")
        particle = cost_order[cost_order != target][ranks[1] % (n_clusters - 1)]
        self.positions = self.best_positions.copy()
        if errors[target] > 0:
            # Sample a row of the cluster with probability proportional to its squared distance.
            rows = np.flatnonzero(labels == target)
            cumulative = np.cumsum(distances[rows])
            row = rows[np.searchsorted(cumulative, self._rng.random() * cumulative[-1])]
            self.positions[particle] = self.patterns.X[row]
        self._best_fitness_before_trial, self.fitness = self.best_fitness, np.inf
