"""`AutoClustering`: subsample, generate candidate partitions, score and test them, and select one."""
