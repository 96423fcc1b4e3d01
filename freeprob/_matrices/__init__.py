"""Random matrices and their decompositions, in JAX."""
