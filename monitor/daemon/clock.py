"""The wall clock, which live processes pass to the parts that need the time."""

import time


def wall_clock() -> int:
    """The present time, in microseconds."""
    return time.time_ns() // 1000
