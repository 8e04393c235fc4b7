"""Benchmark problems with known optima."""
