"""Positions that may count from 0, and the check that the settings say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.errors import CountsFromZero, InputError
from monitor.core.kinds import Number
from monitor.formats.format import Seen

ONES_TO_A_ZERO = 20  # with fewer zeros than that, they are stray faults and no way of counting


@dataclass(frozen=True)
class Counting:
    """How the positions at one path count."""

    path: str
    first: int
    application: str = ""  # UBI's applications each have their own way

    @property
    def remedy(self) -> str:
        if self.application:
            return f"add {self.application!r} to `input.ubi.from_zero`"
        return "set `input.first_position: 0`"

    @property
    def zero_fault(self) -> str:
        return f"`{self.path}` is 0; if it counts from 0, {self.remedy}"

    def from_one(self, values: list[Any], seen: Seen) -> Floats:
        """The positions counted from 1, unchecked. It counts the zeros and ones in `seen`."""
        numbers = Number().floats(values)
        for number in (0, 1):
            seen[self, number] += int(np.count_nonzero(numbers == number))
        return numbers + (1 - self.first)


def miscounted(seen: Seen) -> InputError | None:
    """Whether some positions start elsewhere than the settings say."""
    for counting in dict.fromkeys(key[0] for key in seen if isinstance(key, tuple)):
        if not isinstance(counting, Counting):
            continue
        zeros, ones = seen[counting, 0], seen[counting, 1]
        if counting.first and zeros and zeros * ONES_TO_A_ZERO >= ones:
            kind = InputError if counting.application else CountsFromZero
            return kind(f"the positions at `{counting.path}` count from 0; {counting.remedy}")
        if not (counting.first or zeros) and ones >= ONES_TO_A_ZERO:
            return InputError(
                f"the positions at `{counting.path}` are set to count from 0, but start at 1; "
                "check `input.first_position` and, for UBI, `input.ubi.from_zero`"
            )
    return None
