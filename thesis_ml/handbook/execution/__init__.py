"""Execution of notebooks in monitored Jupyter kernels."""
