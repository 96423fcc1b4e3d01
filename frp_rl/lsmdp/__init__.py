"""Linearly solvable MDPs (Todorov, 2006), and the talk's experiment on them."""

from frp_rl.lsmdp._experiment import Errors, experiment
from frp_rl.lsmdp._prediction import edge_survival, predicted_kl
from frp_rl.lsmdp._solver import Solution, graph, solve

__all__ = ["Errors", "Solution", "edge_survival", "experiment", "graph", "predicted_kl", "solve"]
