"""Read a matrix from a file, and say what was read."""
