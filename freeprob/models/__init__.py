"""Our own claims. Each function but `ridge_for_dimension` returns a `Model`, for `simulate` and `verify`.

A model is one file, with its prediction and its trial, and one line in `__init__.pyi`. The file's `EXAMPLE` holds
arguments that serve as the defaults of `freeprob verify --model`, and for the tests that cross all models.
"""

from lazy_loader import attach_stub as _attach_stub

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
