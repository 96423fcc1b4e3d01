"""Convolutions beside an earlier commit, and beside rmtool and freealg if those are installed.

    python benchmarks/convolution.py [COMMIT]

A time covers construction and the density at 1000 points. An error is relative where the density exceeds 1.
"""

import json
import os
import resource
import subprocess
import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import ROOT, describe_machine, header, row, seconds, source_at

import freeprob as fp

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from eight_jobs import JOBS, LOGNORMAL

FIRST_RELEASE = "63429fa"
ROUNDS = 5  # in which the two commits take turns, so that both meet the same load on the machine
PATIENCE, CORRECT = 30, 1e-6  # seconds for a peer's runs, and the error up to which its answer counts


def rmtool_job(name: str) -> Callable | None:
    import rmtool as rm
    from sympy import Rational
    from sympy.core.cache import clear_cache

    def atoms(points: list, shares: list) -> object:
        return rm.atomLmz(points, [Rational(share, sum(shares)) for share in shares])

    build = {
        "a": lambda: rm.AplusB(rm.wignerpol(), rm.wignerpol()),
        "b": lambda: rm.AplusB(atoms([-1, 1], [1, 1]), atoms([-1, 1], [1, 1])),
        "c": lambda: rm.AtimesWish(rm.wishartpol(1), 1),
        "d": lambda: rm.AtimesWish(rm.wishartpol(0.5), 0.2),
        "f": lambda: rm.AtimesWish(atoms([1, 3, 10], [1, 1, 1]), 0.1),
        "g": lambda: rm.AtimesWish(atoms(LOGNORMAL.tolist(), [1] * LOGNORMAL.size), 0.5),
        "h": lambda: rm.AtimesB(atoms([0, 1], [3, 7]), atoms([0, 1], [4, 6])),
    }.get(name)

    def density(x: np.ndarray) -> np.ndarray:
        clear_cache()  # or a repeat would look up the first run's algebra
        return rm.Lmz2pdf(build(), x).best_density()

    return build and density


def freealg_job(name: str) -> Callable | None:
    from freealg.distributions import DeformedMarchenkoPastur

    def deformed(points: list, ratio: float) -> Callable:
        return lambda x: DeformedMarchenkoPastur(points, np.full(len(points), 1 / len(points)), ratio).density(x, 1e-9)

    return {"f": deformed([1, 3, 10], 0.1), "g": deformed(LOGNORMAL.tolist(), 0.5)}.get(name)


def measure(density: Callable | None, x: np.ndarray, exact: np.ndarray) -> tuple[float, float] | str:
    if density is None:
        return "cannot state it"
    return seconds(lambda: density(x), 7), float(np.max(np.abs(density(x) - exact) / np.maximum(exact, 1)))


def measure_peer(job: Callable, name: str, x: np.ndarray, exact: np.ndarray) -> tuple[float, float] | str:
    warnings.simplefilter("ignore")
    try:
        return measure(job(name), x, exact)
    except Exception as error:
        return f"raises {type(error).__name__}"


def compare_with_peers() -> None:
    peers = {name: job for name, job in (("rmtool", rmtool_job), ("freealg", freealg_job)) if find_spec(name)}
    header("job", "freeprob: ms, error", *(f"{name}: ms, error" for name in peers), "speed-up")
    for name, job in JOBS.items():
        x = job.grid()
        exact = job.density(x)
        results = [measure(lambda x, job=job: job.build().pdf(x), x, exact)]
        for peer in peers.values():
            with get_context("spawn").Pool(1) as pool:
                pending = pool.apply_async(measure_peer, (peer, name, x, exact))
                pending.wait(PATIENCE)
                results.append(pending.get() if pending.ready() else f"no answer in {PATIENCE} s")
        rivals = [result[0] for result in results[1:] if isinstance(result, tuple) and result[1] <= CORRECT]
        cells = [r if isinstance(r, str) else f"{1000 * r[0]:.1f}, {r[1]:.0e}" for r in results]
        speed_up = min(rivals) / results[0][0] if rivals else "–"
        row(f"{name}. {job.title}", *cells, speed_up)


