"""Support vector data description (thesis sections 3.2.1, 3.3 and 3.4)."""

from thesis_ml.svdd._bandwidth import silverman_sigma
from thesis_ml.svdd._estimator import SVDD

__all__ = ["SVDD", "silverman_sigma"]
