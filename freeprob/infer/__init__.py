"""From a sample back to its population: the true spectrum, a cleaned covariance, and the directions above the noise."""

from lazy_loader import attach_stub as _attach_stub

__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
