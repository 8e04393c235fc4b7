"""Evaluation of candidates: in Python, on worker processes or in compiled code."""
