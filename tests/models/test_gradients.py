"""The JAX effective dimension, against mpmath's numerical derivatives."""

import jax
import mpmath
import numpy as np
import pytest

import freeprob as fp

SPECTRUM = [0.0, 1e-3, 1.0, 3.0, 10.0]


def reference(n, ell, gamma, *spectrum):
    def share(kappa):
        return sum(t / (t + kappa) for t in spectrum) / len(spectrum)

    def equation(u):
        return u - mpmath.log(gamma) - ell * mpmath.log((1 - share(mpmath.exp(u)) / n) / (1 - share(mpmath.exp(u))))

    return share(mpmath.exp(mpmath.findroot(equation, np.log(fp.effective_ridge(SPECTRUM, n, ell, float(gamma))))))


def test_gradients_under_jit_and_vmap():
    cases = [(n, ell, gamma) for n, ell in [(1, 1), (256, 1), (2, 8), (2, 100)] for gamma in (1e-9, 0.01, 1e6)]

    def derivatives(*arguments):
        value, (by_spectrum, by_gamma) = jax.value_and_grad(fp.jax_effective_dimension, (0, 3))(*arguments)
        return [value, by_gamma, *by_spectrum, jax.hessian(fp.jax_effective_dimension, 3)(*arguments)]

    with jax.enable_x64(True):
        ours = np.transpose(jax.jit(jax.vmap(derivatives, (None, 0, 0, 0)))(np.array(SPECTRUM), *np.transpose(cases)))
    orders = [[0] * 6, *np.eye(6, dtype=int).tolist(), [2, 0, 0, 0, 0, 0]]
    with mpmath.workdps(40):
        for row, (n, ell, gamma) in zip(ours, cases, strict=True):
            point = [mpmath.mpf(value) for value in (gamma, *SPECTRUM)]
            theirs = [float(mpmath.diff(lambda *x, n=n, ell=ell: reference(n, ell, *x), point, k)) for k in orders]
            np.testing.assert_allclose(row, theirs, rtol=1e-8)


def test_float32_broadcasting_and_bad_values():
    ell, gamma = np.array([[1], [8]]), np.array([1e-4, 0.1, 10])
    ours = fp.jax_effective_dimension(SPECTRUM, 2, ell, gamma)
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, fp.effective_dimension(SPECTRUM, 2, ell, gamma), rtol=1e-5)
    with pytest.raises(ValueError, match="at least 0"):
        fp.jax_effective_dimension([1, -1], 2, 2, 0.1)
    with pytest.raises(Exception, match="gamma over 1e-15"):
        jax.jit(fp.jax_effective_dimension)(np.ones(2), 2, 2, -1.0).block_until_ready()
