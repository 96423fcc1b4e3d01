"""The quantiles of a deep Jacobian, beside one sampled network: python benchmarks/models.py"""

import numpy as np
from common import describe_machine, header, row, seconds

import freeprob as fp

if __name__ == "__main__":
    describe_machine(device=True)
    header("weights", "percentiles, s", "one network, s", "speed-up")
    for weights in ("orthogonal", "gaussian"):
        ours = seconds(lambda w=weights: fp.jacobian_law(100, "relu", w).ppf(np.arange(1, 100) / 100), 3)
        sampled = seconds(lambda w=weights: fp.simulate_jacobian(100, "relu", w, d=512, progress=False), 2)
        row(weights, ours, sampled, sampled / ours)
