"""Trials in other processes."""

import threading
import traceback

import jax
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import freeprob as fp

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("executors")]


@pytest.fixture(scope="module")
def executor():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client.get_executor()


def typed_in_a_notebook(text):
    """No worker can import it, and it uses a global variable."""
    return eval(text, {"__name__": "__main__", "fp": fp, "jax": jax, "np": np, "scale": 3})


@pytest.mark.parametrize(
    "text",
    [
        "fp.Model(1.5, lambda rng, d: scale * rng.random(d).mean())",
        "fp.Model(fp.Uniform(0, scale), fp.Sampler(lambda key, d: scale * jax.random.uniform(key, (d,))))",
        "fp.models.spectrum(fp.free_add([-1, 1], fp.Uniform(0, 1)))",
        """fp.models.effective_dimension([1, 2], 2, 3, [0.1, 1], ensemble=fp.ensembles.Ensemble(
            "scaled", lambda key, d, dtype: scale * fp.ensembles.unitary.draw(key, d, dtype)))""",
    ],
    ids=["NumPy", "JAX", "built in", "an ensemble"],
)
def test_a_cluster_changes_no_result(executor, text):
    model = typed_in_a_notebook(text)
    here, there = (fp.simulate(model, 8, trials=70, executor=where) for where in (None, executor))
    assert_allclose([there.mean, there.stderr], [here.mean, here.stderr], rtol=1e-11)


def test_verdicts_run_there_too(executor):
    where = typed_in_a_notebook("fp.Model(0, lambda rng, d: __import__('os').getpid())")
    here, there = (fp.verify(where, trials=8, executor=place).extrapolated for place in (None, executor))
    assert here != there
    sample = typed_in_a_notebook("lambda rng, d: rng.normal(size=(2, d, d))")
    options = {"trials": 8, "degree": 2, "sizes": [16, 32, 64, 128]}
    assert repr(fp.freeness_test(sample, executor=executor, **options)) == repr(fp.freeness_test(sample, **options))


def test_a_worker_s_error_keeps_the_user_s_traceback(executor):
    with pytest.raises(ValueError, match="at d = 8, in trial 0, the sampler raised ZeroDivisionError") as caught:
        fp.simulate(typed_in_a_notebook("fp.Model(1, lambda rng, d: 1 / 0)"), 8, executor=executor)
    assert "in <lambda>" in "".join(traceback.format_exception(caught.value))
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be pickled"):
        fp.simulate(fp.Model(1, lambda rng, d: lock.locked()), 8, executor=executor)
