"""`fairmon validate`: prints what a log holds, and what can be measured in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli import options
from monitor.cli.options import Config, Files, From, Json, Kafka, To, Topics
from monitor.cli.terminal import bad_fields_text, console, print_json, progress
from monitor.core.labels import plain

if TYPE_CHECKING:
    from monitor.offline.validate import Validation

SAMPLE = 100_000
Sample = Annotated[int, typer.Option(min=1, help="How many of a topic's newest records to read.")]

_NAMED = 6  # files, and groups of an attribute; --json has them all
_COLUMNS = 12


def validate(
    files: Files = None,
    config: Config = None,
    topics: Topics = None,
    kafka: Kafka = None,
    sample: Sample = SAMPLE,
    start: From = None,
    end: To = None,
    json: Json = False,
) -> None:
    """Say what a log holds, and what can be measured in it."""
    from monitor.offline import validate as validating

    selection = replace(options.selection(files, topics, kafka, start, end), sample=sample)
    settings = options.settings(config, kafka)
    with progress() as show:
        found = validating.validate(selection, settings, config is not None, show)
    if json:
        print_json(found)
        return
    out = console()
    sections = {
        "Input": _inputs(found),
        "Events": _events(found),
        "Attributes": _attributes(found),
        "Measures": _measures(found),
        "Rules": _rules(found),
    }
    for at, (title, lines) in enumerate(sections.items()):
        out.print("\n" * bool(at) + title, style="bold")
        for line in lines:
            indents = {"initial_indent": "  ", "subsequent_indent": "    "}
            out.print(fill(plain(line), min(out.width, 100), break_on_hyphens=False, **indents))  # type: ignore[arg-type]


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _percent(share: float) -> str:
    """As a percentage that rounds to neither 0% nor 100% unless it is exactly that."""
    return (
        "under 1%"
        if 0 < share < 0.01
        else "over 99%"
        if 0.99 < share < 1 - 1e-9
        else f"{share:.0%}"
    )


def _inputs(found: "Validation") -> Iterator[str]:
    alike = defaultdict(list)
    for each in found.inputs:
        alike[repr((each.format, each.fields, each.columns))].append(each)
    for files in alike.values():
        first = files[0]
        yield f"{_some([each.name for each in files], _NAMED)}: {first.format}"
        if first.fields is not None:
            yield "Fields: " + ", ".join(f"{f} from `{c}`" for f, c in first.fields.items())
            if others := [c for c in first.columns or () if c not in first.fields.values()]:
                yield f"Other columns: {_some(others, _COLUMNS)}"
    if found.fields:
        given = [
            n if share == 1 else f"{n} ({_percent(share)})" for n, share in found.fields.items()
        ]
        yield f"Fields: {_some(given, 2 * _COLUMNS)}"
    if found.sample:
        yield f"Reading stops at about {found.sample:,} records; --sample changes that."


def _events(found: "Validation") -> Iterator[str]:
    counts = found.events
    yield ", ".join(f"{counts[kind]:,} {kind}" for kind in ("accepted", "rejected", "duplicate"))
    if found.rejected:
        yield "Rejected: " + ", ".join(f"{n:,} {why}" for why, n in found.rejected.items())
        yield from found.rejected_examples
    if found.bad_fields:
        yield bad_fields_text(found.bad_fields)
        yield from found.bad_field_examples
    if found.start and found.end:
        yield f"From {found.start[:19]}Z to {found.end[:19]}Z"
    else:
        yield "There are no times, so each file is one list."
    if found.lengths:
        yield f"Items in a list: {_spread(found.lengths)}. Shown: {_spread(found.shown)}."
    else:
        yield f"There is no list id, so each row stands alone. Positions: {_spread(found.shown)}."
    yield f"Items with a score: {_percent(found.scored)}"


def _spread(sizes: dict[str, int]) -> str:
    alike = sizes["least"] == sizes["most"]
    return ("{most:,}" if alike else "{least:,} to {most:,}, median {median:,}").format(**sizes)


def _attributes(found: "Validation") -> Iterator[str]:
    if found.in_catalog is not None:
        yield f"Items that the catalogue lists: {_percent(found.in_catalog)}"
    for each in found.attributes:
        groups = [f"{group} ({_percent(share)})" for group, share in each.groups.items()]
        listed = f". Groups: {_some(groups, _NAMED)}" if groups else ""
        yield f"{each.name}: {_percent(each.coverage)} of items have a label{listed}"
        yield from filter(None, [each.explanation])
    if not found.attributes:
        yield "None found."
    if found.nearby_catalog:
        yield f"{found.nearby_catalog} has labels for these items. `fairmon init` will use it."


def _measures(found: "Validation") -> Iterator[str]:
    attributes: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
    for each in found.measures:
        attributes[each.status, each.reason, each.metric] += filter(None, [each.attribute])
    every = {each.attribute for each in found.measures} - {None}
    lines: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for (status, reason, metric), names in attributes.items():
        only = f" (by {', '.join(names)})" if 0 < len(names) < len(every) else ""
        lines[status, reason].append(metric + only)
    words = {
        "ok": "Possible",
        "low_sample": "Possible, on little data",
        "undefined": "Not possible",
    }
    for wanted, word in words.items():
        for (status, reason), metrics in lines.items():
            if status == wanted:
                why = f" {reason[0].upper()}{reason[1:]}." if reason else ""
                yield f"{word}: {', '.join(metrics)}.{why}"


def _rules(found: "Validation") -> Iterator[str]:
    if found.rules is None:
        yield "Add --config FILE to see whether its rules can be judged. `fairmon init` writes one."
    elif not found.rules:
        yield "None."
    for each in found.rules or ():
        if not each.judged:
            yield f"{each.rule}: can't be judged: {each.reason}."
        else:
            rest = f" Most often in the others: {each.reason}." if each.reason else ""
            yield f"{each.rule}: judged in {_percent(each.judged)} of windows.{rest}"
            if why := (each.undecided or "").removeprefix("can't tell: "):
                yield f"{each.rule} can fire, but over the whole log it can't say ok: {why}."
