"""A law keeps the values that it is given, and loses only what is rounding in their own precision."""

import contextlib
import io
import json
import pydoc

import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import eigvalsh
from numpy.testing import assert_allclose
from scipy import sparse

import freeprob as fp
from freeprob._cli.main import main

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def singular_values(matrix):
    return np.linalg.svd(matrix, compute_uv=False)


def normals(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def test_real_negative_values_stay_and_are_refused_where_a_spectrum_must_be_positive():
    hessian = np.r_[np.linspace(-0.01, 0.03, 19990), np.linspace(10, 100, 10)].astype("f4")
    assert fp.Discrete(hessian).cdf(0) == pytest.approx(0.25, abs=1e-3)
    x = normals(1000, 1000)
    shifted = eigvalsh(((x + x.T) / 2000**0.5 + 60).astype("f4"))
    assert_allclose(fp.Discrete(shifted).cdf([-1, 0, 1]), fp.Semicircle().cdf([-1, 0, 1]), atol=0.005)
    for values in (hessian, shifted):
        with pytest.raises(ValueError, match="negative value"):
            fp.effective_dimension(values, 2, 2, 1)


@pytest.mark.parametrize(
    "values",
    [
        [1e-20, 1],
        [1e-17, 1e-16, 1],
        [0, 1e-15, 1],
        [1, 1 + 1e-12],
        [1, 2, 3, 1e16],
        [1e-24, 1e-22, 1],
        np.geomspace(1e-40, 1, 200),
        np.float32([1e-7, 2e-7, 1]),
        np.unique(np.exp(normals(2000)).astype("f4")),
        2**52 + np.arange(3),
    ],
)
def test_values_are_kept(values):
    assert fp.Discrete(values).atoms()[0].tolist() == np.asarray(values, float).tolist()


@both_precisions
@pytest.mark.parametrize("solve", [eigvalsh, singular_values])
def test_a_projection_has_two_atoms(dtype, solve):
    q = np.linalg.qr(normals(60, 50))[0].astype(dtype)
    values = solve(q @ q.T)
    product = fp.free_multiply(values, values)
    assert_allclose(np.array(product.atoms())[:, -1], [1, 2 / 3], rtol=1e-6)
    assert product.cdf(0.9) == pytest.approx(1 / 3)
    assert fp.Discrete(values, np.ones(60)).atoms()[0].size > 2


@both_precisions
def test_the_rank_of_a_covariance_however_it_is_computed(dtype):
    x = normals(50, 200).astype(dtype)
    padded = np.vstack([x, x, x, x])
    covariance = x.T @ x
    for law in (eigvalsh(covariance), singular_values(covariance), singular_values(padded.astype(float)) ** 2):
        assert fp.ridge_risk(law, 0.5, 0).risk == pytest.approx(1 / 7)
    low_rank = normals(300, 50).astype(dtype) @ x
    assert fp.ridge_risk(fp.Discrete.from_data(low_rank), 0.5, 0).risk == pytest.approx(1 / 7)


def test_rounding_below_zero_is_clipped_where_no_gap_marks_it():
    points = np.linspace(0, 1, 100)
    kernel = np.exp(-20 * np.subtract.outer(points, points) ** 2)
    values = eigvalsh(kernel.astype("f4"))
    assert fp.Discrete(values).support()[0] == values[0] < 0
    exact = fp.effective_dimension(eigvalsh(kernel), 2, 2, 0.1)
    assert fp.effective_dimension(fp.Discrete(values) * 2, 2, 2, 0.2) == pytest.approx(exact, rel=1e-5)
    assert fp.free_multiply(values, values).mean() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize(("start", "dtype"), [(1.7e12, "f8"), (1.7e18, "f8"), (1.7e12, "f4")])
@pytest.mark.parametrize("place", [0, 4])
def test_a_column_of_timestamps_does_not_erase_the_others(start, dtype, place):
    others = normals(20_000, 9).astype(dtype)
    times = (start + 1000 * np.arange(20_000)).astype(dtype)
    unit = times.astype(float) / np.linalg.norm(times.astype(float))
    rest = others - np.outer(unit, unit @ others)
    exact = fp.effective_dimension(np.append(eigvalsh(rest.T @ rest), 1e30), 2, 8, 0.01)
    law = fp.Discrete.from_data(np.insert(others, place, times, axis=1))
    assert fp.effective_dimension(law, 2, 8, 0.01) == pytest.approx(exact, rel=1e-5)
    assert 10 * exact == pytest.approx(8.84, abs=0.01)


def test_rows_on_many_scales_match_mpmath():
    data = normals(5, 8) * np.array([[1e-20], [1e20], [1], [1e10], [1e-10]])
    with mpmath.workdps(80):
        exact = sorted(float(value) ** 2 for value in mpmath.svd_r(mpmath.matrix(data.T), compute_uv=False))
    assert_allclose(fp.Discrete.from_data(data).atoms()[0], [0, *exact], rtol=1e-12)


def test_small_float32_values_that_are_real_count_as_in_float64():
    values = np.r_[1e7, np.linspace(0.01, 1, 99)].astype("f4")
    assert fp.ridge_risk(values, 0.5, [0, 0.01]).risk[1] == pytest.approx(
        fp.ridge_risk(values.tolist(), 0.5, 0.01).risk
    )
    data = (300 + 0.001 * normals(2000, 500)).astype("f4")
    assert_allclose(fp.Discrete.from_data(data).atoms(), fp.Discrete.from_data(data.astype(float)).atoms())


@pytest.mark.parametrize("seed", range(4))
def test_one_zero_is_found_whatever_the_sign_of_its_noise(seed):
    z = np.random.default_rng(seed).normal(size=(20, 19))
    exact = fp.ridge_risk(fp.Discrete.from_data(z.T), 1.03, 0).risk
    assert fp.ridge_risk(eigvalsh(z @ z.T), 1.03, 0).risk == pytest.approx(exact)


@pytest.mark.parametrize("size", [300, 49, 100_003])
def test_quantiles_of_equal_masses_land_on_their_atoms(size):
    atoms = np.arange(1, size + 1)
    assert np.array_equal(fp.Discrete(atoms).ppf(atoms / size), atoms)


@given(
    st.integers(0, 10**6), st.integers(4, 40), st.floats(0, 0.8), st.floats(0, 12), st.floats(-4, 0), st.integers(-9, 9)
)
def test_one_spectrum_in_any_form_has_one_effective_dimension(tmp_path_factory, seed, d, nullity, decades, ridge, unit):
    rng = np.random.default_rng(seed)
    exact = 10.0 ** (unit - decades * np.append(0, rng.random(d - 1)))
    exact[d - int(nullity * d) :] = 0
    gamma = 10.0 ** (unit + ridge)
    left, right = (np.linalg.qr(rng.normal(size=(rows, d)))[0] for rows in (2 * d, d))
    path = tmp_path_factory.mktemp("spectrum") / "values.txt"

    def by_the_command(values):
        np.savetxt(path, values, "%s")
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert main(f"predict --n 2 --ell 2 --json --gamma {gamma!r} --eigenvalues {path}".split()) == 0
        return json.loads(out.getvalue())["rows"][0]["d_eff/d"]

    for dtype in (np.float64, np.float32):
        data = (left * exact**0.5 @ right).astype(dtype)
        gram = data.T @ data
        forms = [exact.astype(dtype), eigvalsh(gram), singular_values(gram), singular_values(data) ** 2]
        found = [fp.effective_dimension(fp.Discrete.from_data(data), 2, 2, gamma), by_the_command(eigvalsh(gram))]
        found += [fp.effective_dimension(form, 2, 2, gamma) for form in forms]
        rounding = 10 * np.finfo(dtype).eps * exact[0] / gamma
        assert_allclose(
            found, fp.effective_dimension(fp.Discrete(exact, np.ones(d)), 2, 2, gamma), rtol=0, atol=rounding
        )


def test_inputs_of_other_types_are_taken_or_told_what_to_pass():
    law = fp.Uniform(0, 1)
    assert law.rvs(rng=jax.random.key(1)) == law.rvs(rng=jax.random.PRNGKey(1)) != law.rvs(rng=jax.random.key(2))
    assert len(fp.positive_words(2, 3, size=5, rng=jax.random.key(0))) == 5
    assert fp.Discrete.from_data(sparse.csr_array([[3, 0], [0, 2]])).support() == pytest.approx((4, 9))
    with pytest.raises(ValueError, match="over the limit"):
        fp.Discrete.from_data(sparse.coo_array((10**5, 10**5)))
    with pytest.raises(TypeError, match="real numbers only"):
        1j * law
    for seed in (None, np.random.default_rng(0), jax.random.key(0)):
        with pytest.raises(TypeError, match="seed must be a whole number"):
            fp.simulate(fp.Model(1, lambda rng, d: 1), 2, seed=seed)


@pytest.mark.parametrize("function", [fp.effective_dimension, fp.verify, fp.Law.pdf, fp.models.ridge, fp.freeness_test])
def test_help_shows_a_short_signature(function):
    assert len(pydoc.plain(pydoc.render_doc(function)).partition("->")[0]) < 500
