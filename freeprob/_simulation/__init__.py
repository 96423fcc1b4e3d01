"""Monte Carlo on batched JAX matrices."""
