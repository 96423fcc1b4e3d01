"""The Fisher information for one input, against closed forms and the gradients of real networks."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import wasserstein_distance

import freeprob as fp
from freeprob._matrices.random import gaussian
from freeprob._matrices.routes import on_cpu
from freeprob._montecarlo.devices import full_precision
from freeprob.models import _fisher, fisher
from freeprob.models._network import drawn_layer


def test_the_trial_is_the_gram_matrix_of_the_gradients_in_all_weights():
    d, depth, key = 5, 3, jax.random.key(0)
    with full_precision():
        scales = jnp.array([0.8, 1.2, 0.3])
        ours = _fisher._trial(key, route=on_cpu, depth=depth, scales=scales, d=d, function=jnp.tanh)
        input_key, layer_key = jax.random.split(key)
        layers = [drawn_layer(jax.random.fold_in(layer_key, k), on_cpu, scales, d, "orthogonal") for k in range(depth)]
        matrices, biases = map(jnp.array, zip(*layers, strict=True))

        def outputs(matrices):
            h = 0.8 * gaussian(input_key, (d,), float)
            for matrix, bias in zip(matrices, biases, strict=True):
                h = matrix @ jnp.tanh(h) + bias
            return h

        gradients = np.asarray(jax.jit(jax.jacobian(outputs))(matrices)).reshape(d, -1)
    assert_allclose(ours, np.linalg.eigvalsh(gradients.T @ gradients / d)[-d:], rtol=1e-10)


def test_a_linear_network_adds_up_its_layers():
    assert fisher(4, "linear", weight_variance=2, input_variance=3).prediction.support() == pytest.approx((96, 96))


def test_two_relu_layers_have_two_atoms():
    assert_allclose(fisher(2).prediction.atoms(), [[0.5, 1.5], [0.5, 0.5]])


@pytest.mark.parametrize("depth", [5, 20])
def test_under_isometry_it_gathers_at_a_largest_value_that_grows_with_depth(depth):
    law = fisher(depth, "hard-tanh", variance=0.1).prediction
    saturated = math.erfc(1 / 0.2**0.5)
    locations, masses = law.atoms()
    assert masses[-1] == pytest.approx(1 - (depth - 1) * saturated)
    assert locations[-1] == pytest.approx(depth * 0.1, rel=0.02)
    assert law.sf(locations[-1]) == 0


@pytest.mark.long
def test_a_deep_relu_network_keeps_its_digits():
    law = fisher(40).prediction
    assert (law.mean(), law.expect(np.square) - law.mean() ** 2) == pytest.approx((20, law.var()), rel=1e-9)


@pytest.mark.long
def test_one_wide_network_is_close_to_the_law():
    model = fisher(4, "tanh")
    quantiles = model.prediction.ppf((np.arange(1000) + 0.5) / 1000)
    sampled = fp.simulate(model, 1000, trials=4).mean
    assert wasserstein_distance(sampled, quantiles) / model.prediction.mean() < 0.02


@pytest.mark.long
def test_real_networks_follow_the_law_and_not_a_free_sum_of_their_layers():
    verdict = fp.verify(fisher(4))
    assert verdict
    layers = [0.5 * fp.jacobian_law(depth) for depth in (1, 2, 3)]
    assert verdict.against(0.5 + fp.free_add(*layers)).pvalue < 1e-6


def test_the_depth_is_limited():
    with pytest.raises(ValueError, match="depth must be at most 100"):
        fisher(101)
