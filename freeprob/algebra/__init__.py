"""Expressions in free random matrices: type a formula, and get its law, its matrices and a verdict.

Each call of `hermitian`, `haar_unitary`, `gaussian` or `rotated` makes a variable that is free from all others.
"""

from lazy_loader import attach_stub as _attach_stub

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
