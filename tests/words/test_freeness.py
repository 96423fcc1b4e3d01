import numpy as np
import pytest
from families import FREE, NOT_FREE, fixed, goe, haar, ramp

import freeprob as fp
from freeprob.testing import assert_asymptotically_free


@pytest.mark.long
@pytest.mark.parametrize("name", FREE)
def test_free_families_pass(name):
    verdict = fp.freeness_test(FREE[name])
    assert (verdict.passed, verdict.witness) == (True, None)
    assert verdict.decay == pytest.approx(1, abs=0.3)


@pytest.mark.long
@pytest.mark.parametrize("name", NOT_FREE)
def test_other_families_fail_with_the_shortest_witness(name):
    sample, witness = NOT_FREE[name]
    verdict = fp.freeness_test(sample)
    assert (verdict.passed, verdict.witness) == (False, witness)
    assert verdict.decay == pytest.approx(0, abs=0.1)


def test_the_assertion_shows_the_witness_and_its_limit_in_any_units():
    def sample(weight):
        return lambda rng, d: (1e-200 * (a := goe(rng, d)), 1e200 * (weight * a + goe(rng, d) + 50 * np.eye(d)))

    assert_asymptotically_free(sample(0), trials=8)
    with pytest.raises(AssertionError, match=r"τ\(a b\) tends to 0\.(6|59)"):
        assert_asymptotically_free(sample(0.75), trials=8)


def test_a_multiple_of_the_identity_is_free_from_anything():
    assert_asymptotically_free(lambda rng, d: ((q := haar(rng, d).astype("f4")) @ q.T, ramp(d)), trials=8)


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (goe, {}, "a single matrix"),
        (lambda rng, d: [goe(rng, d)], {}, "2 to 26 matrices"),
        (lambda rng, d: None, {}, "got NoneType"),
        (lambda rng, d: np.ones((2, d, d + 1)), {}, r"shape \(16, 17\)"),
        (lambda rng, d: np.ones((2, 16, 16)), {}, "pass sizes"),
        (lambda rng, d: np.full((2, d, d), np.nan), {}, "NaN"),
        (lambda rng, d: np.ones((2 + (d > 16), d, d)), {}, "2 matrices each time"),
        (lambda rng, d: rng.random((10, d, d)), {"degree": 4}, "lower degree"),
        (lambda rng, d: [fixed(0, d)] * 2, {"sizes": [100, 110, 120]}, "inconclusive"),
        (lambda rng, d: rng.random((2, d, d)), {"sizes": [8, 16, 10**5]}, "memory"),
        ([np.eye(3)] * 2, {}, "must be a function"),
    ],
)
def test_bad_samplers_are_refused(sample, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.freeness_test(sample, trials=8, **options)


def test_a_sampler_may_seed_a_global_generator_and_its_errors_name_the_trial():
    shared = np.random.default_rng()

    def sample(rng, d):
        shared.bit_generator.state = rng.bit_generator.state
        return goe(shared, d), goe(shared, d)

    options = {"trials": 8, "degree": 2}
    own = fp.freeness_test(lambda rng, d: (goe(rng, d), goe(rng, d)), **options)
    assert fp.freeness_test(sample, **options).limits == own.limits
    with pytest.raises(KeyError, match="at d = 36, in trial 0"):
        fp.freeness_test(lambda rng, d: {16: sample}[d](rng, d), **options)
