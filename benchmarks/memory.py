"""Peak memory against the budget, with ten times the trials or the generators: python benchmarks/memory.py

Each row runs in its own process. On a CPU the figure is the rise of resident memory over that of a process
that has already compiled the same code, read from Linux's /proc. On a GPU it is the allocator's peak.
"""

import ctypes
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from common import describe_machine, header, row

import freeprob as fp

D, BUDGET = 512, 2**27


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def peak(n: int, trials: int) -> int:
    import jax

    def simulate(n: int, trials: int) -> None:
        fp.simulate_effective_dimension(
            fp.FreePoisson(1), n, 2, 0.01, d=D, trials=trials, memory=BUDGET, progress=False
        )

    if jax.default_backend() != "cpu":
        simulate(n, trials)
        return sum(device.memory_stats()["peak_bytes_in_use"] for device in jax.local_devices())
    simulate(2, 2)
    ctypes.CDLL(None).malloc_trim(0)  # or the warm-up's freed arrays would hide those of the run
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's high-water mark
    before = resident("VmRSS")
    simulate(n, trials)
    return resident("VmHWM") - before


if __name__ == "__main__":
    describe_machine()
    header("d", "n", "trials", "peak, MiB", "÷ first row", f"÷ budget of {BUDGET >> 20} MiB")
    first = 0
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for generators, draws in ((8, 16), (8, 160), (80, 16)):
            used = pool.submit(peak, generators, draws).result()
            first = first or used
            row(D, generators, draws, used >> 20, used / first, used / BUDGET)
