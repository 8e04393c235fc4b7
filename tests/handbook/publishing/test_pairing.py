import os

import nbformat
import pytest
from helpers import read_printed_text

from thesis_ml.handbook.publishing.pairing import has_outputs, is_synchronized, refresh_pairs
from thesis_ml.handbook.publishing.site import build_book

MARKDOWN = """\
---
kernelspec: {name: python3, display_name: Python 3, language: python}
---

# A chapter

```{code-cell} ipython3
from constants import FACTOR
print(FACTOR * 7)
```
"""


@pytest.fixture
def pair(tmp_path):
    for directory in ("book/reference", "notebooks"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "book/conf.py").touch()
    (tmp_path / "notebooks/constants.py").write_text("FACTOR = 6")
    (tmp_path / "book/01-a.md").write_text(MARKDOWN)
    assert refresh_pairs(tmp_path, ["a"], 1)
    return tmp_path / "book/01-a.md", tmp_path / "notebooks/01-a.ipynb"


def test_refresh_pairs_follows_newer_file(pair, tmp_path):
    markdown_path, notebook_path = pair
    assert is_synchronized(*pair) and has_outputs(notebook_path)
    assert read_printed_text(notebook_path) == "42\n"
    assert "papermill" not in notebook_path.read_text() + markdown_path.read_text()

    notebook = nbformat.read(notebook_path, 4)
    notebook.cells[1] = nbformat.v4.new_code_cell("print(43)")
    nbformat.write(notebook, notebook_path)
    os.utime(markdown_path, (0, 0))
    assert not is_synchronized(*pair) and not has_outputs(notebook_path)
    assert refresh_pairs(tmp_path, [], 1)
    assert "print(43)" in markdown_path.read_text()
    assert read_printed_text(notebook_path) == "43\n"

    notebook_path.unlink()
    assert not is_synchronized(*pair)


@pytest.mark.parametrize("source", ["1 / 0", "raise SystemExit(0)"])
def test_refresh_pairs_and_build_book_write_nothing_on_failure(source, pair, tmp_path):
    original_contents = [path.read_bytes() for path in pair]
    (tmp_path / "notebooks/constants.py").write_text(source)
    assert not refresh_pairs(tmp_path, [], 1)
    assert [path.read_bytes() for path in pair] == original_contents
    assert not build_book(tmp_path, 1)
    assert not (tmp_path / "build/source").exists()
