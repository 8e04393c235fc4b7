"""What the tests of `read_table` share."""

import warnings

from thesis_ml.io import TableWarning, read_table


def read_content(directory, content, name="a.csv", **options):
    """Return the table and its joined notes, each of which must also have been a warning."""
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with warnings.catch_warnings(record=True, action="always") as issued:
        table = read_table(directory / name, **options)
    # Garbage collection can interleave the warnings of unrelated objects.
    messages = [str(warning.message) for warning in issued if warning.category is TableWarning]
    assert messages == [f"{name}: {note}" for note in table.attrs["notes"]]
    return table, " ".join(table.attrs["notes"])


def get_columns(table):
    """Return the columns as lists, with None for missing values."""
    return table.astype(object).where(table.notna(), None).to_dict("list")
