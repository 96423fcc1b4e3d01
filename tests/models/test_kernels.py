"""The conjugate and tangent kernels, against closed forms, plain iteration, real gradients and the digits."""

import json
import math
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy.stats import multivariate_normal, wasserstein_distance
from sklearn.datasets import load_digits

import freeprob as fp
from freeprob._cli.main import main
from freeprob._montecarlo.devices import full_precision
from freeprob.models import nngp, ntk
from freeprob.models._activations import NAMED
from freeprob.models._infinite_width import infinite_width, standardised
from freeprob.models._kernel_trials import drawn_weights, sampled_kernel

GRAM = fp.MarchenkoPastur(1)
RELU_VARIANCE = (1 - 1 / np.pi) / 2
RELU_LINEAR = 1 / 4 / RELU_VARIANCE  # β
RELU_SLOPE = 1 / 2 / RELU_VARIANCE  # E σ′²
ROWS = np.random.default_rng(0).normal(size=(12, 4))
both = pytest.mark.parametrize("build", [nngp, ntk])


@pytest.fixture(scope="module")
def digits():
    first = load_digits().data[:500]
    return first - first.mean(axis=0)


def share(law, ridge=0.1):
    return fp.effective_dimension(law, 1, 0, ridge)


def sampled_share(model, d, trials, ridge=0.1):
    values = fp.simulate(model, d, trials=trials, progress=False).eigenvalues
    return (values / (values + ridge)).mean()


def test_the_sampled_kernels_are_those_of_a_real_network():
    def features(matrices):
        h = ROWS
        for matrix in matrices:
            h = jax.nn.silu(h @ matrix) / math.sqrt(matrix.shape[1])
        return h

    @jax.jit
    def drawn(key):
        weights = drawn_weights(key, 4, (5, 3, 6))
        gradients = jax.jacobian(lambda weights: features(weights[:-1]) @ weights[-1])(weights)
        vectors = features(weights[:-1]), jnp.hstack([part.reshape(len(ROWS), -1) for part in gradients])
        ours = [sampled_kernel(weights, ROWS, jax.nn.silu, tangent) for tangent in (False, True)]
        return weights, ours, [rows @ rows.T for rows in vectors]

    with full_precision():
        weights, ours, expected = drawn(jax.random.key(1))
    assert_allclose(ours, expected, atol=1e-12)
    assert set(np.asarray(weights[-1])) == {-1, 1}


def one_layer(name, rho):
    """Φ₁ and E σ′σ′, for inputs of these correlations."""
    kernels = infinite_width(standardised(NAMED[name]), rho, 1, with_tangent=True)
    return kernels.conjugate[1], (kernels.tangent - kernels.conjugate[1]) / rho


RHO = np.array([-1, -0.99999, -0.999, -0.5, 0.01, 0.9, 0.999, 0.99999, 1])


def test_infinite_width_gives_the_arc_cosine_and_arcsine_kernels():
    rest = np.pi - np.arccos(RHO)
    relu = np.array([np.sin(rest) + rest * RHO - 1, rest]) / (2 * np.pi * RELU_VARIANCE)
    assert_allclose(one_layer("relu", RHO), relu, atol=2e-6)
    assert_allclose(one_layer("relu", RHO[3:6]), relu[:, 3:6], atol=1e-12)
    erf = np.array([np.arcsin(2 * RHO / 3), 2 / np.sqrt(9 - 4 * RHO**2)]) / np.arcsin(2 / 3)
    assert_allclose(one_layer("erf", RHO), erf, atol=1e-11)


def test_infinite_width_follows_kinks_away_from_zero():
    inside = [multivariate_normal(cov=[[1, r], [r, 1]]).cdf([1, 1], lower_limit=[-1, -1]) for r in RHO[1:-1]]
    variance = 1 - np.sqrt(2 / np.pi / np.e)
    assert_allclose(one_layer("hard-tanh", RHO[1:-1])[1] * variance, inside, atol=2e-4)


def test_the_nngp_of_linear_layers_is_a_product_of_wisharts():
    x = np.array([0.1, 1, 5])
    assert_allclose(nngp(GRAM, [7, 7], "linear", n=7).prediction.pdf(x), fp.FussCatalan(3).pdf(x), rtol=1e-12)


