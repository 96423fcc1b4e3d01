import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2500)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compilation is most of the suite's time, so all of its processes share it, and so does the next run."""
    assert "jax" not in sys.modules, "JAX reads these settings when it is imported"
    if hasattr(config, "cache"):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))  # with a limit, JAX locks the folder
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.3")
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")  # a third less of it, and code as fast
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or the workers' threads fight for the cores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("long"):
            item.add_marker("slow")  # so that `-m "not slow"` leaves it out too
