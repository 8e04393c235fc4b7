import hashlib

import pytest
from coursework_helpers import (
    TINY_SOURCE,
    create_solved_notebook,
    grade_course,
    init_course,
    submit_notebook,
)

from thesis_ml.handbook import derive_seed
from thesis_ml.handbook.cli import main

PERSONALIZED_SOURCE = TINY_SOURCE.replace("[parameters]", "[parameters, isolated-tests]").replace(
    "seed = 0\n",
    """course_seed = 0
```

```{code-cell} ipython3
:tags: [student-id]

student_id = ""
```

```{code-cell} ipython3
:nbgrader: {grade_id: set-up, locked: true}

from thesis_ml.handbook import derive_seed

seed = derive_seed(course_seed, student_id)
""",
)


def test_derive_seed_hashes_course_seed_and_identifier():
    expected = int(hashlib.sha256(b"7 ann").hexdigest()[:8], 16) // 2
    assert derive_seed(7, "Ann ") == expected
    assert len({expected, derive_seed(8, "ann"), derive_seed(7, "bob")}) == 3


def test_derive_seed_warns_of_empty_identifier():
    with pytest.warns(UserWarning, match="student_id is empty"):
        derive_seed(7, " ")


def test_grade_uses_data_of_submitter(tmp_path):
    assert init_course(tmp_path, seed=7, source=PERSONALIZED_SOURCE) == 0
    number_of_ann = f"half = {derive_seed(7, 'ann') / 2}"
    cases = {  # The declared identifier, the answer, and the expected total.
        "ann": ("Ann", number_of_ann, 3),
        "bob": ("Ann", number_of_ann, 1),
        "cai": ("", "half = seed / 2", 3),
        "dee": ("s42", f"half = {derive_seed(7, 's42') / 2}", 1),
    }
    for student, (student_id, answer, _) in cases.items():
        notebook = create_solved_notebook(tmp_path)
        notebook.cells[2].source, notebook.cells[6].source = f"student_id = '{student_id}'", answer
        submit_notebook(tmp_path, student, notebook)
    grades = grade_course(tmp_path)
    assert grades["total"].to_dict() == {student: case[2] for student, case in cases.items()}
    assert "student_id" not in grades["notes"]["ann"]
    assert "graded on the data of 'bob'" in grades["notes"]["bob"]

    (tmp_path / "roster.csv").write_text("Username,Student ID\nann,s40\ndee,s42\n")
    assert main(["coursework", "roster", f"{tmp_path}/course", f"{tmp_path}/roster.csv"]) == 0
    assert grade_course(tmp_path)["total"].to_dict() == {"ann": 3, "bob": 1, "cai": 3, "dee": 3}

    (tmp_path / "submissions/dee.ipynb").rename(tmp_path / "submissions/homework.ipynb")
    assert grade_course(tmp_path)["total"]["homework"] == 1
    (tmp_path / "course/policy.toml").write_text('assignments.tiny.students.homework = "dee"')
    assert grade_course(tmp_path)["total"]["homework"] == 3
