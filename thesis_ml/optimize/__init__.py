"""Black-box minimization: a default method, and the swarms and theory of thesis chapter 2."""

from thesis_ml.optimize._decomposition.convergence_theory import (
    cut_degrees,
    select_threshold,
    stable_probabilities,
    success_probabilities,
)
from thesis_ml.optimize._decomposition.groups import decompose, log10_search_volume
from thesis_ml.optimize._decomposition.pairwise import learn_interdependence
from thesis_ml.optimize._evaluation.sum_of_terms import SumOfTerms
from thesis_ml.optimize._minimize import minimize
from thesis_ml.optimize._problems.problem import Problem
from thesis_ml.optimize._problems.registry import CEC2005_PROBLEMS, CLASSICAL_PROBLEMS, make_problem

__all__ = [
    "CEC2005_PROBLEMS",
    "CLASSICAL_PROBLEMS",
    "Problem",
    "SumOfTerms",
    "cut_degrees",
    "decompose",
    "learn_interdependence",
    "log10_search_volume",
    "make_problem",
    "minimize",
    "select_threshold",
    "stable_probabilities",
    "success_probabilities",
]
