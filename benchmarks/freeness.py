"""The time of exact traces, with a symbolic d: python benchmarks/freeness.py"""

import sympy
from common import describe_machine, header, row, seconds

import freeprob as fp

if __name__ == "__main__":
    d = sympy.Symbol("d")
    describe_machine()
    header("all 13,121 words of up to 8 letters in a and b", "slowest word, s", "all, s")
    for ensemble in ("orthogonal", "unitary", "permutation"):
        times = [seconds(lambda w=word, e=ensemble: fp.expected_trace(w, d, e)) for word in fp.cayley_ball(2, 8)]
        row(ensemble, max(times), sum(times))
