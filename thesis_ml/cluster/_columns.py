"""`prepare_columns`: `TablePreprocessor` on a table's numeric columns, in one call."""

from collections.abc import Sequence

import pandas as pd
from sklearn.utils import Bunch

from thesis_ml.preprocessing import TablePreprocessor


def prepare_columns(
    table: pd.DataFrame,
    columns: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    scale: bool = True,
) -> Bunch:
    """Select a table's numeric measurements, standardize them, and impute their gaps.

    To use categories and dates too, call `thesis_ml.preprocessing.TablePreprocessor` directly.

    Parameters
    ----------
    table : DataFrame
        As `thesis_ml.io.read_table` returns it.
    columns : list of str, optional
        The columns to use, in any letter case. By default the numeric ones, except identifiers,
        constants, and columns that are mostly missing.
    ignore : list of str, optional
        Columns to leave out.
    scale : bool, default=True
        Whether to standardize, as in `TablePreprocessor`.

    Returns
    -------
    prepared : Bunch
        ``data``: the features of the rows that have a value in any used column. ``report``: the
        treatment of each column. ``preprocessor``: the fitted transformer, for new rows.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 2, 3], "name": list("abc"), "kg": [50.0, 60.0, 70.0]})
    >>> prepare_columns(table).report["treatment"].tolist()
    ['left out: an identifier', 'left out: not numbers', 'scaled']
    """
    is_excluded = ~table.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool) & (
        not len(columns)
    )
    # Blank columns are left out, and can still be named in `ignore`.
    numbers = table.astype(dict.fromkeys(table.select_dtypes([bool, "boolean"]), float))
    numbers[table.columns[is_excluded]] = float("nan")
    preprocessor = TablePreprocessor(columns, ignore, scale=scale).set_output(transform="pandas")
    data = preprocessor.fit_transform(numbers)[~preprocessor.find_empty_rows(numbers)]
    report = preprocessor.report_.set_axis(table.columns)
    report.loc[is_excluded, "treatment"] = "left out: not numbers"
    labels = {str(label): label for label in table.columns}
    return Bunch(data=data.rename(columns=labels), report=report, preprocessor=preprocessor)
