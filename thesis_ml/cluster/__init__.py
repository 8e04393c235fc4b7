"""Clustering: thesis chapter 3, Rapid Centroid Estimation, and `AutoClustering`."""

from thesis_ml.cluster._auto.estimator import AutoClustering
from thesis_ml.cluster._columns import prepare_columns
from thesis_ml.cluster._hia import HIA, Restart
from thesis_ml.cluster._metrics import (
    bhattacharyya,
    entropy,
    labelling_error,
    misclassification,
    purity,
    separation,
)
from thesis_ml.cluster._rce.estimator import RCE, RCEState
from thesis_ml.cluster._svc.estimator import SupportVectorClustering
from thesis_ml.cluster._table_model import TableModel

__all__ = [
    "HIA",
    "RCE",
    "AutoClustering",
    "RCEState",
    "Restart",
    "SupportVectorClustering",
    "TableModel",
    "bhattacharyya",
    "entropy",
    "labelling_error",
    "misclassification",
    "prepare_columns",
    "purity",
    "separation",
]
