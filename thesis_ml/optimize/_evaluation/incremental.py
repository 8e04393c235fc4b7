"""Incremental evaluation in compiled code: only terms that depend on changed variables are called.

A black box is the case of one term that depends on every variable. Each term has its own copy of
its inputs, so a candidate costs a few writes and a call. The values of the other terms are stored
in a tree of partial sums, because a running total would retain the round-off of subtracted values.

The first four parameters of the evaluating kernels are the fields of `compiled._KernelObjective`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import view_as_matrix
from thesis_ml.optimize._algorithms.particle_swarm import ask, tell
from thesis_ml.optimize._decomposition.groups import VariableGroups
from thesis_ml.optimize._tracker import EVALUATOR_QUEUE, pop_change, record_evaluations

_MAX_ROWS_PER_CALL = 64


class TermCache(NamedTuple):
    """The inputs and values of all terms. A *slot* is an index into `inputs`.

    The *active* variables are those that the current candidates change, and the *active* terms are
    those that depend on them.
    """

    inputs: np.ndarray
    input_offsets: np.ndarray
    slots: np.ndarray
    """The slots sorted by variable, with the boundaries in `slot_offsets`."""
    slot_offsets: np.ndarray
    term_of_slot: np.ndarray
    sum_tree: np.ndarray
    """Row 1 is the total. The second half holds the terms, with zero for the active ones."""
    active_terms: np.ndarray
    active_index_of_term: np.ndarray
    """The index of each term in `active_terms`, or -1."""
    stale_terms: np.ndarray
    is_stale: np.ndarray
    writes: np.ndarray
    """Pairs of a slot and the candidate column that is written to it, sorted by active term."""
    write_offsets: np.ndarray
    active_variables: np.ndarray
    sums: np.ndarray
    copy_inputs: bool
    n_stale_terms: int
    n_active_terms: int = 0
    n_active_variables: int = -1


def create_term_cache(
    variables: VariableGroups, context: np.ndarray, n_sums: int, copy_inputs: bool
) -> TermCache:
    """Return a cache in which every term is stale. Term k depends on ``variables[k]``."""
    n_terms, indices = len(variables), variables.indices
    return TermCache(
        inputs=context[indices],
        input_offsets=variables.offsets,
        slots=indices.argsort(kind="stable"),
        slot_offsets=np.r_[0, np.bincount(indices, minlength=len(context)).cumsum()],
        term_of_slot=variables.labels,
        sum_tree=np.zeros((2 * n_terms, n_sums)),
        active_terms=np.zeros(n_terms, np.intp),
        active_index_of_term=np.full(n_terms, -1),
        stale_terms=np.arange(n_terms),
        is_stale=np.ones(n_terms, bool),
        writes=np.zeros((len(indices), 2), np.intp),
        write_offsets=np.zeros(n_terms + 2, np.intp),
        active_variables=np.zeros(len(context) + 1, np.intp),
        sums=np.zeros((_MAX_ROWS_PER_CALL, n_sums)),
        copy_inputs=copy_inputs,
        n_stale_terms=n_terms,
    )


def _add_to_row(sums: np.ndarray, row: int, value: Any) -> None:
    """Add a number or a sequence of numbers to ``sums[row]``."""
    sums[row] += value


@overload(_add_to_row, jit_options={"forceinline": True})
def _overload_add_to_row(sums, row, value):  # type: ignore[no-untyped-def]
    def add_scalar(sums, row, value):  # type: ignore[no-untyped-def]
        sums[np.uintp(row), 0] += value

    def add_sequence(sums, row, value):  # type: ignore[no-untyped-def]
        for column in range(len(value)):
            sums[np.uintp(row), column] += value[column]

    return add_scalar if isinstance(value, types.Number | types.Boolean) else add_sequence


def _call_term(function: Any, args: Any, is_indexed: Any, inputs: np.ndarray, term: int) -> Any:
    """Call `function` with the index `term` or, if `is_indexed` is None, without it."""
    return function(inputs, term, *args) if is_indexed else function(inputs, *args)


@overload(_call_term, jit_options={"forceinline": True})
def _overload_call_term(function, args, is_indexed, inputs, term):  # type: ignore[no-untyped-def]
    if is_indexed == types.none:
        return lambda function, args, is_indexed, inputs, term: function(inputs, *args)
    return lambda function, args, is_indexed, inputs, term: function(inputs, term, *args)


@cached_njit(forceinline=True)
def _mark_stale(cache: Any, term: int) -> None:
    if not cache.is_stale[term]:
        cache.is_stale[term] = True
        cache.stale_terms[cache.n_stale_terms] = term
        cache.n_stale_terms += 1


@cached_njit(forceinline=True)
def _update_ancestors(sum_tree: np.ndarray, leaf: int) -> None:
    for column in range(sum_tree.shape[1]):
        node, total = leaf, sum_tree[leaf, column]
        while node > 1:
            total += sum_tree[np.uintp(node ^ 1), column]
            node >>= 1
            sum_tree[np.uintp(node), column] = total


@cached_njit(forceinline=True)
def _get_slots(cache: Any, variable: int) -> np.ndarray:
    return cache.slots[cache.slot_offsets[variable] : cache.slot_offsets[variable + 1]]


@cached_njit(forceinline=True)
def _copy_from_context(cache: Any, tracker: Any, variable: int) -> None:
    for slot in _get_slots(cache, variable):
        cache.inputs[slot] = tracker.context[variable]
        _mark_stale(cache, cache.term_of_slot[slot])


@cached_njit
def _activate_variables(cache: Any, tracker: Any, variables: np.ndarray) -> None:
    """Synchronize `inputs` with the context vector, and compute the writes for `variables`."""
    for k in range(cache.n_active_variables):
        _copy_from_context(cache, tracker, cache.active_variables[k])
    while tracker.queue_lengths[EVALUATOR_QUEUE]:
        _copy_from_context(cache, tracker, pop_change(tracker, EVALUATOR_QUEUE))
    active_index_of_term = cache.active_index_of_term
    for k in range(cache.n_active_terms):
        active_index_of_term[cache.active_terms[k]] = -1

    # A counting sort of the writes by term.
    offsets, n_active_terms = cache.write_offsets, 0
    offsets[0] = offsets[1] = 0
    for k in range(len(variables)):
        cache.active_variables[k] = variables[k]
        for slot in _get_slots(cache, variables[k]):
            term = cache.term_of_slot[slot]
            if active_index_of_term[term] < 0:
                active_index_of_term[term] = n_active_terms
                cache.active_terms[n_active_terms] = term
                offsets[n_active_terms + 2] = 0
                n_active_terms += 1
            offsets[active_index_of_term[term] + 2] += 1
    for k in range(n_active_terms):
        offsets[k + 2] += offsets[k + 1]
    for k in range(len(variables)):
        for slot in _get_slots(cache, variables[k]):
            cursor = active_index_of_term[cache.term_of_slot[slot]] + 1
            cache.writes[offsets[cursor], 0], cache.writes[offsets[cursor], 1] = slot, k
            offsets[cursor] += 1
    cache.n_active_variables, cache.n_active_terms = len(variables), n_active_terms
    for k in range(n_active_terms):
        _mark_stale(cache, cache.active_terms[k])


@cached_njit(forceinline=True)
def _is_up_to_date(cache: Any, tracker: Any, variables: np.ndarray) -> bool:
    is_unchanged = (
        len(variables) == cache.n_active_variables and tracker.queue_lengths[EVALUATOR_QUEUE] == 0
    )
    for k in range(len(variables) if is_unchanged else 0):
        is_unchanged &= variables[k] == cache.active_variables[k]
    return is_unchanged


@cached_njit(error_model="numpy")
def _evaluate_rows(
    function: Any,
    combine: Any,
    args: Any,
    is_indexed: Any,
    cache: Any,
    tracker: Any,
    variables: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> float:
    """Write a value for each of `rows` to `out`. Return the offset to add to get the objective."""
    sum_tree, sums, inputs, writes = cache.sum_tree, cache.sums, cache.inputs, cache.writes
    copy_inputs = cache.copy_inputs
    if not _is_up_to_date(cache, tracker, variables):
        _activate_variables(cache, tracker, variables)
        while cache.n_stale_terms:
            cache.n_stale_terms -= 1
            term = cache.stale_terms[cache.n_stale_terms]
            cache.is_stale[term] = False
            leaf = len(sum_tree) // 2 + term
            for column in range(sum_tree.shape[1]):
                sum_tree[leaf, column] = 0
            if cache.active_index_of_term[term] < 0:
                x = inputs[cache.input_offsets[term] : cache.input_offsets[term + 1]]
                value = _call_term(function, args, is_indexed, x.copy() if copy_inputs else x, term)
                _add_to_row(sum_tree, leaf, value)
            _update_ancestors(sum_tree, leaf)

    for column in range(sums.shape[1]):
        for row in range(len(rows)):
            sums[row, column] = 0.0 if combine is None else sum_tree[1, column]
    for k in range(cache.n_active_terms):
        term = cache.active_terms[k]
        start, stop = cache.write_offsets[k], cache.write_offsets[k + 1]
        x = inputs[cache.input_offsets[term] : cache.input_offsets[term + 1]]
        # Most terms have one or two writes, so the first and the last are outside the inner loop.
        first_slot, first_column = np.uintp(writes[start, 0]), np.uintp(writes[start, 1])
        last_slot, last_column = np.uintp(writes[stop - 1, 0]), np.uintp(writes[stop - 1, 1])
        for row in range(len(rows)):
            inputs[first_slot], inputs[last_slot] = rows[row, first_column], rows[row, last_column]
            index = np.uintp(start + 1)
            while index < np.uintp(stop - 1):
                inputs[np.uintp(writes[index, 0])] = rows[row, np.uintp(writes[index, 1])]
                index += np.uintp(1)
            if copy_inputs:
                _add_to_row(sums, row, _call_term(function, args, is_indexed, x.copy(), term))
            else:
                _add_to_row(sums, row, _call_term(function, args, is_indexed, x, term))
    for row in range(len(rows)):
        out[row] = sums[row, 0] if combine is None else combine(sums[row], *args)
    return sum_tree[1, 0] if combine is None else 0.0


@cached_njit(forceinline=True)
def _record_and_add_offset(
    tracker: Any, variables: np.ndarray, rows: np.ndarray, values: np.ndarray, offset: float
) -> None:
    """Record the output of `_evaluate_rows`, and convert `values` to objective values."""
    record_evaluations(tracker, variables, rows, values, offset)
    for row in range(len(values)):
        values[row] += offset


@cached_njit(nogil=True)
def run_swarms(
    function: Any,
    combine: Any,
    args: Any,
    is_indexed: Any,
    cache: Any,
    tracker: Any,
    swarms: Any,
    eval_limit: int,
    stop_after_cycle: bool,
) -> bool:
    """Evaluate until the count reaches `eval_limit`. Return whether it stopped after a cycle."""
    while tracker.n_evals < eval_limit:
        variables, rows, values = ask(swarms, min(eval_limit - tracker.n_evals, _MAX_ROWS_PER_CALL))
        offset = _evaluate_rows(
            function, combine, args, is_indexed, cache, tracker, variables, rows, values
        )
        if tell(swarms, tracker, len(rows), offset) and stop_after_cycle:
            return True
    return False


@cached_njit(nogil=True)
def evaluate_candidates(
    function: Any,
    combine: Any,
    args: Any,
    is_indexed: Any,
    cache: Any,
    tracker: Any,
    variables: np.ndarray,
    coordinates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Evaluate the first ``len(out)`` candidates, as in `Evaluator.evaluate_candidates`."""
    stride = _MAX_ROWS_PER_CALL if len(variables) == 1 else 1
    for k in range(0, len(out), stride):
        row_variables, values = variables[k if stride == 1 else 0], out[k : k + stride]
        rows = view_as_matrix(coordinates[k], len(values), coordinates.shape[1])
        offset = _evaluate_rows(
            function, combine, args, is_indexed, cache, tracker, row_variables, rows, values
        )
        _record_and_add_offset(tracker, row_variables, rows, values, offset)


