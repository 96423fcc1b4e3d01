import itertools
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import reduce

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

import freeprob as fp
from freeprob import _progress
from freeprob._simulation import ensembles, frp, runner

NU, GAMMA = fp.FreePoisson(1), np.array([1e-4, 1e-2, 1])


def literal_share(generators, data, ell):
    """d_eff/d from Kᵢⱼ = n⁻ˡ Σ over words w, w′ of ⟨λ(w)Xᵢ, λ(w′)Xⱼ⟩."""
    images = [reduce(np.matmul, word) @ data for word in itertools.product(generators, repeat=ell)]
    kernel = sum(left.conj().T @ right for left in images for right in images) / len(images)
    return np.array([np.trace(np.linalg.solve(kernel + g * np.eye(len(kernel)), kernel)).real for g in GAMMA]) / len(
        data
    )


@pytest.mark.parametrize(
    ("nu", "n", "ell", "ensemble"),
    [
        (fp.FreePoisson(0.5), 2, 5, "orthogonal"),
        (fp.FreePoisson(2), 3, 2, "unitary"),
        (fp.Discrete([0, 1, 5]), 5, 1, "orthogonal"),
        (fp.Discrete([0, 1, 5]), 2, 4, "permutation"),
    ],
)
def test_the_double_sum_over_words_matches_on_the_same_matrices(nu, n, ell, ensemble):
    d, dtype, shares = 6, np.dtype(complex if ensemble == "unitary" else float), []
    gaussian = isinstance(nu, fp.FreePoisson)
    scales = np.sqrt([1 / d] if gaussian else [0, 0, 1, 1, 5, 5]).astype(dtype)
    with jax.enable_x64(True):
        for trial in range(3):
            generator_key, data_key = jax.random.split(jax.random.fold_in(runner.root_key((7, d)), trial))
            generators = frp._generators(generator_key, np.arange(n), d, ensemble, dtype)
            data = frp._data(data_key, scales, d, round(nu.rate * d) if gaussian else None, ensemble)
            shares.append(literal_share(np.asarray(generators), np.asarray(data), ell))
    estimate = fp.simulate_effective_dimension(nu, n, ell, GAMMA, d=d, trials=3, seed=7, ensemble=ensemble)
    assert_allclose(estimate.mean, np.mean(shares, axis=0), rtol=1e-9)
    assert_allclose(estimate.stderr, np.std(shares, axis=0, ddof=1) / 3**0.5, rtol=1e-6, atol=1e-10)


def test_agrees_with_scipys_matrices_at_the_same_size_but_not_at_another_depth():
    rng = np.random.default_rng(0)
    draws = [literal_share(ortho_group.rvs(8, 2, rng), rng.normal(0, 8**-0.5, (8, 8)), 2) for _ in range(1500)]
    estimate = fp.simulate_effective_dimension(NU, 2, [[2], [3]], GAMMA, d=8, trials=4000)
    scores = abs(estimate.mean - np.mean(draws, axis=0)) / np.hypot(estimate.stderr, np.std(draws, axis=0) / 1500**0.5)
    assert scores[0].max() < 3.5 < scores[1].min()


def test_the_seed_alone_fixes_the_estimate():
    def mean(**options):
        return fp.simulate_effective_dimension(NU, 5, 2, GAMMA, d=16, trials=37, **options).mean

    assert_allclose(mean(memory=60_000), mean(), rtol=1e-12)
    assert_allclose(mean(memory=400_000), mean(), rtol=1e-12)
    assert abs(mean(seed=1) - mean()).min() > 1e-6
    assert_allclose(mean(precision="float32"), mean(), rtol=1e-5)


@pytest.mark.slow
def test_four_devices_match_one():
    call = "fp.simulate_effective_dimension(fp.FreePoisson(1), 3, 2, 0.01, d=16, trials=150).mean"
    program = f"import jax, freeprob as fp; print(jax.device_count(), {call})"
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    devices, mean = subprocess.check_output([sys.executable, "-c", program], env=settings, text=True).split()
    assert devices == "4"
    assert_allclose(float(mean), eval(call), rtol=1e-6)


def test_the_accelerators_batched_path_matches_the_cpus(monkeypatch):
    def mean():
        jax.clear_caches()
        return fp.simulate_effective_dimension(NU, 7, 3, GAMMA, d=8, trials=10).mean

    expected = mean()
    for module in (ensembles, frp):
        monkeypatch.setattr(module, "batch_map", lambda function, batch: jax.vmap(function)(batch))
    monkeypatch.setattr(frp, "plan", lambda *_: runner.Plan(workers=1, trials=4, matrices=5))
    assert_allclose(mean(), expected, rtol=1e-10)


def test_no_product_may_use_tf32_on_a_gpu():
    arguments = jax.random.key(0), np.arange(4, dtype=np.uint32), 2, 3, np.ones(1, np.float32), 8, 8, "orthogonal", 2
    text = frp._singular_values.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert len(products) >= 4
    assert all("HIGHEST" in line for line in products)


def test_a_precision_that_cannot_resolve_gamma_says_so():
    with pytest.raises(ValueError, match=r"float32 cannot resolve gamma = 1e-14.*use float64"):
        fp.simulate_effective_dimension(NU, 2, 8, [1e-14, 1], d=16, precision="float32")
    with pytest.raises(ValueError, match="float64 cannot resolve"):
        fp.simulate_effective_dimension(NU, 2, 64, 1e-40, d=16)


def test_c_only_divides_and_no_global_setting_changes():
    plain, divided = (fp.simulate_effective_dimension(NU, 2, 2, 0.1, d=16, c=c) for c in (1, 2))
    assert (plain.mean, plain.stderr) == (2 * divided.mean, 2 * divided.stderr)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_run_reports_on_standard_error(monkeypatch, capsys, progress):
    monkeypatch.setattr(_progress, "_LOG_SECONDS", 0)
    fp.simulate_effective_dimension(NU, 2, 2, 0.1, d=16, progress=progress)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", progress)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"d": 10**6}, "memory budget"),
        ({"nu": fp.FreePoisson(1e9), "c": 1e9}, "memory budget"),
        ({"nu": fp.FreePoisson(0.01)}, "too small"),
        ({"trials": 1}, "trials must be"),
        ({"seed": -1}, "seed must be"),
        ({"ensemble": "gaussian"}, "one of orthogonal"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        fp.simulate_effective_dimension(**{"nu": NU, "n": 2, "ell": 2, "gamma": 0.1, "d": 16} | change)


@pytest.mark.slow
def test_an_executor_changes_no_result():
    law = fp.free_add([-1, 1], fp.Uniform(0, 1))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        there = fp.sample_eigenvalues(law, 8, trials=70, executor=executor)
    np.testing.assert_allclose(there, fp.sample_eigenvalues(law, 8, trials=70), atol=1e-13)
    with pytest.raises(RuntimeError, match="after shutdown"):  # so it was really used
        fp.sample_eigenvalues(law, 8, executor=executor)
