"""A bounded set of names, for groups and slices that the events themselves supply."""

from collections.abc import Iterable


class Vocabulary:
    """Admits the first `limit` names. One that has been out of use for `span` frees its place."""

    def __init__(self, limit: int, span: int) -> None:
        self._limit, self._span = limit, span
        self._last_used: dict[str, int] = {}

    def admit(self, names: Iterable[str], first: int, last: int) -> set[str]:
        """Notes that the names were seen from `first` to `last`, and returns those admitted."""
        used = self._last_used = {
            name: time for name, time in self._last_used.items() if time >= first - self._span
        }
        admitted = set()
        for name in names:
            if name in used or len(used) < self._limit:
                used[name] = max(last, used.get(name, last))
                admitted.add(name)
        return admitted