@cached_njit(nogil=True)
def run_turn(
    function: Any,
    combine: Any,
    args: Any,
    is_indexed: Any,
    cache: Any,
    tracker: Any,
    advance: Any,
    state: Any,
    batch: Any,
    eval_limit: int,
) -> bool:
    """Run a search until the count reaches `eval_limit`. Return whether its turn ended."""
    while True:
        if batch.n_told == batch.n_asked:
            advance(state, batch, tracker)
        if batch.n_asked == 0 or tracker.n_evals >= eval_limit:
            return batch.n_asked == 0
        start, n_columns, shares_variables = batch.n_told, batch.n_columns, batch.n_index_rows == 1
        max_rows = _MAX_ROWS_PER_CALL if shares_variables else 1
        n_rows = min(batch.n_asked - start, eval_limit - tracker.n_evals, max_rows)
        variables = batch.variables[0 if shares_variables else start * n_columns :][:n_columns]
        rows = view_as_matrix(batch.coordinates[start * n_columns :], n_rows, n_columns)
        values = batch.values[start : start + n_rows]
        offset = _evaluate_rows(
            function, combine, args, is_indexed, cache, tracker, variables, rows, values
        )
        _record_and_add_offset(tracker, variables, rows, values, offset)
        batch.n_told += n_rows
