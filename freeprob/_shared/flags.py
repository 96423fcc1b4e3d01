"""Types of flags whose help says what leaving them out means, in place of "default: None"."""

from typing import Annotated, TypeVar

from tyro.conf import arg

_T = TypeVar("_T")
Maybe = Annotated[_T | None, arg(help_behavior_hint="")]
Switch = Annotated[bool, arg(help_behavior_hint="")]
Numbers = Annotated[tuple[float, ...], arg(metavar="FLOAT [FLOAT ...]", help_behavior_hint="")]
Counts = Annotated[tuple[float, ...], arg(metavar="INT [INT ...]", help_behavior_hint="")]  # so that 1e6 parses
Size = Annotated[float | None, arg(metavar="INT", help_behavior_hint="")]  # so that our check, with its range, sees 2.5