@pytest.mark.parametrize(("gram", "width"), [(GRAM, 200), (fp.Discrete([0, 2]), 20), (fp.PointMass(1), 50)])
def test_the_ntk_of_one_layer_is_a_free_product(gram, width):
    law = ntk(gram, [width], "relu", n=100).prediction
    product = fp.free_multiply(1 - RELU_LINEAR + RELU_LINEAR * gram, 1 + fp.MarchenkoPastur(100 / width))
    expected = RELU_SLOPE - 1 + product
    x = np.linspace(0, 12, 25) + 0.01
    assert_allclose([law.pdf(x), law.cdf(x)], [expected.pdf(x), expected.cdf(x)], atol=1e-10)
    assert_allclose(law.intervals(), expected.intervals(), atol=1e-11)
    assert_allclose(law.atoms(), expected.atoms(), atol=1e-12)
    assert_allclose(law.moment([1, 2, 3, 4]), expected.moment([1, 2, 3, 4]), rtol=1e-10)


def by_iteration(z, ratios, weights, additions, constant, beta):
    """The transform, by the damped iteration that docs/method.md states."""
    traces = np.zeros(len(ratios), complex)
    for _ in range(300):
        factors, dampings = np.zeros((2, len(ratios) + 1), complex)
        for layer in reversed(range(len(ratios))):
            total = weights[layer] + beta * factors[layer + 1]
            dampings[layer] = 1 - ratios[layer] * total * traces[layer]
            factors[layer] = total / dampings[layer]
        resolvent = np.linalg.inv(z * np.eye(len(constant)) - constant - np.tensordot(factors[:-1], additions, 1))
        own = np.trace(additions @ resolvent, axis1=1, axis2=2) / len(constant)
        traces = (traces + own + beta * np.append(0, traces / dampings[:-1])[:-1]) / 2
    return np.trace(resolvent) / len(constant)


@pytest.mark.parametrize("z", [-0.1, 1 + 0.5j, 6 + 0.2j])
def test_deeper_tangent_kernels_solve_their_equations(z):
    unit = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
    kernels = [unit @ unit.T]
    tangent = kernels[0]
    for _ in range(3):
        rest = np.pi - np.arccos(np.where(np.eye(12), 1, kernels[-1]))
        kernels.append((np.sin(rest) + rest * kernels[-1] - 1) / (2 * np.pi * RELU_VARIANCE))
        tangent = kernels[-1] + tangent * rest / (2 * np.pi * RELU_VARIANCE)
    widths, weights = np.array([30, 8, 20]), RELU_LINEAR ** np.array([2, 1, 0])
    additions = np.array([kernels[1], *(kernels[k] - RELU_LINEAR * kernels[k - 1] for k in (2, 3))])
    constant = tangent - np.tensordot(weights, kernels[1:], 1)
    expected = by_iteration(z, 12 / widths, weights, additions, constant, RELU_LINEAR)
    assert ntk(ROWS, widths, "relu").prediction.cauchy(z) == pytest.approx(expected, rel=1e-7)


@both
def test_orthogonal_rows_give_the_published_formula(build):
    real, published = (build(inputs, [3, 4], "relu", n=10).prediction for inputs in (np.eye(10), [1]))
    x = np.linspace(0.05, 30, 12)
    assert_allclose([real.pdf(x), real.cdf(x)], [published.pdf(x), published.cdf(x)], atol=1e-9)
    assert_allclose(real.atoms(), published.atoms(), atol=1e-9)
    assert real.var() == pytest.approx(published.var())


@pytest.mark.long
def test_the_law_on_real_inputs_is_a_whole_law():
    law = pickle.loads(pickle.dumps(nngp(ROWS, [9, 30], "tanh").prediction))
    levels = np.array([0.1, 0.5, 0.9])
    assert law.cdf(law.ppf(levels)) == pytest.approx(levels, abs=1e-10)
    assert law.expect(lambda x: x / (x + 0.1)) == pytest.approx(share(law), rel=1e-9)
    assert law.expect(np.square) == pytest.approx(law.moment(2), rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "depth", "predicted"), [(nngp, 1, 210.8), (nngp, 3, 311.9), (ntk, 1, 397.3), (ntk, 3, 486.9)]
)
def test_the_digits_effective_dimension_is_within_three_percent_of_real_networks(digits, build, depth, predicted):
    model = build(digits, [1000] * depth, "relu")
    ours = share(model.prediction)
    assert 500 * ours == pytest.approx(predicted, abs=0.05)
    assert ours == pytest.approx(sampled_share(model, 500, trials=2), rel=0.03)
    assert "real inputs" in model.name


