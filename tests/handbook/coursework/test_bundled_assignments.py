import re

import nbformat
import pytest
from coursework_helpers import (
    create_solved_notebook,
    grade_course,
    init_course,
    submit_notebook,
)
from helpers import ROOT

from thesis_ml.handbook.coursework.assignment import read_assignments

# Mutations of each reference solution: original code, replacement, and the tests expected to fail.
MUTATIONS = {
    "capstone": {
        "repeats": ("distances[selected] = np.inf", "pass", {"2-no-repeats"}),
        "underflow": (
            "(squared_distances - squared_distances.min(axis=1, keepdims=True))",
            "squared_distances",
            {"3-narrow"},
        ),
        "first-rows": (
            "select_representatives(X, RCE(60, random_state=seed).fit(X).cluster_centers_)",
            "np.arange(60)",
            {"5-chosen"},
        ),
        "transposed": ("for b in (0, bias)\n    ]\n)", "for b in (0, bias)]).T", {"5-results"}),
    },
    "clustering": {
        "swapped": ("(1 - s) * cov1 + s * cov2", "s * cov1 + (1 - s) * cov2", {"2-chernoff"}),
        "underflow": (
            "np.linalg.slogdet(cov)[1]",
            "np.log(np.linalg.det(cov))",
            {"2-many-columns"},
        ),
        "no-chains": (
            "labels[np.isin(labels, labels[is_adjacent])]",
            "labels[is_adjacent]",
            {"3-chains"},
        ),
        "empty-cluster": (", minlength=len(centers)", "", {"4-idle-centre"}),
        "unweighted": ("counts.sum() / len(labels) *", "1 / len(set(labels)) *", {"5-entropy"}),
    },
    "annotation": {
        "overflow": (".astype(float), B[None, :, :].astype(float)", ", B[None]", {"2-counts"}),
        "global-shift": (
            "exponents.max(axis=1, keepdims=True)",
            "exponents.max()",
            {"3-underflow"},
        ),
        "transposed": ("+= np.log(P[best_word])", "+= np.log(P[:, best_word])", {"4-greedy"}),
        "ignores-rejected": (" + np.log(1 - P[rejected]).sum(axis=0)", "", {"4-rejected"}),
        "all-words": ("axis=0), Y_true.any(axis=0)", "axis=0), slice(None)", {"5-absent-words"}),
        "five-words": ("model.predict(X_unseen, 3)", "model.predict(X_unseen)", {"6-strange"}),
    },
    "swarms": {
        "swapped": ("c1 * r1 * (personal_best - x)", "c1 * r2 * (personal_best - x)", {"2-flight"}),
        "no-velocity-reset": ("np.where(is_in_bounds, v, 0.0)", "v", {"2-walls"}),
        "transposed": ("(1 - Q * F)", "(1 - Q.T * F)", {"3-recursion", "3-tiny"}),
        "cancellation": ("rows.append(P)", "rows.append(1 - (1 - P))", {"3-tiny"}),
        "theory-library": (
            "    rows, F = [],",
            "    from thesis_ml import optimize\n"
            "    return optimize.success_probabilities(q, None, n_cycles, groups=groups)\n"
            "    rows, F = [],",
            {"3-recursion", "3-tiny"},
        ),
        "ties": ("sign_before * sign_after < 0", "sign_before * sign_after <= 0", {"4-ties"}),
        "stale": ("= A[group] @ x -", "= A[group] @ context -", {"5-in-turn"}),
        "radius": ("np.eye(6) - np.linalg.solve(np.diag", "np.linalg.solve(np.diag", {"6-radii"}),
    },
    "svdd": {
        "no-factor-2": (
            "-squared_distances / (2 * sigma**2)",
            "-squared_distances / sigma**2",
            {"2-kernel", "2-far-from-origin"},
        ),
        "expanded": (
            "((A[:, None, :] - B[None, :, :]) ** 2).sum(axis=2)",
            "(A**2).sum(1)[:, None] - 2 * A @ B.T + (B**2).sum(1)",
            {"2-far-from-origin"},
        ),
        "unit-diagonal": (
            "(2 * (K[i, i] + K[j, j] - 2 * K[i, j]))",
            "(4 * (1 - K[i, j]))",
            {"3-step"},
        ),
        "negative-beta": (
            "min(unclipped, upper[i] - beta[i], beta[j])",
            "min(unclipped, upper[i] - beta[i])",
            {"3-bounds"},
        ),
        "uniform-initialization": (
            "beta = upper / upper.sum()",
            "beta = np.full(len(K), 1 / len(K))",
            {"4-any-kernel"},
        ),
        "library": (
            "beta = upper / upper.sum()",
            "return SVDD(kernel='precomputed', C=1, tol=1e-9).fit(K, None, upper).beta_",
            {"4-equal-bounds", "4-any-kernel"},
        ),
        "one-dimensional": ("(X.shape[1] / 2)", "0.5", {"5-density"}),
        "includes-bounded": (
            "(beta > 1e-9) & (beta < upper - 1e-9)",
            "beta > 1e-9",
            {"5-threshold"},
        ),
        "unweighted": (
            "fit(X, sample_weight=weights) for bandwidth",
            "fit(X) for bandwidth",
            {"6-support-share", "6-flagged-share"},
        ),
        "other-seed": (
            "models = [",
            "seed += 1; X, weights, X_test = make_student_data()\nmodels = [",
            {"6-support-share", "6-flagged-share"},
        ),
    },
}


@pytest.mark.parametrize("name", [path.stem for path in ROOT.glob("book/coursework/*.md")])
def test_bundled_assignment_detects_mutations(tmp_path, name):
    assert init_course(tmp_path, seed=2027, source="") == 0
    assignment = read_assignments(tmp_path / "course")[name]
    release_path = tmp_path / f"course/release/{name}/{name}.ipynb"
    assert "seed: int = 2027" in release_path.read_text()
    assert not re.search(
        r"SOLUTION|HIDDEN|Marking guide|_expected|_hint|\"output_type\"", release_path.read_text()
    )

    submit_notebook(tmp_path, "blank", nbformat.read(release_path, 4))
    submit_notebook(tmp_path, "reference", create_solved_notebook(tmp_path, name))
    for student, (original, replacement, _) in MUTATIONS[name].items():
        notebook = create_solved_notebook(tmp_path, name)
        (cell,) = [cell for cell in notebook.cells if original in cell.source]
        cell.source = cell.source.replace(original, replacement)
        submit_notebook(tmp_path, student, notebook)

    grades = grade_course(tmp_path, "--timeout", "120")
    assert grades.loc["blank", ["total", "awaiting_points"]].tolist() == [0, 0]
    assert grades["total"]["reference"] + grades["awaiting_points"]["reference"] == 100
    for student, (_, _, expected) in MUTATIONS[name].items():
        failed_ids = {
            grade_id
            for grade_id in assignment.max_scores
            if grades[f"{name}:{grade_id}"][student] in (0, "0.0")
        }
        assert (student, failed_ids) == (student, expected)
