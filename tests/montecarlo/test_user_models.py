"""A user's prediction and sampler."""

import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import freeprob as fp
from freeprob._montecarlo import jobs
from freeprob._montecarlo.devices import as_accelerator
from freeprob._shared import progress
from freeprob.testing import assert_verified

SEMICIRCLE, SMALL = fp.Semicircle(), {"sizes": [12, 24, 48], "trials": 200}


def wigner(x):
    return (x + x.conj().T) / (2 * len(x)) ** 0.5


def goe(rng, d):
    return wigner(rng.normal(size=(d, d)))


def gue(rng, d):
    return wigner(rng.normal(size=(d, d, 2)) @ [1, 1j] / 2**0.5)


def resolvent(matrix):
    return np.mean(1 / (np.array([[1j], [1 + 2j]]) - np.linalg.eigvalsh(matrix)), axis=1)


CLAIMS = {
    "a real matrix": (SEMICIRCLE, goe),
    "a complex matrix in single precision": (SEMICIRCLE, lambda rng, d: gue(rng, d).astype("c8")),
    "eigenvalues, and SciPy's law": (stats.semicircular(scale=2), lambda rng, d: np.linalg.eigvalsh(goe(rng, d))),
    "2d eigenvalues in a complex type": (SEMICIRCLE, lambda rng, d: np.linalg.eigvalsh(goe(rng, 2 * d)) + 1e-17j),
    "a number": (2, lambda rng, d: np.trace(np.linalg.matrix_power(gue(rng, d), 4)).real / d),
    "complex numbers": (SEMICIRCLE.cauchy([1j, 1 + 2j]), lambda rng, d: resolvent(goe(rng, d))),
    "a table of frequencies": (np.full((2, 2), 0.5), lambda rng, d: (rng.random((2, 2, 9 * d)) < 0.5).mean(axis=2)),
    "a complex matrix in JAX": (SEMICIRCLE, fp.Sampler(lambda key, d: wigner(jax.random.normal(key, (d, d), complex)))),
    "a list in JAX": ([1, 1], fp.Sampler(lambda key, d: [(jax.random.normal(key, (d, d)) ** 2).mean(), 1 + 1 / d])),
}


@pytest.mark.long
@pytest.mark.parametrize("name", CLAIMS)
def test_a_true_claim_passes_and_one_five_percent_off_fails(name):
    model = fp.Model(*CLAIMS[name])
    verdict = fp.verify(model, **SMALL)
    assert verdict.passed
    assert not verdict.against(1.05 * model.prediction)
    assert verdict.against(verdict.prediction).pvalue == verdict.pvalue


def test_against_is_the_rival_s_own_verdict_and_simulates_nothing():
    calls = []
    model = fp.Model(0.5, lambda rng, d: calls.append(d) or rng.random(d).mean())
    verdict, rival = fp.verify(model, **SMALL), replace(model, prediction=0.52)
    drawn = len(calls)
    second = verdict.against(rival)
    assert len(calls) == drawn == verdict.trials.sum()
    assert repr(second) == repr(fp.verify(rival, **SMALL)) != repr(verdict)
    assert repr(second.against(0.5)) == repr(verdict)
    with pytest.raises(ValueError, match=r"shape \(\), got \(2,\)"):
        verdict.against([0.5, 0.6])
    with pytest.raises(TypeError, match="not a law"):
        verdict.against(SEMICIRCLE)


def test_a_built_in_sampler_serves_a_user_s_formula():
    ours = fp.models.ridge([0.2, 1.8], 2, 0.1)
    isotropic, options = fp.ridge_risk([1], 2, 0.1), {"sizes": [16, 32, 64], "trials": 32}
    verdict = fp.verify(fp.Model(isotropic, ours.sample, name=ours.name), **options)
    assert not verdict
    assert repr(verdict) == repr(fp.verify(ours, **options).against(isotropic))


def test_a_law_s_simulation_has_the_eigenvalues():
    estimate = fp.simulate(fp.Model(SEMICIRCLE, goe), 50, trials=20)
    assert estimate.eigenvalues.shape == (20, 50)
    assert_allclose(estimate.mean, SEMICIRCLE.ppf((np.arange(50) + 0.5) / 50), atol=0.1)
    assert_allclose(estimate.stderr, stats.sem(estimate.eigenvalues))
    assert fp.plot_law(SEMICIRCLE, eigenvalues=estimate.eigenvalues).axes[0].patches
    sparse = fp.Model(SEMICIRCLE, lambda rng, d: scipy.sparse.diags_array([3, 1], dtype=int))
    alone = fp.simulate(sparse, 2, trials=1)
    assert alone.eigenvalues.tolist() == [[1, 3]]
    assert np.isnan(alone.stderr).all()


def test_the_mean_and_its_error_are_those_of_the_trials():
    seen = []
    estimate = fp.simulate(fp.Model(0, lambda rng, d: seen.append(x := rng.normal() + 1j * rng.random()) or x), 4)
    assert (estimate.trials, len(set(seen)), estimate.eigenvalues) == (128, 128, None)
    assert_allclose([estimate.mean, estimate.stderr], [np.mean(seen), np.std(seen, ddof=1) / 128**0.5])


