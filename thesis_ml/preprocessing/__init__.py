"""Convert a table of numbers, categories and dates to features on which distances make sense."""

from thesis_ml.preprocessing._table_preprocessor import TablePreprocessor

__all__ = ["TablePreprocessor"]
