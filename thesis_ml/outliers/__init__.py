"""Outlier and novelty detection in tables of unscaled numeric columns."""

from thesis_ml.outliers._estimator import OutlierDetector

__all__ = ["OutlierDetector"]
