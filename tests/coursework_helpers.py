"""A minimal assignment, and functions that create and grade a course."""

import nbformat
import pandas as pd

from thesis_ml.handbook.cli import main
from thesis_ml.handbook.coursework.assignment import is_solution_cell

TINY_SOURCE = """\
---
kernelspec: {name: python3, display_name: Python 3, language: python}
---

Double a number, and then halve one.

```{code-cell} ipython3
:tags: [parameters]

seed = 0
```

```{code-cell} ipython3
:nbgrader: {grade_id: double, solution: true}

def double(x):
    ### BEGIN SOLUTION
    return x + x
    ### END SOLUTION
```

```{code-cell} ipython3
:nbgrader: {grade_id: doubles, grade: true, locked: true, points: 1}

assert double(1) == 2, "double(1) is not 2"
### BEGIN HIDDEN TESTS
assert double(seed + 31415) == 2 * seed + 62830
### END HIDDEN TESTS
```

```{code-cell} ipython3
:nbgrader: {grade_id: halve, solution: true}

### BEGIN SOLUTION
half = seed / 2
### END SOLUTION
```

```{code-cell} ipython3
:nbgrader: {grade_id: halves, grade: true, locked: true, points: 2}

assert half == seed / 2
```

+++ {"nbgrader": {"grade_id": "why", "grade": true, "solution": true, "points": 4}}

Because.
"""


def init_course(directory, seed=6, source=TINY_SOURCE):
    (directory / "sources").mkdir(exist_ok=True)
    (directory / "sources/tiny.md").write_text(source)
    arguments = ["--seed", str(seed), *(["--from", str(directory / "sources")] if source else [])]
    return main(["coursework", "init", str(directory / "course"), *arguments])


def grade_course(directory, *arguments):
    paths = str(directory / "course"), str(directory / "submissions")
    assert main(["coursework", "grade", *paths, *arguments]) == 0
    return pd.read_csv(directory / "course/grades.csv", keep_default_na=False).set_index("id")


def create_solved_notebook(directory, name="tiny"):
    """Return the released notebook with the reference solutions filled in."""
    release, source = (
        nbformat.read(directory / f"course/{step}/{name}/{name}.ipynb", 4)
        for step in ("release", "source")
    )
    for cell, source_cell in zip(release.cells, source.cells, strict=True):
        if is_solution_cell(cell):
            cell.source = source_cell.source
    return release


def submit_notebook(directory, student, notebook):
    (directory / "submissions").mkdir(exist_ok=True)
    nbformat.write(notebook, directory / "submissions" / f"{student}.ipynb")


def read_feedback(directory, student, name="tiny"):
    return (directory / f"course/feedback/{student}/{name}/{name}.html").read_text()