@pytest.mark.long
@pytest.mark.parametrize(("depth", "sampled"), [(1, 210.1), (3, 309.3)])
def test_on_the_digits_the_repair_passes_and_the_published_formula_fails(digits, depth, sampled):
    verdict = fp.verify(nngp(digits, [1000] * depth, "relu"))
    assert verdict
    assert 500 * verdict.extrapolated[1] == pytest.approx(sampled, abs=1)
    gram = fp.Discrete.from_data(digits.T / np.linalg.norm(digits, axis=1))
    published = nngp(gram, [1000] * depth, "relu", n=500)
    assert "nearly orthogonal" in published.name
    assert verdict.against(published).pvalue < 1e-6
    assert 500 * share(published.prediction) > 1.2 * sampled


@pytest.mark.long
def test_real_tangent_kernels_follow_their_law_and_not_the_free_sum_of_the_layers():
    verdict = fp.verify(ntk(GRAM, [100, 100], "relu", n=100))
    assert verdict
    layers = [GRAM, *(nngp(GRAM, [100] * depth, "relu", n=100).prediction for depth in (1, 2))]
    free_sum = fp.free_add(*(RELU_LINEAR ** (2 - depth) * law for depth, law in enumerate(layers)))
    shift = sum(RELU_SLOPE**k - RELU_LINEAR**k for k in (1, 2))
    assert verdict.against(free_sum + shift).pvalue < 1e-6


@pytest.mark.long
@pytest.mark.parametrize(("build", "activation"), [(nngp, "tanh"), (ntk, "tanh"), (ntk, "relu")])
def test_the_distance_to_one_network_falls_like_one_over_n(build, activation):
    model = build(GRAM, [1000] * 3, activation, n=1000)
    quantiles = model.prediction.ppf((np.arange(1000) + 0.5) / 1000)
    small, large = (wasserstein_distance(fp.simulate(model, n, trials=4).mean, quantiles) for n in (125, 1000))
    assert large < small / 3
    assert large < 0.08 * model.prediction.mean()


def test_a_verdict_on_real_inputs_states_its_allowance_and_keeps_to_it(tmp_path):
    model = ntk(ROWS, [400], "tanh")
    verdict = fp.verify(model, trials=256)
    assert (verdict.passed, verdict.sizes, verdict.allowance) == (True, (12,), 0.03)
    assert "allows 3% beyond the sampling error" in str(verdict)
    assert verdict.against(1.02 * verdict.extrapolated)
    assert not verdict.against(1.05 * verdict.extrapolated)
    assert len(verdict.plot(tmp_path / "verdict.png").axes) == 2
    with pytest.raises(ValueError, match="tested at that size alone"):
        fp.verify(model, sizes=[8, 16, 32])
    with pytest.raises(ValueError, match="must be 12"):
        fp.simulate(model, 400)


def test_the_command_takes_a_file_s_rows(tmp_path, capsys):
    np.savetxt(tmp_path / "rows.csv", ROWS + 5, delimiter=",")
    flags = ["--data", str(tmp_path / "rows.csv"), "--centre", "--widths", "400", "--json"]
    assert main(["verify", "--model", "ntk", *flags]) == 0
    document = json.loads(capsys.readouterr().out)
    row = document["rows"][1]
    law = ntk(ROWS - ROWS.mean(axis=0), [400], "tanh").prediction
    assert (row["prediction"], row["bias"]) == (pytest.approx(share(law, row["ridge"])), None)
    assert (document["allowance"], document["input"]["shape"]) == (0.03, [12, 4])


@both
@pytest.mark.parametrize(("activation", "rank"), [("relu", 15), ("tanh", 12), ("linear", 4)])
def test_repeated_and_opposite_rows_are_ordinary_data(build, activation, rank):
    model = build(np.vstack([ROWS, 3 * ROWS[:2], -ROWS[2:5]]), [500, 500], activation)
    assert model.prediction.cdf(0) == pytest.approx(1 - rank / 17)
    assert share(model.prediction) == pytest.approx(sampled_share(model, 17, trials=8), rel=0.03)
    assert np.all(np.isfinite(model.prediction.pdf([0.1, 1, 3])))


