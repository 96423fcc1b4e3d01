"""Words in random matrices, and the test of asymptotic freeness."""
