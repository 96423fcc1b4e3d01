"""The spectrum of softmax attention."""

from scipy.special import hyp1f1

from freeprob._checks import positive, require, single
from freeprob._convolution.operations import free_multiply
from freeprob._measures.law import Law
from freeprob._measures.named import MarchenkoPastur


def attention_law(beta: float, ratio: float = 1) -> Law:
    """The limit law of the squared singular values of √N·(A − 11ᵀ/N), for A = softmax(β·QKᵀ/√k) by rows.

    Q and K are N×k standard Gaussian, and ratio = N/k. The law is (θ₁ − θ₂ + θ₂·MP(ratio)) ⊠ MP(1), with
    θ₁ = exp(β²) − 1 and θ₂ = β² (arXiv:2510.06685). It describes matrices with N well above exp(4β²).

    >>> round(attention_law(1).support()[1], 6)  # Marchenko–Pastur of the same mean ends at 6.873
    9.009543
    """
    value = positive("beta", beta)
    require("beta", value, (value >= 1e-20) & (value <= 6), "between 1e-20 and 6")
    linear = single("beta", value) ** 2
    nonlinear = linear**2 / 2 * hyp1f1(1, 3, linear)  # θ₁ − θ₂, without cancellation
    return free_multiply(nonlinear + linear * MarchenkoPastur(ratio), MarchenkoPastur(1))