@both
def test_an_unstable_variance_draws_a_warning(build):
    with pytest.warns(UserWarning, match="variance is unstable: over 20 silu layers"):
        build(GRAM, [100] * 20, "silu", n=50)


def test_a_quantile_in_a_gap_needs_only_the_edge_beside_it():
    law = nngp(ROWS[:3, :2], [900, 900], "tanh").prediction
    found = law.ppf([1 / 3, 2 / 3])
    assert "_support" not in vars(law)
    assert_allclose(found, np.array(law.intervals())[:2, 1], rtol=1e-8)


@pytest.mark.long
def test_eigenvalues_that_fall_to_rounding_do_not_spoil_the_other_quantiles():
    law = nngp(np.random.default_rng(0).normal(size=(40, 2)), [100, 100], "tanh").prediction
    levels = [0.55, 0.61, 0.79, 0.9]  # the first is at 2e-9 of the largest eigenvalue
    assert law.cdf(law.ppf(levels)) == pytest.approx(levels, abs=1e-9)
    with pytest.raises(fp.ConvergenceError, match="float64 cannot tell"):
        law.median()


def test_lengths_and_spare_coordinates_do_not_matter():
    lengths = np.geomspace(1e-200, 1e200, 12)[:, None]
    wide = np.pad(ROWS * lengths, [(0, 0), (0, 40)])
    assert share(ntk(wide, [9, 9], "gelu").prediction) == pytest.approx(share(ntk(ROWS, [9, 9], "gelu").prediction))


def test_an_even_activation_forgets_its_inputs():
    law = ntk(fp.Discrete([0, 2]), [4, 2], jnp.abs, n=1).prediction
    slope = 1 / (1 - 2 / np.pi)
    assert law.support() == pytest.approx((slope + slope**2 + fp.MarchenkoPastur(0.5)).support())


def test_a_deep_tangent_kernel_keeps_its_spread_beside_its_shift():
    law = ntk(GRAM, [1000] * 30, "relu", n=500).prediction
    assert law.mean() == pytest.approx(sum(RELU_SLOPE**k for k in range(31)))
    assert law.cdf(law.median()) == pytest.approx(0.5, abs=1e-8)


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ROWS, [10, 0], "relu"), "widths must be a whole number of at least 1, got 0"),
        ((ROWS, [2.5], "relu"), "widths must be a whole number"),
        ((ROWS, [], "relu"), "1 to 100 layers"),
        ((ROWS, [5] * 101, "relu"), "1 to 100 layers"),
        ((ROWS * (np.arange(12) != 3)[:, None], [5], "relu"), "input number 4, counted from 1, is a zero row"),
        ((ROWS * np.nan, [5], "relu"), "inputs must be a number"),
        ((np.broadcast_to(1.0, (10**9, 3)), [5], "relu"), "may have 4,096 rows"),
        ((np.ones((1000, 3)), [5] * 100, "relu"), "may have 819 rows at depth 100"),
        ((ROWS, [5], jnp.ones_like), "constant"),
        ((ROWS, [5], jnp.sqrt), "not finite"),
        ((ROWS, [5], jnp.reciprocal), "variance is not finite"),
        ((ROWS, [5], lambda x: jnp.exp(x * x)), "variance is not finite"),
        ((ROWS, [5], (special.expit, special.expit)), "its derivative came to"),
        ((ROWS, [5], "relu", 13), "counts its own rows"),
        ((GRAM, [5], "relu"), "needs n"),
        ((2 * GRAM, [5], "relu", 5), "must have mean 1"),
    ],
)
def test_bad_input_is_refused(build, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build(*arguments)


def test_a_step_has_a_conjugate_kernel_but_no_tangent_one():
    assert nngp([1], [10], jnp.sign, n=5).prediction.support() == pytest.approx(fp.MarchenkoPastur(0.5).support())
    with pytest.raises(ValueError, match="jumps"):
        ntk([1], [10], jnp.sign, n=5)
