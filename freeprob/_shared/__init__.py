"""Plumbing that knows no mathematics of ours. It is what `frp_rl` may import privately."""
