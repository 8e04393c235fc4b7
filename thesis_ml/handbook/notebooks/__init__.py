"""Notebook files: lookup, contents, parameters and recorded values."""
