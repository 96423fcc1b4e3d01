"""What holds for every model in `freeprob.models`. A new one is tested here as soon as it is exported."""

import json
import re
from collections import Counter

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import freeprob as fp
from freeprob._cli.main import main
from freeprob._cli.models import built_in_models, example_of
from freeprob._montecarlo import devices
from freeprob._montecarlo.devices import as_accelerator, full_precision

MODELS = {name: build(**example_of(build)) for name, build in built_in_models().items()}
every_model = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS]
)


def test_every_export_that_builds_a_model_is_found():
    assert MODELS.keys() >= {"attention", "effective-dimension", "finite-size", "jacobian", "ridge", "spectrum"}


@pytest.fixture
def traces(monkeypatch):
    """How often each step of a trial is traced, for each shape."""
    counts, compiled = Counter(), devices._compiled.__wrapped__

    def counted(trial, route, constants, inputs, arrays):
        counts[trial.__name__, constants, str(jax.tree.map(np.shape, (inputs, arrays)))] += 1
        return compiled(trial, route, constants, inputs, arrays)

    monkeypatch.setattr(devices, "_compiled", jax.jit(counted, static_argnums=(0, 1, 2)))
    return counts


@pytest.mark.long
@every_model
def test_the_truth_passes_a_rival_fails_the_seed_fixes_the_draws_and_each_size_is_traced_once(name, traces):
    model = MODELS[name]
    verdict = fp.verify(model)
    assert verdict.passed
    assert not verdict.against(1.05 * model.prediction)
    assert not verdict.against(0.95 * model.prediction)

    first, other = (fp.simulate(model, 32, trials=37, seed=seed).mean for seed in (0, 1))
    assert np.abs(first - other).max() > 1e-5
    assert len(traces) >= len(verdict.sizes)
    assert set(traces.values()) == {1}
    assert_allclose(fp.simulate(model, 32, trials=37, memory=500_000).mean, first, rtol=1e-12, atol=1e-14)


@pytest.mark.long
@every_model
def test_the_command_s_default_verdict_passes(name, capsys):
    assert main(["verify", "--model", name, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["passed"]


@pytest.mark.long
@every_model
def test_the_accelerator_s_route_gives_the_cpu_s_numbers(name):
    expected = fp.simulate(MODELS[name], 16, trials=7).mean
    with as_accelerator():
        assert_allclose(fp.simulate(MODELS[name], 16, trials=7).mean, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.long
@every_model
def test_the_sampler_is_plain_jax_that_users_can_build_on(name):
    model = MODELS[name]
    ours, wrapped = (
        fp.simulate(claim, 16, trials=768)
        for claim in (model, fp.Model(model.prediction, fp.Sampler(model.sample.draw)))
    )
    allowed = 4.5 * np.hypot(ours.stderr, wrapped.stderr) + 1e-12
    assert np.all(np.abs(wrapped.mean - ours.mean) <= allowed)
    assert np.any(np.abs(2 * wrapped.mean - ours.mean) > allowed)


@every_model
def test_on_cuda_no_trial_needs_an_svd_or_the_host(name):
    with full_precision():
        draw = jax.jit(jax.vmap(lambda key: MODELS[name].sample.draw(key, 64)))
        text = draw.trace(jax.random.split(jax.random.key(0), 4)).lower(lowering_platforms=("cuda",)).as_text()
    assert set(re.findall(r"custom_call @(\w+)", text)) <= {"cu_threefry2x32_ffi", "cusolver_syevd_ffi"}
