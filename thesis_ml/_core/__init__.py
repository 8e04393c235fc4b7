"""Validation, compilation and numerical building blocks that several packages share."""
