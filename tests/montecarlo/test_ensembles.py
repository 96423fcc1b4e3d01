from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.stats import ortho_group

import freeprob as fp
from freeprob.ensembles import Ensemble

KEY = jax.random.key(0)


def agrees(samples, exact):
    return abs(samples.mean() - exact) <= 4 * samples.std() / len(samples) ** 0.5 + 1e-6


def looks_haar(u):
    """Moments that Weingarten calculus gives on O(d)."""
    d, trace = u.shape[-1], np.trace(u, axis1=1, axis2=2)
    return (
        all(agrees(u[:, i, j], 0) and agrees(u[:, i, j] ** 4, 3 / (d * (d + 2))) for i in (0, -1) for j in (0, -1))
        and agrees(trace**2, 1)
        and agrees(np.trace(u @ u, axis1=1, axis2=2), 1)
        and agrees(np.linalg.det(u), 0)
    )


@pytest.mark.parametrize("d", [1, 2, 3, 8])
def test_orthogonal_matrices_are_haar_and_plain_qr_is_not(d):
    assert looks_haar(np.asarray(fp.haar_orthogonal(KEY, d, 20_000), float))
    assert not looks_haar(np.linalg.qr(np.random.default_rng(0).standard_normal((20_000, d, d))).Q)


@pytest.mark.parametrize("d", [2, 5])
def test_unitary_matrices_are_haar(d):
    u = np.asarray(fp.sample_generators(KEY, 20_000, d, "unitary"))
    assert_allclose(u @ u.conj().mT - np.eye(d), 0, atol=1e-5)
    assert agrees(abs(u[:, 0, 0]) ** 4, 2 / (d * (d + 1)))
    assert not agrees(abs(u[:, 0, 0]) ** 4, 3 / (d * (d + 2)))
    assert agrees(u[:, -1, -1] ** 2, 0)
    assert agrees(np.linalg.det(u), 0)
    assert agrees(abs(np.trace(u @ u, axis1=1, axis2=2)) ** 2, 2)


def test_permutations_are_uniform():
    u = np.asarray(fp.sample_generators(KEY, 6000, 3, "permutation"))
    assert (u @ u.mT == np.eye(3)).all()
    assert_allclose(np.unique(u, axis=0, return_counts=True)[1], [1000] * 6, atol=120)


def test_a_long_float32_product_stays_orthogonal():
    q = np.linalg.multi_dot(list(np.asarray(fp.haar_orthogonal(KEY, 1024, 8, dtype=np.float32))))
    assert abs(q.T @ q - np.eye(1024)).max() < 1e-5


def test_one_key_gives_the_same_matrices_in_any_precision_and_under_transformations():
    with jax.enable_x64(True):
        double = np.asarray(fp.haar_orthogonal(KEY, 7, (2, 3)))
    assert_allclose(double @ double.mT - np.eye(7), 0, atol=1e-14)
    mapped = jax.jit(jax.vmap(partial(fp.haar_orthogonal, d=7, shape=(2, 3))))(KEY[None])
    assert_allclose(mapped[0], double, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"), [((0, 4), "JAX key"), ((KEY, 0), "d must be"), ((KEY, 10**6), "draw fewer")]
)
def test_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.haar_orthogonal(*arguments)


@pytest.mark.long
def test_a_user_s_ensemble_serves_wherever_generators_are_drawn():
    copy = Ensemble("copy", lambda key, d, dtype: fp.ensembles.unitary.draw(key, d, dtype))
    for use in (
        lambda ensemble: fp.sample_generators(KEY, 3, 4, ensemble),
        lambda ensemble: fp.simulate_expected_trace("abAB", 3, ensemble, trials=9).mean,
        lambda ensemble: fp.simulate_effective_dimension(fp.FreePoisson(1), 3, 2, 0.1, d=4, ensemble=ensemble).mean,
    ):
        assert_allclose(use(copy), use("unitary"), rtol=1e-5)
    assert fp.expected_trace("abAB", 3, fp.ensembles.permutation) == fp.expected_trace("abAB", 3, "permutation")
    with pytest.raises(ValueError, match="no exact traces are known for the ensemble 'copy'"):
        fp.expected_trace("abAB", 3, copy)


