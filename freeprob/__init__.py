"""Free probability that checks its own predictions.

The public interface is `__all__`, here and in the modules `algebra`, `ensembles`, `exact`, `infer`, `models` and
`testing`. The names are listed once, in `__init__.pyi`, and each loads on first use.
"""

from pkgutil import iter_modules as _iter_modules

from lazy_loader import attach_stub as _attach_stub

from freeprob import _former_homes

__version__ = "0.1.0"

__getattr__, _, _exports = _attach_stub(__name__, __file__)
# `from freeprob import *` leaves the modules out, since users have variables called `models` and `exact`.
__all__ = sorted(set(_exports) - {module.name for module in _iter_modules(__path__)})

_former_homes.register()


def __dir__() -> list[str]:
    return [*_exports, "__version__"]
