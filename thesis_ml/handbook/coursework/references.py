"""Decide when a student's failed answer is replaced by its reference version."""

import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field

lazy from IPython.core.inputtransformer2 import TransformerManager

from thesis_ml.handbook.coursework.assignment import (
    Assignment,
    get_grade_id,
    is_solution_cell,
    is_test_cell,
)
from thesis_ml.handbook.notebooks.content import get_code_cells


@dataclass
class Answer:
    """A global name that a solution cell defines.

    `cell_count` is the number of non-test code cells up to its definition. `test_ids` are the tests
    that read it, directly or through a provided function. Its reference version is available only
    after the last of them, so it cannot earn their points.
    """

    cell_count: int
    is_function: bool
    test_ids: list[str] = field(default_factory=list)


def find_answers(assignment: Assignment) -> dict[str, Answer]:
    """Return the answers of `assignment`, by name."""
    answers: dict[str, Answer] = {}
    names_read_by_provided: dict[str, set[str]] = {}
    cell_count = 0
    for cell in get_code_cells(assignment.source):
        table = _build_symbol_table(cell["source"])
        cell_count += not is_test_cell(cell)
        symbols = [symbol for symbol in table.get_symbols() if symbol.is_assigned()]
        if is_solution_cell(cell):
            for symbol in symbols:
                answer = answers.setdefault(symbol.get_name(), Answer(0, False))
                answer.cell_count = cell_count
                answer.is_function = any(
                    namespace.get_type() == "function" for namespace in symbol.get_namespaces()
                )
            continue
        for symbol in symbols:
            names_read_by_provided[symbol.get_name()] = {
                name for scope in symbol.get_namespaces() for name in _iterate_global_reads(scope)
            }
        if is_test_cell(cell):
            names: set[str] = set()
            new_names = set(_iterate_global_reads(table))
            while new_names:
                names |= new_names
                new_names = {
                    read for name in new_names for read in names_read_by_provided.get(name, ())
                } - names
            for name in names & answers.keys():
                answers[name].test_ids.append(get_grade_id(cell))
    return answers


def _build_symbol_table(source: str) -> symtable.SymbolTable:
    try:
        return symtable.symtable(TransformerManager().transform_cell(source), "<cell>", "exec")
    except SyntaxError:
        return symtable.symtable("", "<cell>", "exec")


def _iterate_global_reads(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _iterate_global_reads(child)