@pytest.mark.long
def test_the_theorem_holds_for_free_generators_and_fails_for_commuting_ones():
    def signs(key, d, dtype):
        return jnp.diag(jax.random.rademacher(key, (d,), dtype))

    def signed_permutation(key, d, dtype):
        first, second = jax.random.split(key)
        return jax.random.permutation(first, signs(second, d, dtype))

    def verdict(draw):
        options = {"ensemble": Ensemble(draw.__name__, draw), "sizes": [16, 32, 64], "trials": 128}
        return fp.verify_effective_dimension([1, 3], 4, 2, 0.05, **options)

    assert verdict(signed_permutation)
    assert verdict(signs).pvalue < 1e-6


@pytest.mark.parametrize(
    ("ensemble", "message"),
    [
        (
            Ensemble("thin", lambda key, d, dtype: jnp.ones((d, 1))),
            r"'thin' must draw a 4×4 matrix at d = 4, got \(4, 1\)",
        ),
        (Ensemble("numpy", lambda key, d, dtype: np.linalg.qr(jax.random.normal(key, (d, d))).Q), "must be pure JAX"),
        (Ensemble("scipy", lambda key, d, dtype: ortho_group.rvs(d)), "freeze one draw"),
        (Ensemble("broken", lambda key, d, dtype: jnp.full((d, d), jnp.nan)), "at d = 4, in trial 0, .* NaN"),
        (lambda key, d, dtype: jnp.eye(d), r"ensembles.Ensemble\(name, draw\)"),
    ],
)
def test_a_bad_ensemble_is_named(ensemble, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.simulate(fp.models.effective_dimension([1], 2, 2, 1, ensemble=ensemble), 4)


def test_hadamard_generators_are_products_of_signs_and_scipy_s_matrix():
    h = hadamard(8) / 8**0.5
    one, two = (np.asarray(fp.sample_generators(KEY, 200, 8, fp.ensembles.hadamard(blocks))) for blocks in (1, 2))
    signs = np.diagonal(h @ one, axis1=1, axis2=2)
    assert_allclose(abs(h @ one) - np.eye(8), 0, atol=1e-6)
    assert agrees(signs.ravel(), 0)
    inner = h @ two  # D₁HD₂
    assert_allclose(abs(inner), 8**-0.5, rtol=1e-5)
    assert (np.linalg.matrix_rank(inner / h, tol=1e-4) == 1).all()
    with pytest.raises(ValueError, match="power of 2, got d = 12"):
        fp.sample_generators(KEY, 1, 12, "hadamard-2")


def test_the_theories_of_other_ensembles_match_the_convolution_engine():
    gamma, nu = np.array([1e-6, 0.1, 1e3]), fp.Discrete([0, 1, 1, 4])
    for ensemble, n, squares in [
        ("gaussian", 3, fp.MarchenkoPastur(1)),
        ("hadamard-1", 4, fp.Discrete([0, 1, 4], [6, 8, 2])),
        ("hadamard-1", 3, fp.Discrete([1 / 3, 3], [6, 2])),
    ]:
        exact = -fp.free_multiply(nu, fp.free_multiply_power(squares, 3)).psi((-1 + 1e-12j) / gamma).real
        assert_allclose(fp.effective_dimension(nu, n, 3, gamma, ensemble=ensemble), exact, rtol=1e-10)
        assert_allclose(fp.models.ridge_for_dimension(nu, n, 3, exact[1:], ensemble=ensemble), gamma[1:], rtol=1e-9)


@pytest.mark.long
@pytest.mark.parametrize(
    ("ensemble", "like_haar"), [("gaussian", False), ("hadamard-1", False), ("hadamard-2", True), ("hadamard-3", True)]
)
def test_each_ensemble_follows_its_own_theory(ensemble, like_haar):
    setting = fp.FreePoisson(1), [[16], [4], [2]], [[2], [4], [8]], [1e-3, 0.1]
    verdict = fp.verify(fp.models.effective_dimension(*setting, ensemble=ensemble))
    assert verdict
    assert not verdict.against(1.03 * verdict.prediction)
    assert verdict.against(fp.effective_dimension(*setting)).passed == like_haar


def test_words_are_not_reduced_in_matrices_that_are_not_unitary():
    with pytest.raises(ValueError, match="not I in the ensemble 'gaussian'"):
        fp.simulate_expected_trace("aAaA", 8, "gaussian")