@pytest.mark.parametrize("name", ["a real matrix", "a complex matrix in JAX"])
def test_the_seed_alone_fixes_the_draws(name):
    def spectra(**options):
        return fp.simulate(fp.Model(*CLAIMS[name]), 12, **{"trials": 70} | options).eigenvalues

    first = spectra()
    assert_allclose(spectra(trials=5, memory=30_000), first[:5], atol=1e-13)
    with as_accelerator():
        assert_allclose(spectra(), first, atol=1e-13)
    assert np.abs(spectra(seed=1) - first).min() > 0


def test_a_jax_sampler_is_traced_once_a_size_in_float64():
    traced = []

    def draw(key, d):
        traced.append((d, (x := jax.random.uniform(key, (d,))).dtype))
        return x.mean()

    model = fp.Model(0.5, fp.Sampler(draw))
    assert_verified(model, **SMALL)
    assert traced == [(d, np.float64) for d in SMALL["sizes"]]
    assert not jax.config.jax_enable_x64


def test_a_variable_that_changes_between_calls_is_read_again():
    sampler = fp.Sampler(lambda key, d: scale + 0 * jax.random.normal(key))
    ensemble = fp.ensembles.Ensemble("scaled", lambda key, d, dtype: scale * jnp.eye(d))
    for scale in (1, 5):
        assert fp.simulate(fp.Model(1, sampler), 2).mean == fp.simulate_expected_trace("a", 2, ensemble).mean == scale


@pytest.mark.parametrize(("chance", "trials"), [(0.05, 16), (0.001, 16)])
def test_a_rare_event_raises_few_false_alarms(chance, trials):
    model = fp.Model(chance, lambda rng, d: rng.random() < chance)
    verdicts = [fp.verify(model, trials=trials, seed=seed, level=0.05) for seed in range(100)]
    assert sum(verdict.pvalue < verdict.level for verdict in verdicts) <= 5
    assert sum(verdict.against(1).pvalue < verdict.level for verdict in verdicts) >= 95


def test_blas_gets_its_threads_back_after_runs_that_overlap():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as executor:
        fp.simulate(fp.Model(SEMICIRCLE, goe), 40, trials=400, executor=executor)
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {2}


def test_a_numpy_sampler_runs_on_every_core_that_the_budget_allows(monkeypatch):
    monkeypatch.setattr(jobs, "cores", lambda: [0, 1, 2])
    meeting, threads = threading.Barrier(3, timeout=60), set()
    fp.simulate(fp.Model(1, lambda rng, d: meeting.wait()), 200, trials=6)
    fp.simulate(fp.Model(1, lambda rng, d: threads.add(threading.get_ident()) or 1), 200, trials=6, memory=5e6)
    assert len(threads) == 1


def test_a_jax_sampler_s_memory_is_its_own_and_not_guessed_from_d():
    def wide(key, d):
        x = jax.random.normal(key, (d, 10**4 * d))
        return x @ x.T

    with pytest.raises(ValueError, match=r"one trial at d = 200 needs .* over the memory budget"):
        fp.simulate(fp.Model(SEMICIRCLE, fp.Sampler(wide)), 200)
    thin = fp.Model(0.5, fp.Sampler(lambda key, d: jax.random.uniform(key, (d,)).mean()))
    assert fp.simulate(thin, 10**5, trials=2).mean == pytest.approx(0.5, abs=0.01)


def test_a_sampler_that_reuses_its_array_loses_no_trial():
    own = threading.local()

    def sample(rng, d):
        return rng.random(out=vars(own).setdefault("array", np.empty(2)))

    assert_allclose(fp.simulate(fp.Model([0.5, 0.5], sample), 4).stderr, (12 * 128) ** -0.5, rtol=0.15)


def test_rounding_in_single_precision_is_no_contradiction():
    assert fp.verify(fp.Model(0.1, lambda rng, d: np.float32(0.1)), trials=8)
    assert not fp.verify(fp.Model(0.1, lambda rng, d: np.float32(0.10001)), trials=8)


