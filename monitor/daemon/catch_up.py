"""Tells how far behind the reading of each partition is, from its offsets and this clock alone."""

from collections import defaultdict, deque

from monitor.core.times import SECOND
from monitor.kafka.poll import PartitionProgress

_EVERY = SECOND // 2
_KEPT = 300  # ends, for a reader up to 150 s behind


class CatchUp:
    """Notes where each log ended from time to time, and which of those ends reading has passed."""

    def __init__(self) -> None:
        # By partition: all that was written before this wall time has been read.
        self.times: dict[str, int] = {}
        self._ends: dict[str, deque[tuple[int, int]]] = defaultdict(lambda: deque(maxlen=_KEPT))

    def note(self, partition: str, progress: PartitionProgress, now: int) -> None:
        if progress.lag is None:
            return
        ends = self._ends[partition]
        if not progress.lag:
            ends.clear()
        if not ends or now - ends[-1][0] >= _EVERY:
            ends.append((now, progress.position + progress.lag))
        while ends and ends[0][1] <= progress.position:
            self.times[partition] = ends.popleft()[0]

    def within(self, partition: str, delay: int, now: int) -> bool:
        """Whether all that was written more than `delay` ago has been read."""
        return partition in self.times and self.times[partition] >= now - delay
