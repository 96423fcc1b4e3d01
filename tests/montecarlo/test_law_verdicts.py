"""Wrong laws that a coarse comparison, or a simulation that shares the prediction's arithmetic, would pass."""

import pickle

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import freeprob as fp
from freeprob._convolution import simplify


def fails(verdict):
    return verdict.conclusive and not verdict.passed


def copies_of(law):
    return lambda rng, d: law.ppf((np.arange(d) + rng.random(d)) / d)


@pytest.mark.long
def test_a_far_spike_hides_no_error_in_the_bulk_or_in_itself(tmp_path):
    verdict = fp.verify_law(fp.free_add([1] * 31 + [1000], fp.Semicircle()), trials=64)
    assert verdict
    assert fails(verdict.against(fp.mixture([fp.Semicircle(1), fp.Semicircle(1000)], [31, 1])))
    assert fails(verdict.against(fp.mixture([fp.Semicircle(1, 31 / 32), fp.Semicircle(1000, 0.3)], [31, 1])))
    labels = verdict.plot(tmp_path / "probes.png").axes[0].get_xticklabels()
    assert "1e+03 ± 0.35" in [label.get_text() for label in labels]


@pytest.mark.long
def test_mass_over_many_decades_hides_no_error():
    verdict = fp.verify_jacobian(10, jax.nn.gelu, "orthogonal")
    assert verdict
    assert fails(verdict.against(fp.jacobian_law(10, "relu", "orthogonal")))


@pytest.mark.long
def test_a_deep_smooth_network_is_tight_or_inconclusive():
    with pytest.warns(UserWarning, match="unstable"):
        verdict = fp.verify_jacobian(20, jax.nn.silu, "orthogonal")
    assert verdict.passed == verdict.conclusive == bool(np.all(verdict.tolerance <= 0.3 * verdict.prediction))
    assert verdict.pvalue > verdict.level


@pytest.mark.parametrize("lowest", [1e-6, 1e-18])
def test_a_wrong_lower_tail_is_seen_at_any_depth(lowest):
    law, rival = (
        fp.Discrete(np.append(np.geomspace(low, 1e-4, 120), np.geomspace(1e-4, 1, 600)))
        for low in (lowest, lowest * 1e-3)
    )
    assert fp.verify(fp.Model(law, copies_of(law)), trials=64)
    assert not fp.verify(fp.Model(rival, copies_of(law)), trials=64)


def test_a_far_spike_hides_no_error_in_an_atom():
    verdict = fp.verify(fp.Model(fp.Discrete([1, 1e5]), lambda rng, d: np.repeat([1.1, 1e5], d // 2)), trials=8)
    assert (fails(verdict), verdict.against([1.1, 1e5]).passed) == (True, True)


def test_default_trials_grow_for_a_noisy_sampler():
    model = fp.Model(fp.Uniform(0, 1), lambda rng, d: rng.random(d))
    assert all(fp.verify(model, seed=seed) for seed in range(5))
    assert not fp.verify(model, trials=32).conclusive


def test_rounding_in_a_sampler_is_not_taken_for_a_wrong_claim():
    law = fp.Discrete(np.geomspace(1e-10, 1, 720))

    def turned(dtype):
        def sample(rng, d):
            q = np.linalg.qr(rng.normal(size=(d, d)))[0]
            return (q * copies_of(law)(rng, d) @ q.T).astype(dtype)

        return fp.verify(fp.Model(law, sample), trials=16)

    assert turned("f8")
    assert "Raise the sampler's precision" in str(turned("f4"))


@pytest.mark.long
def test_a_fault_in_the_simplification_fails_the_verdict(monkeypatch):
    def laws():
        total = fp.free_add([0, 1, 3], [2, 3, 5])
        return total, 2 * fp.free_add(total, fp.Uniform(0, 1)) + 1, fp.mixture([fp.free_multiply([1, 3], [2, 6]), [0]])

    assert all(fp.verify_law(law, sizes=[24, 48, 96], trials=32) for law in laws())
    gathered = simplify._gathered
    monkeypatch.setattr(
        simplify, "_gathered", lambda *terms: None if (found := gathered(*terms)) is None else found + 5
    )
    assert all(fails(fp.verify_law(law, sizes=[24, 48, 96], trials=32)) for law in laws())


@pytest.mark.parametrize(
    "law",
    [
        fp.free_multiply([1, 2], [-1, 3], [-2, -1]),
        fp.free_multiply([-1, 3], [0, 1], fp.PointMass(-2)),
        fp.free_add([0, 1], fp.PointMass(3), [0, 1], [1, 4]),
        fp.free_multiply_power(fp.free_multiply_power([1, 2], 1.5), 2),
        3 - fp.free_compress(fp.free_add([0, 1], [1, 2]), 0.5),
    ],
    ids=["signed in the middle", "a negative constant", "four terms", "fractional powers", "a corner"],
)
def test_any_typed_form_has_its_law_s_moments(law):
    values = fp.simulate(fp.models.spectrum(law), 32, trials=256).eigenvalues
    assert_allclose([values.mean(), values.std()], [law.mean(), law.std()], rtol=0.03)


def test_a_long_loop_builds_no_deep_record():
    total = coin = fp.Discrete([-1, 1])
    for _ in range(499):
        total = fp.free_add(total, coin)
    values = fp.simulate(fp.models.spectrum(pickle.loads(pickle.dumps(total))), 32, trials=64).eigenvalues
    assert values.var() == pytest.approx(500, rel=0.05)
