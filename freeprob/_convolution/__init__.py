"""Free convolution, by subordination."""
