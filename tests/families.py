"""Samplers of matrices that are, and are not, asymptotically free. The benchmark shares them."""

import math

import numpy as np
from scipy.stats import ortho_group


def goe(rng, d):
    x = rng.standard_normal((d, d))
    return (x + x.T) / math.sqrt(2 * d)


def fixed(number, d):
    return goe(np.random.default_rng([number, d]), d)


def haar(rng, d):
    return ortho_group.rvs(d, random_state=rng)


def permutation(rng, d):
    return np.eye(d)[rng.permutation(d)]


def ramp(d):
    return np.diag(np.linspace(0, 1, d))


def conjugates(matrix, rotation):
    return matrix, rotation @ matrix @ rotation.conj().T


def tensor_factors(rng, d):
    identity = np.eye(side := math.isqrt(d))
    return np.kron(goe(rng, side), identity), np.kron(identity, goe(rng, side))


def spiked(rng, matrix, spikes=1, size=1):
    directions = rng.standard_normal((len(matrix), spikes))
    return matrix + size * directions @ directions.T


FREE = {
    "independent GOE matrices": lambda rng, d: (goe(rng, d), goe(rng, d)),
    "GOE with a fixed diagonal": lambda rng, d: (goe(rng, d), ramp(d)),
    "D with UDUᵀ": lambda rng, d: conjugates(ramp(d), haar(rng, d)),
    "independent Haar matrices": lambda rng, d: (haar(rng, d), haar(rng, d)),
    "independent permutations": lambda rng, d: (permutation(rng, d), permutation(rng, d)),
    "two fixed matrices": lambda _, d: (fixed(0, d), fixed(1, d)),
    "fixed matrices with dropout": lambda rng, d: (fixed(0, d), fixed(1, d) * (rng.random((d, d)) > 0.1)),
    "entries that are not centred": lambda rng, d: rng.random((2, d, d)),
    "independent GOE matrices with spikes": lambda rng, d: [spiked(rng, goe(rng, d)) for _ in "ab"],
}
# With the witness that each should get.
NOT_FREE = {
    "independent diagonals": (lambda rng, d: [np.diag(x) for x in rng.standard_normal((2, d))], "a b a b"),
    "D with PDPᵀ": (lambda rng, d: conjugates(ramp(d), permutation(rng, d)), "a b a b"),
    "U with U²": (lambda rng, d: (u := haar(rng, d), u @ u), "aa B"),
    "A⊗I with I⊗B": (tensor_factors, "a b a b"),
    "GOE A with 0.2A + GOE": (lambda rng, d: (a := goe(rng, d), 0.2 * a + goe(rng, d)), "a b"),
    "A with iA": (lambda rng, d: (a := goe(rng, d), 1j * a), "a b"),
    "A and B with AB + BA": (lambda rng, d: (a := goe(rng, d), b := goe(rng, d), a @ b + b @ a), "a b c"),
}
