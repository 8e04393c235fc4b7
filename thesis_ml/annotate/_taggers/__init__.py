"""Taggers, which learn to predict words from feature vectors."""
