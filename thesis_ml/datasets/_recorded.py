"""Recorded results of long experiments, and results that the papers publish."""

import json
from pathlib import Path

import pandas as pd
from sklearn.utils import Bunch

from thesis_ml._core.validation import check_choice

_RESULTS_DIRECTORY = Path(__file__).parent / "results"
_PUBLISHED_DIRECTORY = Path(__file__).parent / "published"


def _list_tables(directory: Path) -> list[str]:
    return sorted(path.stem for path in directory.glob("*.csv"))


def load_published(name: str) -> pd.DataFrame:
    """Load a table of published results.

    Parameters
    ----------
    name : {"swarms", "clustering", "annotation", "centroids", "cec2013"}
        "swarms" is the thesis's Tables 2.2 to 2.4, "clustering" its Table 3.1, and "annotation" its
        Tables 4.1 to 4.3. "centroids" is the RCE paper's Table I. "cec2013" is the mean errors of
        SHADE-ILS and MOS on the CEC2013 large-scale suite.

    Returns
    -------
    DataFrame
        The values as published.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology.

    Yuwono, Su, Moulton and Nguyen (2012). Optimization strategies for Rapid Centroid Estimation.

    Examples
    --------
    >>> load_published("swarms").query("function == 'rosenbrock'")["cpso_sl_mean"].tolist()
    [2.79e-05, 0.147, 0.0178, 0.0506]
    """
    check_choice("published table", name, _list_tables(_PUBLISHED_DIRECTORY))
    return pd.read_csv(_PUBLISHED_DIRECTORY / f"{name}.csv", comment="#")


def load_results(name: str) -> Bunch:
    """Load a recorded experiment, with its provenance.

    Parameters
    ----------
    name : str
        The sweep whose grid is ``book/experiments/NAME.yaml``, or "auto.cec2013" or "auto.coco" for
        the runs of ``benchmarks/auto.py``.

    Returns
    -------
    Bunch
        ``frame`` is a DataFrame with one row per recorded item. ``command``, ``grid``, ``versions``
        and ``hardware`` describe the run that produced it.

    Examples
    --------
    >>> load_results("solver-timing").command.startswith("thesis-ml run solver-timing")
    True
    """
    check_choice("recorded result", name, _list_tables(_RESULTS_DIRECTORY))
    provenance = json.loads((_RESULTS_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
    return Bunch(frame=pd.read_csv(_RESULTS_DIRECTORY / f"{name}.csv"), **provenance)
