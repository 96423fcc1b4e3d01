import itertools
from functools import reduce

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

import freeprob as fp
from freeprob._matrices.random import gaussian
from freeprob._montecarlo import devices
from freeprob._montecarlo.devices import full_precision, root_key
from freeprob._shared import progress as progress_module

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
    d, draw, shares = 6, jax.jit(getattr(fp.ensembles, ensemble).draw, static_argnums=1), []
    with full_precision():
        for trial in range(3):
            generator_key, data_key = jax.random.split(jax.random.fold_in(root_key((7, d)), trial))
            generators = [np.asarray(draw(jax.random.fold_in(generator_key, k), d)) for k in range(n)]
            if isinstance(nu, fp.FreePoisson):
                data = gaussian(data_key, (d, round(nu.rate * d)), float) / d**0.5
            else:
                turn = fp.ensembles.orthogonal.draw(data_key, d) if ensemble == "permutation" else np.eye(d)
                data = turn * np.sqrt([0, 0, 1, 1, 5, 5])
            shares.append(literal_share(generators, np.asarray(data), ell))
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


def test_wide_data_allocates_no_square_of_its_width(monkeypatch):
    """The compiler's account of a chunk is within the plan's. A p×p factor would need 2 GiB."""
    needs, compiled = [], devices._compiled

    def measured(*arguments):
        needs.append(compiled.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)
        return compiled(*arguments)

    monkeypatch.setattr(devices, "_compiled", measured)
    law = fp.MarchenkoPastur(0.001)
    estimate = fp.simulate_effective_dimension(law, 2, 2, 1, d=16, trials=2, memory=2**24)
    assert 8 * 16 * 16_000 < max(needs) < 2**24
    assert estimate.mean == pytest.approx(fp.effective_dimension(law, 2, 2, 1), abs=0.05)


def test_a_precision_that_cannot_resolve_gamma_says_so():
    with pytest.raises(ValueError, match=r"float32 cannot resolve gamma = 1e-14.*use float64"):
        fp.simulate_effective_dimension(NU, 2, 8, [1e-14, 1], d=16, precision="float32")
    with pytest.raises(ValueError, match="float64 cannot resolve"):
        fp.simulate_effective_dimension(NU, 2, 64, 1e-40, d=16)
    with pytest.raises(ValueError, match="float64 cannot resolve"):  # BX overflows
        fp.simulate_effective_dimension(NU, 2, 10**6, 1, d=16)


def test_c_only_divides_and_no_global_setting_changes():
    plain, divided = (fp.simulate_effective_dimension(NU, 2, 2, 0.1, d=16, c=c) for c in (1, 2))
    assert (plain.mean, plain.stderr) == (2 * divided.mean, 2 * divided.stderr)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_run_reports_on_standard_error(monkeypatch, capsys, progress):
    monkeypatch.setattr(progress_module, "_LOG_SECONDS", 0)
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
        ({"ensemble": "haar"}, "one of orthogonal"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        fp.simulate_effective_dimension(**{"nu": NU, "n": 2, "ell": 2, "gamma": 0.1, "d": 16} | change)
