"""Values that a notebook stores in its outputs, for sweeps and the scorecard to collect.

A payload is stored in the metadata of an output, so it needs no separate file, is saved with the
notebook, and is not compared by nbval.
"""

import json
from typing import Any

lazy from IPython import get_ipython
lazy from IPython.display import publish_display_data

_METADATA_KEY = "thesis_ml"


def _convert_to_builtin(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(
        f"Cannot record a {type(value).__name__}; expected a number, a string, or a list or array "
        "of them."
    )


def publish_payload(kind: str, payload: Any, mime_bundle: dict[str, str]) -> None:
    """Display `mime_bundle` with `payload` in its metadata. Outside IPython, display nothing."""
    # Encoded as one string, because notebook JSON cannot represent NaN or infinity.
    encoded_payload = json.dumps(payload, default=_convert_to_builtin)
    if get_ipython() is not None:
        publish_display_data(mime_bundle, metadata={_METADATA_KEY: {kind: encoded_payload}})


def collect_payloads(content: Any, kind: str) -> list[Any]:
    """Return the payloads of `kind` in an executed notebook, in output order."""
    return [
        json.loads(payloads[kind])
        for cell in content["cells"]
        for output in cell.get("outputs", ())
        if kind in (payloads := output.get("metadata", {}).get(_METADATA_KEY, {}))
    ]


def record(**values: Any) -> None:
    """Record results for the table of a sweep over this notebook. Nothing is displayed.

    Calls that share a name, such as those in a loop, produce one row each. A call that shares no
    name with another describes the whole run, and its values are added to every row.

    Parameters
    ----------
    **values : number, str, bool, None, list or ndarray
        The values, by column name. They are stored as JSON, so arrays and tuples become lists.

    Raises
    ------
    TypeError
        If a value cannot be stored as JSON.

    See Also
    --------
    load_sweep : Load the recorded values of all runs.

    Examples
    --------
    >>> record(n_rows=150)
    >>> for solver, seconds in [("smo", 0.1), ("one-variable", 0.3)]:
    ...     record(solver=solver, seconds=seconds)
    """
    publish_payload("record", values, {})
