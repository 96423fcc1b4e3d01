"""What this process may use."""

import os


def cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):  # only Linux has it
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
