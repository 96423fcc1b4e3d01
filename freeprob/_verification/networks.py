"""The verdicts on attention and on Jacobians."""

import math
from typing import Any

from freeprob._models.activations import Activation
from freeprob._models.attention import attention_law
from freeprob._models.jacobian import network
from freeprob._simulation.convolution import MatrixModel
from freeprob._simulation.networks import attention_draw, jacobian_draw
from freeprob._verification.convolution import verify_spectra
from freeprob._verification.verdict import Verdict


def verify_attention(beta: float, ratio: float = 1, **options: Any) -> Verdict:
    """Test `attention_law` against real softmax matrices. The options, such as `prediction`, are those of `verify_law`.

    >>> verify_attention(0.5).passed
    True
    """
    law = attention_law(beta, ratio)

    def model(d: int) -> MatrixModel:
        draw = attention_draw(beta, ratio, d)
        return MatrixModel(attention_law(beta, d / round(d / ratio)), draw)

    # The entries are lognormal, with a kurtosis near exp(4β²), and a short key is far from Gaussian.
    kurtosis = math.exp(4 * beta**2)
    least = 32 * math.ceil(max(1 + kurtosis / 16, ratio / 2))
    name = f"softmax attention at beta = {beta:g}, ratio = {ratio:g}"
    return verify_spectra(name, law, model, max(1, 1 / ratio) ** 0.5, least, kurtosis, **options)


def verify_jacobian(
    depth: int,
    activation: Activation = "relu",
    weights: str = "orthogonal",
    *,
    variance: float | None = None,
    weight_variance: float | None = None,
    bias_variance: float | None = None,
    **options: Any,
) -> Verdict:
    """Test `jacobian_law` against the Jacobians of real networks. The other options are those of `verify_law`.

    >>> verify_jacobian(2, "relu", "gaussian").passed
    True
    """
    net = network(depth, activation, weights, variance, weight_variance, bias_variance)
    law, called = net.law(), getattr(activation, "__name__", activation)
    scales = "variance {:.3g}, weight variance {:.3g}, bias variance {:.3g}".format(*net[3:])
    name = f"the Jacobian of {net.depth} {called} layers with {weights} weights ({scales})"
    least = 32 * math.ceil(net.depth / 8)  # the corrections go with depth/d
    return verify_spectra(name, law, lambda d: MatrixModel(law, jacobian_draw(net, d)), 1, least, 0, **options)
