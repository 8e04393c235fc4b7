"""Execution of one notebook over a parameter grid, and collection of its recorded values."""
