"""Nearest-neighbor graphs, minimum spanning trees, and their partitions."""
