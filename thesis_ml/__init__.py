"""The library under the thesis-ml handbook. Import from its packages, such as `thesis_ml.svdd`."""

__version__ = "0.3.0"
