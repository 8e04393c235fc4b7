"""Rapid Centroid Estimation. Equation numbers are those of Yuwono et al. (2012)."""
