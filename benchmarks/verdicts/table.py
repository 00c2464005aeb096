"""Counts the outcomes, and prints them as Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.stats import binom

from benchmarks.verdicts.trial import ANSWERS, CANT_TELL, FIRED, OK, Outcome, Row

MOST_FALSE_ALARMS = 0.01  # of the runs on fair traffic
_UNLIKELY = 0.005  # a count of errors that a correct method reaches this rarely is too many

_COLUMNS = (
    *("Row", "Traffic", "True parity", "Fired", "Ok", "Can't tell"),
    *("False oks", "False alarms", "Right"),
)
HEADING = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"


@dataclass(frozen=True)
class Result:
    """A row's outcomes over all its seeds."""

    row: Row
    outcomes: Sequence[Outcome]

    def count(self, *answers: str) -> int:
        return sum(each.answer in answers for each in self.outcomes)

    @property
    def false_oks(self) -> int:
        return sum(each.false_ok for each in self.outcomes)

    @property
    def fair_runs(self) -> int:
        return self.count(*ANSWERS) if self.row.right.fair else 0

    @property
    def false_alarms(self) -> int:
        return self.count(FIRED) if self.row.right.fair else 0

    @property
    def needless_doubts(self) -> int:
        return 0 if CANT_TELL in self.row.right.answers else self.count(CANT_TELL)

    def misses(self) -> list[str]:
        """All that went wrong, but for false alarms, which are judged over all the rows."""
        counts = Counter(miss for each in self.outcomes for miss in each.misses)
        counts["false ok"], counts["can't tell"] = self.false_oks, self.needless_doubts
        if FIRED not in self.row.right.answers and not self.row.right.fair:
            counts["fired"] = self.count(FIRED)
        found = [f"{miss} ({count})" for miss, count in counts.items() if count]
        return found + [text for text, allowed in self._errors() if not allowed]

    def line(self) -> str:
        truths = [each.truth for each in self.outcomes if each.truth is not None]
        ends = dict.fromkeys(f"{end(truths):.2f}" for end in (min, max) if truths)
        misses = self.misses() + ["false alarm"] * bool(self.false_alarms)
        right = ["**No**", *misses] if misses else ["Yes", *(text for text, _ in self._errors())]
        counts = (*map(self.count, (FIRED, OK, CANT_TELL)), self.false_oks, self.false_alarms)
        cells = [
            *(self.row.name, self.row.traffic, " to ".join(ends)),
            *(str(count) if self.row.right.answers else "" for count in counts),
            " ".join("; ".join(right).replace("|", "/").split()),
        ]
        return f"| {' | '.join(cells)} |"

    def _errors(self) -> Iterator[tuple[str, bool]]:
        """The errors against the allowance, and whether they are within it.

        Live and replay see the same logs, so their counts aren't independent, and stay apart.
        """
        if not (allowance := self.row.allowance):
            return
        counted = [each for each in self.outcomes if each.errors[1]]
        if not counted:
            yield f"no count of {allowance.what}", False
        for mode in dict.fromkeys(each.mode for each in counted):
            errors, of = (sum(o.errors[at] for o in counted if o.mode == mode) for at in (0, 1))
            likely = allowance.nominal and binom.sf(errors - 1, of, allowance.nominal) > _UNLIKELY
            allowed = errors / of <= allowance.most or bool(likely)
            yield f"{mode}: {errors:,} in {of:,} {allowance.what}", allowed


def passed(results: Sequence[Result]) -> bool:
    alarms, fair = sum(r.false_alarms for r in results), sum(r.fair_runs for r in results)
    return alarms <= MOST_FALSE_ALARMS * fair and not any(each.misses() for each in results)


def summary(results: Sequence[Result]) -> str:
    missed = [each.row.name for each in results if each.misses() or each.false_alarms]
    return (
        f"False oks: {sum(r.false_oks for r in results)}. "
        f"False alarms: {sum(r.false_alarms for r in results)} "
        f"in {sum(r.fair_runs for r in results)} runs on fair traffic. "
        f"Can't tell where the data could: {sum(r.needless_doubts for r in results)}. "
        f"Rows that missed: {', '.join(missed) or 'none'}."
    )