def test_progress_and_the_assertion(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    model = fp.Model(0.6, lambda rng, d: rng.random(d).mean(), name="a uniform mean")
    with pytest.raises(AssertionError, match=r"(?s)a uniform mean, extrapolated.*FAILED"):
        assert_verified(model, **SMALL)
    assert capsys.readouterr().err == ""
    fp.verify(model, **SMALL)
    assert "100%" in capsys.readouterr().err


def spoilt(trial, bad):
    """A sampler of the identity that goes wrong in one trial, which it knows by its generator."""
    return lambda rng, d: bad(d) if rng.bit_generator.seed_seq.spawn_key == (trial,) else np.eye(d)


@pytest.mark.parametrize("trial", [5, 32])  # inside a chunk, and at the start of one
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda d: 1 / 0, "raised ZeroDivisionError: division by zero"),
        (lambda d: np.full((d, d), np.nan), "NaN"),
        (lambda d: np.tri(d), "not Hermitian"),
        (lambda d: 1e6 * np.eye(d) + np.tri(d), "not Hermitian"),
        (lambda d: np.diag(np.eye(d)[0]) * 1e6 + np.tri(d), "not Hermitian"),
        (lambda d: np.full((d, d), 1j), "not Hermitian"),
        (lambda d: np.ones((d, 2)), r"shape \(6, 2\), but a law needs"),
        (lambda d: 1.0, r"shape \(\), but a law needs"),
        (lambda d: np.arange(d) * 1j, "complex eigenvalues"),
        (lambda d: None, "returned None"),
        (lambda d: [np.eye(d), 1], "not one array"),
        (lambda d: np.ma.masked_less(np.arange(d), 1), "masked"),
    ],
)
def test_a_bad_trial_is_named(trial, bad, message):
    with pytest.raises(ValueError, match=rf"at d = 6, in trial {trial}, the sampler .*{message}"):
        fp.simulate(fp.Model(SEMICIRCLE, spoilt(trial, bad)), 6)


@pytest.mark.parametrize(("trial", "trials"), [(5, 40), (32, 33)])
def test_trials_must_agree_in_shape(trial, trials):
    with pytest.raises(
        ValueError, match=rf"at d = 6, in trial {trial}, .*shape \(7,\), but of shape \(6,\) in trial 0"
    ):
        fp.simulate(fp.Model(SEMICIRCLE, spoilt(trial, lambda d: np.ones(d + 1))), 6, trials=trials)


def sometimes(key, good, bad):
    return jnp.where(jax.random.uniform(key) < 0.9, good, bad)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda key, d: sometimes(key, jnp.eye(d), jnp.nan), "NaN"),
        (lambda key, d: sometimes(key, jnp.eye(d), jnp.tri(d)), "not Hermitian"),
    ],
)
def test_a_bad_jax_trial_has_one_number_on_any_hardware(draw, message):
    model, pattern = fp.Model(SEMICIRCLE, fp.Sampler(draw)), rf"at d = 3, in trial [1-9]\d*, .*{message}"
    with pytest.raises(ValueError, match=pattern) as on_cpu:
        fp.simulate(model, 3)
    with as_accelerator(), pytest.raises(ValueError, match=pattern) as batched:
        fp.simulate(model, 3)
    assert str(on_cpu.value) == str(batched.value)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (fp.Sampler(lambda key, d: np.linalg.det(jax.random.normal(key, (d, d)))), "could not be traced.*drop Sampler"),
        (fp.Sampler(lambda key, d: 1 if jax.random.normal(key) > 0 else 0), "could not be traced.*drop Sampler"),
        (fp.Sampler(lambda rng, d: rng.normal()), "could not be traced.*drop Sampler"),
        (lambda key, d: jax.random.normal(key), "wrap it in Sampler"),
        (lambda rng, d: {}["lost"], "raised KeyError: 'lost'"),
    ],
)
def test_an_error_keeps_the_user_s_traceback(sample, message):
    with pytest.raises(ValueError, match=f"at d = 20, in trial 0, .*{message}") as caught:
        fp.verify(fp.Model(0, sample))
    assert "\n" not in str(caught.value)
    frames = traceback.extract_tb(caught.value.__cause__.__traceback__)
    assert (__file__, "<lambda>") in [(frame.filename, frame.name) for frame in frames]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.Model(goe, SEMICIRCLE), r"Model\(prediction, sample\)"),
        (lambda: fp.Model(np.sin, goe), "use from_density"),
        (lambda: fp.Model(fp.Semicircle, goe), "call it with its parameters"),
        (lambda: fp.Model(np.nan, goe), "prediction must be a number"),
        (lambda: fp.Model([], goe), "empty"),
        (lambda: fp.Model(1, goe, rate=0), "rate must be positive"),
        (lambda: fp.verify(fp.Model(0, fp.Sampler(lambda key, d: stats.norm.rvs(size=d).mean()))), "freeze one draw"),
        (lambda: fp.verify(fp.Model(0, fp.Sampler(lambda key, d: None))), "in trial 0, the sampler returned None"),
        (lambda: fp.simulate(fp.Model(SEMICIRCLE, lambda rng, d: np.ones(9999)), 2, memory=1e5), "half of memory"),
        (lambda: fp.Sampler(3), "takes a function"),
        (lambda: fp.verify(SEMICIRCLE), "expected a Model"),
        (lambda: fp.verify(fp.Model(np.inf, goe)), "prediction must be finite"),
        (lambda: fp.verify(fp.Model([1, 2], goe)), r"d = 20, in trial 0.*shape \(20, 20\).*shape \(2,\).*Discrete"),
        (lambda: fp.verify(fp.Model(SEMICIRCLE, goe), sizes=[8, 16, 10**6]), "memory budget"),
        (lambda: fp.simulate(fp.Model(SEMICIRCLE, goe), 2.5), "d must be a whole number"),
        (lambda: fp.simulate(fp.Model(SEMICIRCLE, goe), 4, executor=4), "get_executor"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
