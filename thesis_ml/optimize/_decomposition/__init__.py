"""Groups of interacting variables: their representation, learning and convergence theory."""
