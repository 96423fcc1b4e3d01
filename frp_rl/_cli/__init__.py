"""The frp-rl command."""
