"""The stages of `read_table`: cells from a file, their layout, and the type of each column."""
