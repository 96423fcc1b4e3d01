import os
import tempfile

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=400)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compilation is most of the suite's time, so a test process shares it with the processes that it starts."""
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")  # a third less of it, and code as fast
