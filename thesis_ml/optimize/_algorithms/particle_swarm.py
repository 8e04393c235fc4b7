"""Cooperative particle swarms (Sun 2012, Eqs. 2.1 and 2.2, section 2.3.2), with ask and tell.

A *cycle* visits each group once. A *visit* evaluates the context vector and the swarm's personal
bests, moves the swarm `n_steps` times, and writes its global best to the context vector. Values are
compared only within one visit, so an evaluator may omit the terms that do not depend on the group.
Standard PSO is the case of one group that contains every variable.
"""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import view_as_matrix
from thesis_ml.optimize._algorithms.splitmix import draw_uniform_pair
from thesis_ml.optimize._algorithms.swarm_options import LIFETIMES, UPDATES, SwarmOptions
from thesis_ml.optimize._decomposition.groups import VariableGroups
from thesis_ml.optimize._search_space import SearchSpace
from thesis_ml.optimize._tracker import is_better, record_evaluations, set_context, set_variable

_CORES_AT_ONCE, _CORES_IN_TURN, _GROUPS_IN_TURN = range(len(UPDATES))
_KEPT, _FRESH, _LOCAL = range(len(LIFETIMES))
_MAX_BYTES = 4 * 2**30
_RADIUS_GROWTH, _RADIUS_DECAY, _MIN_RADIUS = 2.0, 0.1, 1e-17


class SwarmState(NamedTuple):
    """The swarms of all groups. Per-particle arrays are flattened (particle, variable) matrices."""

    lower: np.ndarray
    upper: np.ndarray
    group_indices: np.ndarray
    group_offsets: np.ndarray
    is_core: np.ndarray
    """For each element of `group_indices`, whether that variable is a core of its group."""
    particles: np.ndarray
    """Positions, velocities and personal bests: of every swarm if they are kept, else of one."""
    personal_best_values: np.ndarray
    global_best: np.ndarray
    """Repeated for each particle, like `tiled_bounds`, so that a step is one flat loop."""
    tiled_bounds: np.ndarray
    candidates: np.ndarray
    values: np.ndarray
    radius: np.ndarray
    """The initialization radius of a local swarm, as a fraction of each variable's range."""
    next_context: np.ndarray
    rng_counter: int
    update: int
    lifetime: int
    shuffles_groups: bool
    n_steps: int
    inertia: float
    cognitive: float
    social: float
    global_best_value: float = np.nan
    cycle: int = 0
    group: int = 0
    step: int = 0
    n_asked: int = 0
    n_told: int = 0


def create_swarms(
    space: SearchSpace,
    context: np.ndarray,
    groups: VariableGroups,
    is_core: np.ndarray,
    shuffles_groups: bool,
    options: SwarmOptions,
    rng: np.random.Generator,
) -> SwarmState:
    """Allocate a swarm for each of `groups`. Call `begin_cycle` next."""
    n_particles, max_group_size = options.n_particles, int(groups.sizes.max())
    swarm_capacity = n_particles * max_group_size
    n_stored = n_particles * len(groups.indices) if options.lifetime == "kept" else swarm_capacity
    if (n_bytes := 8 * (3 * n_stored + 4 * swarm_capacity)) > _MAX_BYTES:
        raise ValueError(
            f"Swarms with n_particles={n_particles} and lifetime={options.lifetime!r} need "
            f"{n_bytes / 2**30:.0f} GB; the limit is {_MAX_BYTES // 2**30} GB. Use fewer "
            "particles, smaller groups, or lifetime='local'."
        )
    return SwarmState(
        lower=space.lower,
        upper=space.upper,
        group_indices=groups.indices.copy(),
        group_offsets=groups.offsets,
        is_core=is_core,
        particles=np.empty((3, n_stored)),
        personal_best_values=np.empty(n_particles),
        global_best=np.empty(swarm_capacity),
        tiled_bounds=np.empty((2, swarm_capacity)),
        candidates=np.empty((n_particles + 1) * max_group_size),
        values=np.empty(n_particles + 1),
        radius=np.ones(len(space)),
        next_context=context.copy(),
        rng_counter=int(rng.integers(2**62)),
        update=UPDATES.index(options.update),
        lifetime=LIFETIMES.index(options.lifetime),
        shuffles_groups=shuffles_groups,
        n_steps=options.n_steps,
        inertia=options.inertia,
        cognitive=options.cognitive,
        social=options.social,
    )


