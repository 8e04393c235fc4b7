"""The search algorithms that the methods of `minimize` are built from."""
