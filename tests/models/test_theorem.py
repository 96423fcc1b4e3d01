import numpy as np
import pytest

import freeprob as fp

GAMMA = np.geomspace(1e-4, 1e-1, 10)
pytestmark = pytest.mark.slow


@pytest.mark.long
def test_the_papers_grid_passes_and_every_value_would_fail_three_percent_off():
    verdict = fp.verify_effective_dimension(fp.FreePoisson(1), [[256], [16], [4], [2]], [[1], [2], [4], [8]], GAMMA)
    assert verdict.passed
    assert (verdict.bias < 0).all()
    for factor in (0.97, 1.03):
        assert (abs(verdict.extrapolated - factor * verdict.prediction) > verdict.tolerance).all()


@pytest.mark.long
@pytest.mark.parametrize(
    ("nu", "options"),
    [
        (fp.FreePoisson(0.25), {"c": 0.25}),
        (fp.FreePoisson(4), {"c": 4}),
        (fp.Discrete([0, 0, 1, 3, 10]), {"trials": 64}),
        (fp.Uniform(0, 1), {"trials": 64}),
        (fp.PointMass(1), {"trials": 64, "ensemble": "permutation"}),
        (fp.FreePoisson(0.7**0.5), {"trials": 32, "ensemble": "unitary"}),
    ],
    ids=repr,
)
def test_the_theorem_passes_and_a_rival_three_percent_off_fails(nu, options):
    verdict = fp.verify_effective_dimension(nu, 4, 4, GAMMA, **options)
    assert verdict.passed
    for factor in (0.97, 1.03):
        assert (abs(verdict.extrapolated - factor * verdict.prediction) > verdict.tolerance).all()


def test_sizes_that_miss_a_spike_are_refused():
    # The offset for rounding comes from the theorem, so a large one would let it vouch for itself.
    with pytest.raises(ValueError, match="multiples of 1000"):
        fp.verify_effective_dimension(np.r_[np.ones(999), 1e8], 2, 2, 1e6)
    spiked = np.r_[np.ones(69), 1e8]
    with pytest.raises(ValueError, match="multiples of 70"):
        fp.verify_effective_dimension(spiked, 2, 2, 1e6, sizes=[16, 32, 64])


@pytest.mark.long
def test_default_sizes_grow_to_hold_a_spike():
    verdict = fp.verify_effective_dimension(np.r_[np.ones(69), 1e8], 2, 2, 1e6, trials=8)
    assert (verdict.passed, verdict.sizes) == (True, (70, 140, 210, 280))


@pytest.mark.long
def test_the_undivided_formula_fails_away_from_square_data():
    nu = fp.FreePoisson(0.5)
    undivided = fp.effective_dimension(nu, 4, 4, 0.01)
    verdict = fp.verify_effective_dimension(nu, 4, 4, 0.01, c=0.5, prediction=undivided)
    assert not verdict.passed
    assert verdict.against(2 * undivided)
    assert verdict.extrapolated == pytest.approx(2 * verdict.prediction, rel=0.005)


def test_a_quantity_without_randomness_passes():
    assert fp.verify_effective_dimension([1, 2], 1, 3, 0.5, trials=8, sizes=[16, 32, 64])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sizes": [16, 32]}, "at least 3"), ({"level": 1}, "level"), ({"prediction": [1, 2]}, "do not broadcast")],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fp.verify_effective_dimension(fp.FreePoisson(1), 2, 2, GAMMA, **options)