@cached_njit(forceinline=True)
def _get_group_variables(swarms: Any) -> np.ndarray:
    offsets = swarms.group_offsets
    return swarms.group_indices[offsets[swarms.group] : offsets[swarms.group + 1]]


@cached_njit(forceinline=True)
def _get_particles(swarms: Any, group_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positions, velocities and personal bests of the current swarm."""
    n_particles, particles = len(swarms.personal_best_values), swarms.particles
    start = swarms.group_offsets[swarms.group] * n_particles if swarms.lifetime == _KEPT else 0
    swarm_slice = slice(start, start + n_particles * group_size)
    return particles[0][swarm_slice], particles[1][swarm_slice], particles[2][swarm_slice]


@cached_njit(error_model="numpy")
def _begin_visit(swarms: Any, tracker: Any) -> None:
    """Initialize the swarm if necessary, and request the context vector and the personal bests."""
    variables, n_particles = _get_group_variables(swarms), len(swarms.personal_best_values)
    group_size = len(variables)
    position, velocity, personal_best = _get_particles(swarms, group_size)
    needs_initialization = swarms.lifetime != _KEPT or swarms.cycle == 0 or swarms.shuffles_groups
    tiled_lower, tiled_upper = swarms.tiled_bounds[0], swarms.tiled_bounds[1]
    candidates, counter = swarms.candidates, swarms.rng_counter
    for k in range(group_size):
        variable = variables[k]
        center = tracker.context[variable]
        lower, upper = swarms.lower[variable], swarms.upper[variable]
        low, high = lower, upper
        if swarms.lifetime == _LOCAL:
            radius = swarms.radius[variable] * (upper - lower)
            low, high = max(lower, center - radius), min(upper, center + radius)
        candidates[k] = center
        for particle in range(n_particles):
            index = np.uintp(particle * group_size + k)
            if needs_initialization:
                # The initial velocity is half the difference between two uniform points.
                u1, u2 = draw_uniform_pair(counter + np.int64(index))
                position[index] = personal_best[index] = min(low + u1 * (high - low), high)
                velocity[index] = (u2 - u1) * (high - low) / 2
            candidates[np.uintp(group_size) + index] = personal_best[index]
            tiled_lower[index], tiled_upper[index] = lower, upper
    swarms.rng_counter += n_particles * group_size
    swarms.step, swarms.n_asked, swarms.n_told = 0, n_particles + 1, 0


@cached_njit(error_model="numpy")
def _move_particles(swarms: Any) -> None:
    """Apply Eqs. 2.1 and 2.2. A coordinate that is clipped to its bound gets zero velocity."""
    position, velocity, personal_best = _get_particles(swarms, len(_get_group_variables(swarms)))
    w, c1, c2 = swarms.inertia, swarms.cognitive, swarms.social
    tiled_lower, tiled_upper = swarms.tiled_bounds[0], swarms.tiled_bounds[1]
    global_best, candidates, counter = swarms.global_best, swarms.candidates, swarms.rng_counter
    for k in range(len(position)):
        r1, r2 = draw_uniform_pair(counter + k)
        x = position[k]
        v = w * velocity[k] + c1 * r1 * (personal_best[k] - x) + c2 * r2 * (global_best[k] - x)
        clipped = min(max(x + v, tiled_lower[k]), tiled_upper[k])
        position[k] = candidates[k] = clipped
        velocity[k] = v if clipped == x + v else 0.0
    swarms.rng_counter += len(position)
    swarms.step += 1
    swarms.n_asked, swarms.n_told = len(swarms.personal_best_values), 0


@cached_njit
def _update_bests(swarms: Any) -> None:
    """Update the personal bests and the global best from a fully evaluated batch."""
    group_size = len(_get_group_variables(swarms))
    position, _, personal_best = _get_particles(swarms, group_size)
    values, personal_best_values = swarms.values, swarms.personal_best_values
    global_best, candidates = swarms.global_best, swarms.candidates
    best_row, best_value = -1, swarms.global_best_value
    is_final_step = swarms.step == swarms.n_steps and swarms.lifetime != _KEPT
    if swarms.step == 0:
        best_row, best_value = 0, values[0]
        for particle in range(len(personal_best_values)):
            personal_best_values[particle] = values[particle + 1]
    elif not is_final_step:
        for particle in range(len(personal_best_values)):
            # An unconditional store is faster than an unpredictable branch.
            value, previous_value = values[particle], personal_best_values[particle]
            has_improved = is_better(value, previous_value)
            personal_best_values[particle] = value if has_improved else previous_value
            index = np.uintp(particle * group_size)
            while index < np.uintp((particle + 1) * group_size):
                previous, current = personal_best[index], position[index]
                personal_best[index] = current if has_improved else previous
                index += np.uintp(1)
    for row in range(swarms.n_asked):
        if is_better(values[row], best_value):
            best_row, best_value = row, values[row]
    swarms.global_best_value = best_value
    if best_row >= 0:
        column = 0
        for k in range(group_size if is_final_step else len(position)):
            global_best[k] = candidates[np.uintp(best_row * group_size + column)]
            column = column + 1 if column + 1 < group_size else 0


@cached_njit(error_model="numpy")
def _end_visit(swarms: Any, tracker: Any) -> None:
    """Adapt the initialization radii, and write the global best to the context vector."""
    variables, group_start = _get_group_variables(swarms), swarms.group_offsets[swarms.group]
    for k in range(len(variables)):
        variable, coordinate = variables[k], swarms.global_best[k]
        # The next radius is proportional to this visit's displacement. Below `_MIN_RADIUS` it is
        # reset to the whole range.
        width = swarms.upper[variable] - swarms.lower[variable]
        displacement = abs(coordinate - tracker.context[variable]) / width
        radius = max(_RADIUS_GROWTH * displacement, _RADIUS_DECAY * swarms.radius[variable])
        swarms.radius[variable] = min(radius, 1.0) if radius > _MIN_RADIUS else 1.0
        if swarms.update == _GROUPS_IN_TURN or swarms.is_core[group_start + k]:
            swarms.next_context[variable] = coordinate
            if swarms.update != _CORES_AT_ONCE:
                set_variable(tracker, variable, coordinate)


@cached_njit
def begin_cycle(swarms: Any, tracker: Any) -> None:
    """Shuffle random groups (Fisher-Yates), and begin the visit of the first group."""
    if swarms.shuffles_groups:
        indices = swarms.group_indices
        for i in range(len(indices) - 1, 0, -1):
            j = int(draw_uniform_pair(swarms.rng_counter)[0] * (i + 1))
            swarms.rng_counter += 1
            indices[i], indices[j] = indices[j], indices[i]
    swarms.group = 0
    _begin_visit(swarms, tracker)


@cached_njit(forceinline=True)
def ask(swarms: Any, max_candidates: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the current group, up to `max_candidates` rows for it, and their value buffer."""
    variables, start = _get_group_variables(swarms), swarms.n_told
    group_size, n_rows = len(variables), min(swarms.n_asked - start, max_candidates)
    coordinates = view_as_matrix(swarms.candidates[start * group_size :], n_rows, group_size)
    return variables, coordinates, swarms.values[start : start + n_rows]


@cached_njit
def tell(swarms: Any, tracker: Any, n_values: int, offset: float) -> bool:
    """Process the first `n_values` values in the buffer of `ask`. Return whether a cycle ended.

    The objective is each value plus `offset`.
    """
    variables, coordinates, values = ask(swarms, n_values)
    record_evaluations(tracker, variables, coordinates, values, offset)
    swarms.n_told += n_values
    if swarms.n_told < swarms.n_asked:
        return False
    _update_bests(swarms)
    if swarms.step < swarms.n_steps:
        _move_particles(swarms)
        return False
    _end_visit(swarms, tracker)
    swarms.group += 1
    if swarms.group < len(swarms.group_offsets) - 1:
        _begin_visit(swarms, tracker)
        return False
    if swarms.update == _CORES_AT_ONCE:
        set_context(tracker, swarms.next_context)
    swarms.cycle += 1
    if swarms.group == 1 and swarms.lifetime == _KEPT and not swarms.shuffles_groups:
        # With a single swarm, the values of the personal bests cannot be stale.
        swarms.group = swarms.step = 0
        _move_particles(swarms)
    else:
        begin_cycle(swarms, tracker)
    return True


@cached_njit
def get_cycle_count(swarms: Any) -> int:
    """Return the number of completed cycles."""
    return swarms.cycle
