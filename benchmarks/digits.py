"""Theorem 5.1 on the 1797×64 handwritten digits, as a user would install and run it: python benchmarks/digits.py

The digits are Alpaydin and Kaynak's, and come with scikit-learn, which this script needs. It installs the checkout's
wheel and then its last commit into a new environment, and runs the command from a folder of its own.
"""

import json
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
from common import describe_machine, header, row
from sklearn.datasets import load_digits

import freeprob as fp
from freeprob._montecarlo.devices import as_accelerator

ROOT = Path(__file__).resolve().parents[1]
COMMAND = "verify --data digits.csv --n 2 --ell 8 --gamma 0.01 --json"
PIP = ("-m", "pip", "--quiet")


def report(route: str, prediction: float, limit: float, tolerance: float, passed: bool, start: float) -> bool:
    figures = f"{64 * prediction:.3f}", f"{64 * limit:.6f}", f"{tolerance / prediction:.2%}"
    row(route, *figures, "passed" if passed else "FAILED", time.perf_counter() - start)
    return passed


def installed(route: str, source: str, folder: Path) -> bool:
    programs = folder / "environment/bin"
    subprocess.run([programs / "python", *PIP, "install", source], check=True)
    start = time.perf_counter()
    printed = subprocess.run([programs / "freeprob", *COMMAND.split()], cwd=folder, stdout=subprocess.PIPE).stdout
    document = json.loads(printed)
    (found,) = document["rows"]
    passed = report(route, found["prediction"], found["extrapolated"], found["tolerance"], document["passed"], start)
    subprocess.run([programs / "python", *PIP, "uninstall", "--yes", "freeprob"], check=True)
    return passed


def by_the_accelerator_s_route(digits: np.ndarray) -> bool:
    start = time.perf_counter()
    with as_accelerator():
        verdict = fp.verify(fp.models.effective_dimension(fp.Discrete.from_data(digits), 2, 8, 0.01), progress=False)
    figures = verdict.prediction, verdict.extrapolated, verdict.tolerance
    return report("the accelerator's route", *figures, verdict.passed, start)


if __name__ == "__main__":
    describe_machine(device=True)
    digits = load_digits().data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "digits.csv", digits, fmt="%d", delimiter=",")
        venv.create(folder / "environment", with_pip=True)
        subprocess.run([sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        header("from", "predicted d_eff", "extrapolated", "tolerance", "verdict", "s")
        outcomes = [
            installed("a wheel", str(next(folder.glob("*.whl"))), folder),
            installed("a git URL", f"git+{ROOT.as_uri()}", folder),
            by_the_accelerator_s_route(digits),
        ]
    sys.exit(not all(outcomes))
