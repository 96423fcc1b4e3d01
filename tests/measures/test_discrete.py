import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import freeprob as fp


def test_distribution():
    law = fp.Discrete([3, 0, 1, 3], [1, 2, 3, 4])
    assert_allclose(law.atoms(), [[0, 1, 3], [0.2, 0.3, 0.5]])
    assert_allclose(law.cdf([-1, 0, 2, 3]), [0, 0.2, 0.5, 1])
    assert law.ppf([0, 0.2, 0.21, 0.5, 1]).tolist() == [0, 0, 1, 1, 3]
    assert (law.pdf(1), law.intervals(), law.support()) == (0, [], (0, 3))
    assert_allclose([law.mean(), law.var()], [1.8, 1.56])


def test_cumulants_of_a_coin_are_signed_catalan_numbers():
    assert_allclose(fp.Discrete([-1, 1]).free_cumulant(np.arange(1, 9)), [0, 1, 0, -1, 0, 2, 0, -5])
    assert_allclose(fp.Discrete([-1, 1]).free_cumulant(200), -float(math.comb(198, 99) // 100), rtol=1e-14)


def test_s_transform_of_a_projection():
    z = np.array([-0.29, -0.1, 5, 0.1 + 0.1j])
    assert_allclose(fp.Discrete([0, 1], [0.7, 0.3]).s_transform(z), (1 + z) / (0.3 + z), rtol=1e-12)


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=8), st.integers(-9, 9), st.floats(-0.99, 0.5))
def test_transforms_do_not_depend_on_units(points, power, z):
    law, scaled = fp.Discrete(points), fp.Discrete(np.multiply(points, 10.0**power))
    assert_allclose(scaled.s_transform(z) * 10.0**power, law.s_transform(z), rtol=1e-11)
    assert_allclose(scaled.r_transform(z / 10.0**power), law.r_transform(z) * 10.0**power, rtol=1e-11)


@pytest.mark.parametrize("shape", [(30, 5), (4, 9)])
def test_from_data_is_the_spectrum_of_the_gram_matrix(shape):
    data = np.random.default_rng(0).standard_normal(shape)
    law, d = fp.Discrete.from_data(data), shape[1]
    assert_allclose(law.ppf((np.arange(d) + 0.5) / d), np.linalg.eigvalsh(data.T @ data), atol=1e-12)
    assert_allclose(law.cdf(0), max(1 - shape[0] / d, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "non-empty"),
        ((np.eye(2),), "from_data"),
        (([1, np.inf],), "finite"),
        (([1, 2], [1, -1]), "non-negative"),
        (([1, 2], [1]), "shape of points"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        fp.Discrete(*arguments)
