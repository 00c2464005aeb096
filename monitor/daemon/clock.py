"""The wall clock, which live processes pass to the parts that need the time."""

import time


def wall_clock() -> int:
    """In microseconds, like every other time."""
    return time.time_ns() // 1000
