"""Synchronization of the jupytext pairs, and the HTML build."""
