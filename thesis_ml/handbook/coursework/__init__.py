"""Create and grade assignments as a standard nbgrader course."""
