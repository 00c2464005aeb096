"""A report's findings, in plain sentences. They state evidence, and never that all is well."""

from collections.abc import Iterator
from typing import Literal

from monitor.metrics.amortized import AMORTIZED_UNFAIRNESS
from monitor.metrics.exposure import EXPOSURE_PARITY, EXPOSURE_RATIO
from monitor.metrics.unknown import UNKNOWN_SHARE
from monitor.report.evidence import Evidence
from monitor.report.pages import when

Tone = Literal["firing", "cant_measure", "ok", "learning"]  # the colours of the status page
Sentences = tuple[Tone, str, str]  # a headline and the rest

_FOUR_FIFTHS = 0.8
_NOTABLE_UNKNOWN = 0.05


def findings(evidence: Evidence) -> list[Sentences]:
    found = [
        *(each for name in evidence.references for each in _attribute(evidence, name)),
        *_shifts(evidence),
        *(_rules(evidence) if evidence.start else ()),
        *_items(evidence),
        *_data(evidence),
    ]
    return sorted(
        found, key=lambda each: ("firing", "cant_measure", "ok", "learning").index(each[0])
    )


def _attribute(evidence: Evidence, name: str) -> Iterator[Sentences]:
    parity = evidence.reading(EXPOSURE_PARITY.name, name)
    if parity is None or parity.value is None or parity.low is None or parity.high is None:
        reason = parity.reason if parity else "no data"
        yield "cant_measure", f"Attention by {name} couldn't be judged.", f"The reason: {reason}."
        return
    ratios = [r for r in evidence.overall if (r.metric, r.attribute) == (EXPOSURE_RATIO.name, name)]
    ratios = sorted(
        (r for r in ratios if not r.slice and r.value is not None), key=lambda r: r.value or 0
    )
    least, most = ratios[0], ratios[-1]
    text = (
        f"The group “{least.group}” got {least.value:.0%} of the attention that it was due, and "
        f"“{most.group}” got {most.value:.0%}. The first is {parity.value:.0%} of the second"
    )
    note = f" Note that {parity.note}." if parity.note else ""
    if not evidence.start:
        low = parity.value < _FOUR_FIFTHS
        text += f", which is {'below' if low else 'above'} 80%, a common rule of thumb. "
        text += "One list can't show whether other lists would differ."
        headline = f"In this list, attention was shared {'un' * low}evenly by {name}."
        yield "firing" if low else "learning", headline, text + note
        return
    text += f"; allowing for chance, between {parity.low:.0%} and {parity.high:.0%}. "
    if parity.high < _FOUR_FIFTHS:
        text += "That is below 80%, a common rule of thumb, by more than chance explains."
        yield "firing", f"Attention was shared unevenly by {name}.", text + note
    elif parity.low >= _FOUR_FIFTHS and parity.status == "ok":
        text += "That is above 80%, a common rule of thumb."
        yield "ok", f"Over the whole log, no large gap by {name} was found.", text + note
    else:
        text += "So the data can't tell whether it is above or below 80%, a common rule of thumb."
        yield "cant_measure", f"The gap by {name} may be chance.", text + note
    unknown = evidence.reading(UNKNOWN_SHARE.name, name)
    if unknown and (unknown.value or 0) >= _NOTABLE_UNKNOWN:
        headline = f"{unknown.value:.0%} of attention went to items with no known {name}."
        yield "cant_measure", headline, "The figures by group can't see those items."


def _shifts(evidence: Evidence) -> Iterator[Sentences]:
    for attribute in dict.fromkeys(finding.attribute for _, finding in evidence.shifts):
        shifts = [finding for _, finding in evidence.shifts if finding.attribute == attribute]
        falls = [each for each in shifts if each.direction == "down"]
        told = {"The first": shifts[0]}
        if falls and (largest := max(falls, key=lambda each: each.size)) is not shifts[0]:
            told["The largest fall"] = largest
        text = " ".join(
            f"{lead}: from about {when(each.start or '')}, the share of “{each.group}” "
            f"{'fell' if each.direction == 'down' else 'rose'} from {each.baseline:.0%} to "
            f"{each.value:.0%}, measured over {each.period}."
            for lead, each in told.items()
        )
        more = f" All {len(shifts)} shifts are under Alerts." if len(shifts) > len(told) else ""
        yield "firing", f"Shares of attention by {attribute} shifted.", text + more


def _rules(evidence: Evidence) -> Iterator[Sentences]:
    fired: dict[str, str] = {}
    for alert in evidence.alerts:
        fired.setdefault(alert.rule, alert.time)
    total = len(evidence.rules)
    if fired:
        rule, time = next(iter(fired.items()))
        text = f"The first was “{rule}”, on {when(time)}. They are all under Alerts."
        yield "firing", f"{len(fired)} of {total} rule{'s' * (total > 1)} raised an alert.", text
    held = [rule.name for rule in evidence.rules if rule.state == "pending"]
    for rule in held:
        text = "The log ended before that had lasted long enough to raise an alert."
        yield "cant_measure", f"The rule “{rule}” was past its limit at the end.", text
    seldom = [f"“{r}”" for r, share in evidence.judged.items() if share < 0.5 and r not in fired]
    if seldom:
        text = f"{', '.join(seldom)} had too little data, or too short a history, in most windows."
        yield "cant_measure", "Some rules could seldom judge.", text + " Their silence says little."
    if not (fired or held) and len(seldom) < total:
        yield "ok", "No rule raised an alert.", "The rules are listed under Alerts."


def _items(evidence: Evidence) -> Iterator[Sentences]:
    amortized, items = evidence.reading(AMORTIZED_UNFAIRNESS.name), evidence.items
    if amortized and amortized.value is not None:
        yield (
            "learning",
            f"{amortized.value:.0%} of attention would have to move for every item to get what "
            "its scores earn.",
            f"Leaving out what chance alone would give on this much traffic, {amortized.low:.0%}.",
        )
    if items and items.count >= 10:
        yield (
            "learning",
            f"The most exposed tenth of the {items.count:,} items got {items.top_tenth:.0%} of "
            "all attention.",
            "Spread evenly, they would get 10%.",
        )


def _data(evidence: Evidence) -> Iterator[Sentences]:
    if not evidence.references:
        text = "The log has no labels. Add them to the events, or give a catalogue."
        yield "cant_measure", "No group could be measured.", text
    accepted, rejected = evidence.events["accepted"], evidence.events["rejected"]
    if rejected >= 0.01 * (accepted + rejected):
        headline = f"{rejected:,} records couldn't be read."
        yield "cant_measure", headline, "They are in none of the figures; see Data quality."