def eight_jobs() -> list[list[float]]:
    """For each: the time and error of the density, and those of the edges."""
    rows = []
    for job in JOBS.values():
        x = job.grid()
        edges = seconds(lambda job=job: job.build().intervals(), 2)
        miss = np.abs(np.ravel(job.build().intervals()) - job.edges()).max()
        rows.append([*measure(lambda x, job=job: job.build().pdf(x), x, job.density(x)), edges, miss])
    return rows


def large_spectrum(size: str, repeats: str) -> list[float]:
    """Its time, the peak memory of the whole process in MiB, and the time of one direct sum at the same points."""
    spectrum = np.random.default_rng(0).lognormal(0, 0.5, int(size))
    x = np.linspace(0, 9, 1000)
    time = seconds(lambda: fp.free_multiply(spectrum, fp.MarchenkoPastur(0.5)).pdf(x), int(repeats))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    some = x[::20] + 0.1j
    return [time, peak, seconds(lambda: [np.mean(1 / (z - spectrum)) for z in some]) * x.size / some.size]


def in_new_process(source: str | Path, function: Callable, *arguments: int) -> np.ndarray:
    command = [sys.executable, __file__, "--measure", function.__name__, *map(str, arguments)]
    return np.array(json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})))


def compare_with_commit(commit: str, earlier: str) -> None:
    rounds = [[in_new_process(source, eight_jobs) for source in (earlier, ROOT)] for _ in range(ROUNDS)]
    header("job", f"density: time ÷ {commit}'s", "error then, now", "edges in densities then, now", "error then, now")
    for name, then, now in zip(JOBS, *np.min(rounds, axis=0), strict=True):
        costs = f"{then[2] / then[0]:.1f}, {now[2] / now[0]:.1f}"
        row(name, now[0] / then[0], f"{then[1]:.0e}, {now[1]:.0e}", costs, f"{then[3]:.0e}, {now[3]:.0e}")

    header("eigenvalues ⊠ MP(0.5)", "s", "÷ the row above", "÷ one direct sum", f"speed-up over {commit}", "peak, MiB")
    previous = None
    for size in (2_000, 20_000, 200_000, 2_000_000):
        time, peak, direct = in_new_process(ROOT, large_spectrum, size, 3)
        speed_up = in_new_process(earlier, large_spectrum, size, 1)[0] / time if size <= 200_000 else "–"
        row(f"{size:,}", time, time / previous if previous else "–", time / direct, speed_up, peak)
        previous = time


def large_expressions() -> None:
    header("expression", "density, s", "÷ job d", "median, in job d's densities", "edges, s")
    grid = JOBS["d"].grid()
    unit = seconds(lambda: JOBS["d"].build().pdf(grid), 7)
    expressions = {
        "50 different MP laws, multiplied": lambda: fp.free_multiply(*map(fp.MarchenkoPastur, np.arange(1, 51) / 51)),
        "(({1, 2, 5} ⊞ U(0, 1)) ⊠ {1, 3}) ⊞ U(−1, 1)": lambda: fp.free_add(
            fp.free_multiply(fp.free_add([1, 2, 5], fp.Uniform(0, 1)), [1, 3]), fp.Uniform(-1, 1)
        ),
        "`frp_kernel_law(FreePoisson(1), 2, 8)`": lambda: fp.frp_kernel_law(fp.FreePoisson(1), 2, 8),
        "20,000 eigenvalues k⁻² ⊠ MP(0.5)": lambda: fp.free_multiply(
            np.arange(1.0, 20_001) ** -2, fp.MarchenkoPastur(0.5)
        ),
        "a Fisher matrix, MP(0.3) ⊠ 1/MP(0.5)": lambda: fp.free_multiply(
            fp.MarchenkoPastur(0.3), 1 / fp.MarchenkoPastur(0.5)
        ),
    }
    for name, build in expressions.items():
        law = build()
        edges, x = seconds(law.intervals), np.linspace(*law.support(), 1000)
        time = seconds(lambda build=build, x=x: build().pdf(x))
        row(name, time, time / unit, seconds(lambda build=build: build().median()) / unit, edges)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure", function, *arguments]:
            print(json.dumps(globals()[function](*arguments)))
        case commits:
            commit = commits[0] if commits else FIRST_RELEASE
            describe_machine()
            compare_with_peers()
            with source_at(commit) as earlier:
                compare_with_commit(commit, earlier)
            large_expressions()
