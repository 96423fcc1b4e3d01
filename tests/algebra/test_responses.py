"""A law's response to a matrix, where eigenvectors fail."""

import numpy as np
import pytest

import freeprob as fp
from freeprob.algebra._matrix_functions import SelfEnergy
from freeprob.algebra._responses import _AnyLaw


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-4, 5e-4, 2e-3, 0.1])
@np.errstate(all="ignore")  # as the solver's callers do
def test_a_jordan_block(gap):
    """For this law, β(y) = y/(1 − y²/2)."""
    law = fp.Discrete(np.array([-1, 0, 1]) * 1.5**0.5)
    value = 0.3 - 0.8j
    turn = np.array([[1, 0.4], [-0.3, 1]])
    matrix = turn @ np.array([[value, 0.5], [0, value + gap]]) @ np.linalg.inv(turn)

    def exact(y):
        return y @ np.linalg.inv(np.eye(2) - y @ y / 2)

    found, derivative = _AnyLaw(np.ones(2), SelfEnergy(law))(matrix[None, None])
    assert found[0, 0] == pytest.approx(exact(matrix), abs=1e-10)
    step = 1e-6 * np.array([[1, 2], [3, -1]])
    expected = (exact(matrix + step) - exact(matrix - step)) / 2
    assert derivative[0] @ step.ravel() == pytest.approx(expected.ravel(), abs=1e-11)
