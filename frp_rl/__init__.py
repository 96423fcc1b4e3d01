"""In-context reinforcement learning with free random projection.

The public interface is `__all__`, here and in `frp_rl.lsmdp`. The names are listed once, in `__init__.pyi`, and each
loads on first use.
"""

from lazy_loader import attach_stub as _attach_stub

__getattr__, __dir__, _exports = _attach_stub(__name__, __file__)
__all__ = [name for name in _exports if name != "lsmdp"]
