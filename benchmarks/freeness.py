"""The false alarms of `freeness_test`, and the time of exact traces: python benchmarks/freeness.py [SEEDS]"""

import sys
from pathlib import Path

import sympy
from common import describe_machine, header, row, seconds

import freeprob as fp

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families import FREE

FAMILIES = ("GOE with a fixed diagonal", "independent permutations", "D with UDUᵀ")

if __name__ == "__main__":
    seeds, d = int(sys.argv[1]) if sys.argv[1:] else 100, sympy.Symbol("d")
    describe_machine()
    header("all 13,121 words of up to 8 letters in a and b", "slowest word, s", "all, s")
    for ensemble in ("orthogonal", "unitary", "permutation"):
        times = [seconds(lambda w=word, e=ensemble: fp.expected_trace(w, d, e)) for word in fp.cayley_ball(2, 8)]
        row(ensemble, max(times), sum(times))
    header("free family", "seeds", "alarms at level 0.01", "at 0.05", "at 0.2", "widest tolerance", "s a test")
    for name in FAMILIES:
        verdicts = []
        time = seconds(lambda n=name, v=verdicts: v.extend(fp.freeness_test(FREE[n], seed=k) for k in range(seeds)))
        alarms = [sum(verdict.pvalue < level for verdict in verdicts) for level in (0.01, 0.05, 0.2)]
        row(name, seeds, *alarms, max(verdict.tolerance for verdict in verdicts), time / seeds)
