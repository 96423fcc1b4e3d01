import numpy as np
import pytest
from families import FREE, NOT_FREE, conjugates, fixed, goe, haar, ramp, spiked
from scipy.stats import ortho_group, unitary_group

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
        (np.eye(3), {}, "must be a function of .*, or a list of square matrices"),
        ([np.ones((3, 4))] * 2, {}, "3×4, .* pass WWᵀ or WᵀW"),
        ([np.eye(3), np.eye(4)], {}, "one size"),
        ([np.eye(3)], {}, "at least 2"),
        ([np.eye(3), np.full((3, 3), np.inf)], {}, "matrix 2 must hold finite"),
        ([np.eye(3)] * 2, {"sizes": [3, 4, 5]}, "their own size"),
        ([np.eye(3)] * 2, {"level": 1e-9}, "at most 100,000"),
        ([np.broadcast_to(1.0, (10**5, 10**5))] * 2, {}, "memory"),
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


@pytest.mark.long
@pytest.mark.parametrize(("spikes", "size"), [(1, 1), (3, 1), (1, 1e6)])
@pytest.mark.parametrize("bulk", [goe, haar])
def test_spikes_do_not_hide_a_shared_bulk(bulk, spikes, size):
    def sample(shared):
        def draw(rng, d):
            first = bulk(rng, d)
            return [spiked(rng, matrix, spikes, size) for matrix in (first, first if shared else bulk(rng, d))]

        return draw

    assert fp.freeness_test(sample(True), trials=8, degree=2).witness in ("a b", "a B")
    assert fp.freeness_test(sample(False), trials=8, degree=2)


def test_fixed_matrices_get_a_witness_and_its_size():
    rng = np.random.default_rng(0)
    a, b = goe(rng, 40), goe(rng, 40)
    assert_asymptotically_free([spiked(rng, a), spiked(rng, b)], degree=4)
    assert fp.freeness_test([spiked(rng, a), spiked(rng, a)], degree=4).witness == "a b"
    assert fp.freeness_test([np.diag([1, -1] * 20), np.diag([1, 1, -1, -1] * 10)], degree=4).witness == "a b a b"
    assert fp.freeness_test([(np.eye(40) + 0.05 * a).astype("f2")] * 2, degree=2).witness == "a b"
    assert fp.freeness_test([np.eye(40), b], degree=4).pvalue == 1
    verdict = fp.freeness_test([a, a + b], degree=2)
    centred = [m - np.trace(m) / 40 * np.eye(40) for m in (a, a + b)]
    assert verdict.limits["a b"] == pytest.approx(np.corrcoef(*map(np.ravel, centred))[0, 1], abs=1e-3)
    assert verdict.deviations["a b"] == pytest.approx((2 / 39 / 42) ** 0.5, rel=0.15)  # by Weingarten's formula
    with pytest.raises(AssertionError, match=r"τ\(a b\) is 0\.[67]\d*, where chance gives ±0\.03"):
        assert_asymptotically_free([a, a + b], degree=2)


@pytest.mark.parametrize("group", [ortho_group, unitary_group])
def test_the_level_is_exact_for_fixed_matrices_of_a_tiny_size(group):
    rng = np.random.default_rng(0)
    matrix = np.triu(rng.normal(size=(3, 3)))

    def alarms(turn):
        families = (conjugates(matrix, turn()) for _ in range(200))
        tests = (fp.freeness_test(pair, level=0.25, trials=7, degree=2, seed=k) for k, pair in enumerate(families))
        return np.mean([not test for test in tests])

    assert alarms(lambda: group.rvs(3, random_state=rng)) == pytest.approx(0.25, abs=0.08)
    assert alarms(lambda: np.eye(3)) > 0.6
