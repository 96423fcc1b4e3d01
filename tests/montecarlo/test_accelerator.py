"""What an accelerator would run, checked on a CPU."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import freeprob as fp
from freeprob._matrices import decompositions
from freeprob._matrices.routes import on_accelerator, on_cpu
from freeprob._montecarlo import devices, jobs
from freeprob._montecarlo.devices import Batch, as_accelerator, full_precision
from freeprob._montecarlo.jobs import Footprint, Hardware, Job, plan_for
from freeprob.models import _effective_dimension

GAMMA = np.geomspace(1e-10, 1e2, 13)
RNG = np.random.default_rng(0)
MATRICES = {
    "graded": RNG.normal(size=(12, 12)) * np.geomspace(1, 1e-9, 12),
    "singular": RNG.normal(size=(12, 3)) @ RNG.normal(size=(3, 12)) / 12,
    "wide": RNG.normal(size=(12, 70)),
    "tall and complex": RNG.normal(size=(15, 12)) + 1j * RNG.normal(size=(15, 12)),
    "diagonal with zeros": np.diag([0.0, 3, 0, 0, 1e-5, 1] * 2),
    "zero": np.zeros((12, 12)),
    "one row": np.array([[3.0, 4]]),
}


def cuda_text(d, route, precision="float64", sharing=True):
    """Every compiled step of a chunk of the main simulation, with the plan that an accelerator gets. None is run."""
    kernel = _effective_dimension.checked(fp.FreePoisson(1), 16, 2, GAMMA, 1, "orthogonal")
    experiment = _effective_dimension.experiment(kernel, precision, sharing)
    (job,) = experiment.jobs(d)
    plan = plan_for(job, experiment.footprint(d), 128, 2**31, Hardware(workers=1, batched=True, call=None))
    texts, compiled = [], devices._compiled

    def lowered(*arguments):
        traced = compiled.trace(*arguments)
        texts.append(traced.lower(lowering_platforms=("cuda",)).as_text())
        return jax.tree.map(lambda out: np.zeros(out.shape, out.dtype), traced.out_info)

    numbers = np.arange(plan.trials, dtype=np.uint32)
    with jax.enable_x64(True), mock.patch.object(devices, "_compiled", lowered):
        job.draw(Batch(key=jax.random.key(0), numbers=numbers, route=route, matrices=plan.matrices, group=8))
    return "\n".join(texts)


@pytest.mark.parametrize("sharing", [True, False])
@pytest.mark.parametrize(("d", "precision"), [(64, "float64"), (256, "float64"), (64, "float32")])
def test_on_cuda_the_main_simulation_has_no_svd_no_qr_no_callback_and_no_tf32(d, precision, sharing):
    text = cuda_text(d, on_accelerator, precision, sharing)
    assert set(re.findall(r"custom_call @(\w+)", text)) <= {"cu_threefry2x32_ffi"}
    assert "callback" not in text
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert len(products) >= 6
    assert all("HIGHEST" in line for line in products)


def test_that_check_would_see_the_cpu_s_svd():
    assert re.search(r"custom_call @\w*svd", cuda_text(64, on_cpu))


@pytest.mark.parametrize("name", MATRICES)
def test_the_bidiagonal_sums_match_lapack(name):
    squares = np.linalg.svd(MATRICES[name], compute_uv=False)[:, None] ** 2

    @jax.jit
    def sums(matrix):
        return decompositions.ridge_sums(decompositions.bidiagonal_form(matrix, on_accelerator), GAMMA)

    with full_precision():
        shown, hidden = map(np.asarray, sums(MATRICES[name]))
    assert_allclose(shown, (squares / (squares + GAMMA)).sum(axis=0), rtol=1e-10)
    assert_allclose(hidden, (GAMMA / (squares + GAMMA)).sum(axis=0), rtol=1e-10)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_float32_entries_whose_squares_are_out_of_range(scale):
    matrix = MATRICES["wide"]
    diagonal, above = decompositions.bidiagonal_form(np.float32(matrix * scale), on_accelerator)
    found = np.linalg.svd((np.diag(diagonal) + np.diag(above[:-1], 1)).astype(float), compute_uv=False)
    assert_allclose(found / scale, np.linalg.svd(matrix, compute_uv=False), rtol=1e-5)


@pytest.mark.parametrize(
    ("nu", "ensemble"),
    [(fp.FreePoisson(1), "orthogonal"), ([0, 0, 1, 5], "permutation"), (fp.FreePoisson(6), "unitary")],
    ids=["square", "singular", "wide"],
)
def test_the_accelerator_s_plan_and_decomposition_match_lapack(nu, ensemble):
    model = fp.models.effective_dimension(nu, [[2], [7]], [[8], [1]], GAMMA, ensemble=ensemble)
    expected = fp.simulate(model, 32, trials=67)
    with as_accelerator():
        found = fp.simulate(model, 32, trials=67, memory=2**23)  # several chunks, which split groups
    assert_allclose(found.mean, expected.mean, rtol=1e-10)
    assert_allclose(found.stderr, expected.stderr, atol=1e-10)


def test_the_cpu_s_gram_matrices_keep_ten_digits_down_to_the_least_ridge_that_they_serve():
    model = fp.models.effective_dimension([0, 1, 1, 1], 2, 8, [9.1e-6, 1e-3, 1e9])
    expected = fp.simulate(model, 32, trials=67).mean
    with as_accelerator():
        assert_allclose(fp.simulate(model, 32, trials=67).mean, expected, rtol=1e-10)


def test_the_accelerator_refuses_what_rounding_hides():
    with as_accelerator(), pytest.raises(ValueError, match="float64 cannot resolve gamma = 1e-40"):
        fp.simulate_effective_dimension(fp.FreePoisson(1), 2, 64, [1e-40, 1e3], d=8)


@pytest.mark.parametrize("ratio", [0.1, 1, 3])
def test_ridge_fits_of_any_shape_and_rank_match_lapack(ratio):
    model = fp.models.ridge([0, 1, 4], ratio, [0, 1e-3])
    expected = fp.simulate(model, 12, trials=3).mean
    with as_accelerator():
        assert_allclose(fp.simulate(model, 12, trials=3).mean, expected, rtol=1e-9)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("memory", [3e3, 1e5, 1e6, 1e9])
def test_an_accelerator_s_plan_fills_the_budget_and_no_more(workers, memory):
    job, footprint = Job(d=8, draw=None, matrices=50), Footprint(trial=800, matrix=300)
    plan = plan_for(job, footprint, 1000, memory, Hardware(workers=workers, batched=True, call=None))
    used = plan.workers * plan.trials * (3 * footprint.trial + plan.matrices * footprint.matrix)
    assert used <= memory
    assert used > memory / 2 or plan == (workers, 1000 // workers, 50)


def test_a_worker_plans_for_its_own_hardware(monkeypatch):
    routes, call = [], devices._call
    monkeypatch.setattr(
        devices, "_call", lambda *arguments: routes.append((arguments[1], arguments[3].trials)) or call(*arguments)
    )
    model = fp.models.attention(0.5)
    with ThreadPoolExecutor(1, initializer=devices._rehearsing.set, initargs=[True]) as with_accelerator:
        there = fp.simulate(model, 8, trials=40, executor=with_accelerator)
    assert routes == [(on_accelerator, 40)]
    routes.clear()
    with ThreadPoolExecutor(1) as with_cpu, as_accelerator():
        assert_allclose(fp.simulate(model, 8, trials=40, executor=with_cpu).mean, there.mean, atol=1e-13)
    assert routes == [(on_cpu, 32)] * 2
    assert jobs.jax_hardware().batched == (jax.default_backend() != "cpu")


def test_wide_ridge_data_needs_no_square_of_its_features():
    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(8, 4096), (8, 32)]]
    fit = jax.jit(lambda matrix, targets: decompositions.projected(matrix, targets, on_accelerator))
    assert fit.lower(*shapes).compile().memory_analysis().temp_size_in_bytes < 10 * 4 * 8 * 4096


@pytest.mark.long
def test_the_benchmark_needs_none_of_the_commands_libraries():
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["tyro", "rich", "matplotlib", "sympy"]))
        import gpu
        gpu.frp_rl.Trainer, gpu.fp.simulate(gpu.fp.models.attention(0.5), 2, progress=False)"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2] / "benchmarks", check=True)


FOUR_DEVICES = """
import jax, freeprob as fp
from freeprob._montecarlo.devices import Batch

used, plain = set(), Batch.map
def watched(*arguments, **options):
    result = plain(*arguments, **options)
    used.update(device.id for device in result.devices())
    return result
Batch.map = watched

def run():
    used.clear()
    print(fp.simulate_expected_trace("aa", 2, trials=150).mean, *sorted(used))

run()
with jax.default_device(jax.devices()[2]):
    run()
"""


@pytest.mark.long
def test_four_devices_match_one_and_a_default_device_is_respected():
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    printed = subprocess.check_output([sys.executable, "-c", FOUR_DEVICES], env=settings, text=True)
    (mean, *everywhere), (same, *chosen) = map(str.split, printed.splitlines())
    assert (everywhere, chosen) == (["0", "1", "2", "3"], ["2"])
    assert_allclose([float(mean), float(same)], fp.simulate_expected_trace("aa", 2, trials=150).mean, rtol=1e-6)
