"""Feature extractors, which map each image to a fixed-length vector."""
