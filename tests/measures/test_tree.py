"""Sums over many atoms, against the same sums term by term in extended precision."""

import numpy as np
import pytest

import freeprob as fp

RNG = np.random.default_rng(0)
SIZE = 3001
SPECTRA = {
    "lognormal": (RNG.lognormal(0, 0.5, SIZE), np.ones(SIZE)),
    "12 decades": (10 ** RNG.uniform(-12, 0, SIZE), np.ones(SIZE)),
    "a power law": (np.arange(1.0, SIZE) ** -3, np.ones(SIZE - 1)),
    "tiny weights": (RNG.uniform(1, 2, SIZE), 10 ** RNG.uniform(-200, 0, SIZE)),
    "ties and near ties": (RNG.integers(1, 9, SIZE) + 2.0**-50 * RNG.integers(0, 200, SIZE), np.ones(SIZE)),
    "narrow and far from 0": (1e9 + RNG.uniform(0, 1, SIZE), np.ones(SIZE)),
    "both signs": (RNG.standard_cauchy(SIZE), np.ones(SIZE)),
}


def term_by_term(law, z):
    points, masses = (np.asarray(values, np.longdouble) for values in law.atoms())
    terms = masses / (z[:, None] - points)
    return terms.sum(axis=1), np.abs(terms).sum(axis=1)


@pytest.mark.parametrize("height", [1e-30, 1e-12, 1e-3, 10])
@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_the_transform_keeps_its_relative_accuracy_near_the_axis(spectrum, height):
    law = fp.Discrete(*spectrum)
    points = law.atoms()[0]
    x = np.concatenate([points[::37], (points[:-1:41] + points[1::41]) / 2, 3 * points[::500]])
    z = x + 1j * height * np.abs(x)
    exact, size = term_by_term(law, z)
    g = law.cauchy(z)
    assert "_tree" in vars(law)
    assert np.abs(g.imag / exact.imag - 1).max() < 2e-14
    assert np.max(np.abs(g - exact) / size) < 2e-14


@pytest.mark.parametrize("name", ["12 decades", "a power law", "tiny weights"])
def test_the_effective_dimension_of_many_atoms(name):
    law = fp.Discrete(*SPECTRA[name])
    points, masses = law.atoms()
    gamma = np.geomspace(1e-14, 1e6, 101)
    exact = (points / (points + gamma[:, None])) @ masses
    assert fp.effective_dimension(law, 1, 1, gamma) == pytest.approx(exact, rel=2e-14, abs=0)
    assert "_tree" in vars(law)
