"""Computes estimates and readings from a tally."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial

from monitor.core.batch import Context
from monitor.core.labels import of_items
from monitor.core.reading import Reading
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import Estimates
from monitor.metrics.measure import Measure
from monitor.metrics.registry import CORE
from monitor.metrics.sums import SKIP_CAUSE, Sums, Undefined
from monitor.windows.tally import Tally

NOT_DUE = "the group was not due a share in these lists"


class View:
    """Reads a tally, caching its sums. It is valid only until the tally changes."""

    def __init__(self, tally: Tally, labeller: Labeller) -> None:
        self.tally, self._labeller = tally, labeller
        self.declared = labeller.declared
        self._sums: dict[tuple[Context, str | None, tuple[str, ...]], Sums] = {}

    @cached_property
    def slices(self) -> list[Context]:
        """The slices that have lists, with all traffic first."""
        return sorted({(), *(slice_ for slice_, _ in self.tally.tables)})

    @cached_property
    def attributes(self) -> list[str]:
        declared = self._labeller.declared
        tables = self.tally.tables.items()
        found = {name for (_, name), t in tables if name and name not in declared and t.present()}
        return [*declared, *sorted(filter(of_items, found))]

    def attributes_for(self, measure: Measure) -> list[str | None]:
        if measure.per == "window":
            return [None]
        return [
            *(self.attributes if measure.of == "item" else self._labeller.beyond_items(measure.of))
        ]

    def sums(self, slice_: Context, attribute: str | None, also: Collection[str] = ()) -> Sums:
        """One slice's sums by an attribute.

        With the groups of the reference and of `also`, even where they are absent.
        """
        key = (slice_, attribute, ())
        if key not in self._sums:
            self._sums[key] = self._read(slice_, attribute, ())
        if also and (absent := tuple(sorted(set(also).difference(self._sums[key].groups)))):
            key = (slice_, attribute, absent)  # type: ignore[assignment]
            if key not in self._sums:
                self._sums[key] = self._read(slice_, attribute, absent)
        return self._sums[key]

    def _read(self, slice_: Context, attribute: str | None, also: tuple[str, ...]) -> Sums:
        reference = self._labeller.reference(attribute) if attribute else None
        return Sums(self.tally, slice_, attribute, reference is None, [*(reference or ()), *also])

    def readings(
        self, measures: Iterable[Measure] = CORE, slices: list[Context] | None = None
    ) -> list[Reading]:
        return [
            reading
            for measure in measures
            for slice_ in slices or self.slices
            for attribute in self.attributes_for(measure)
            for reading in self._readings(measure, slice_, attribute)
        ]

    def _readings(
        self, measure: Measure, slice_: Context, attribute: str | None
    ) -> Iterator[Reading]:
        sums = self.sums(slice_, attribute)
        unscored = sums.unscored if measure.needs_scores else 0
        unreadable = sums.count(measure.unreadable) if measure.unreadable else 0
        bad = " or ".join(f"`{name}`" for name in measure.fields)
        left_out = unreadable and f"{unreadable} skipped: each such list has an unreadable {bad}"
        skipped = max(unscored, unreadable)  # a list may be both
        reading = partial(
            Reading, metric=measure.name, attribute=attribute, slice=dict(slice_), skipped=skipped
        )
        estimates: Estimates = {}
        try:
            estimates, reason = measure.estimate(sums), measure.absent or NOT_DUE
        except Undefined as error:
            reason = f"{error}; {left_out}" if left_out else str(error)
        level = sums.debts.level if measure.by_item and sums.debts else 0
        sampling = (
            level
            and f"an estimate: past window.max_items, small debts are kept for 1 item in {2**level}"
        )
        notes = [
            sampling,
            measure.note(sums),
            unscored and f"{unscored} skipped: each such list {SKIP_CAUSE}",
            left_out,
        ]
        for group in (measure.per == "group" and sums.groups) or (None,):
            if (estimate := estimates.get(group)) is None:
                yield reading(group=group, status="undefined", reason=reason)
                continue
            low, high = estimate.interval()
            yield reading(
                group=group,
                value=estimate.value,
                low=low,
                high=high,
                n=estimate.n,
                approximate=bool(sampling),
                status="low_sample" if estimate.thin else "ok",
                note="; ".join(note for note in notes if note) or None,
            )
