"""A report's findings, in plain sentences. They state evidence, and never that all is well."""

from collections.abc import Iterator
from typing import Literal

from monitor.metrics.amortized import AMORTIZED_UNFAIRNESS
from monitor.metrics.exposure import EXPOSURE_PARITY, EXPOSURE_RATIO
from monitor.metrics.labels.luck import NOTABLE, luck_sentence
from monitor.metrics.unknown import UNKNOWN_SHARE
from monitor.report.evidence import Evidence, LogReference
from monitor.report.pages import when

Tone = Literal["firing", "cant_measure", "ok", "learning"]  # the colours of the status page
Sentences = tuple[Tone, str, str]  # a headline and the rest

_FOUR_FIFTHS = 0.8
_NOTABLE_UNKNOWN = 0.05
_NAMED = 3  # queries


def findings(evidence: Evidence) -> list[Sentences]:
    found = [
        *(each for name in evidence.references for each in _attribute(evidence, name)),
        *_queries(evidence),
        *_shifts(evidence),
        *_demand(evidence),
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
    ratios = [r for r in ratios if not r.slice and r.value is not None]
    ratios = [r for r in ratios if r.group not in evidence.references[name].small]
    least, most = (pick(ratios, key=lambda r: r.value or 0) for pick in (min, max))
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
    yield _verdict(name, evidence.references[name], text, note)
    unknown = evidence.reading(UNKNOWN_SHARE.name, name)
    if unknown and (unknown.value or 0) >= _NOTABLE_UNKNOWN:
        headline = f"{unknown.value:.0%} of attention went to items with no known {name}."
        yield "cant_measure", headline, "The figures by group can't see those items."


def _verdict(name: str, reference: LogReference, text: str, note: str) -> Sentences:
    """The default rule's verdict on the whole log, so that the report agrees with the gate."""
    verdict, limit = reference.parity, "80%, a common rule of thumb"
    if verdict.state == "ok":
        text += f"That is above {limit}."
        return "ok", f"Over the whole log, no large gap by {name} was found.", text + note
    if verdict.state == "cant_measure":
        reason = (verdict.reason or "").removeprefix("can't tell: ")
        text += f"That doesn't show whether it is above or below {limit}: {reason}."
        return "cant_measure", f"The log can't tell whether attention by {name} is even.", text
    found = verdict.findings[0]
    if found.basis == "corrected":
        text += f"Corrected for the errors in the labels, it is {found.value:.0%}. "
    text += f"That is below {limit}, by more than chance explains.{note}"
    if reference.luck and reference.luck[0] >= NOTABLE:
        text += f" {luck_sentence(*reference.luck)}"
    return "firing", f"Attention was shared unevenly by {name}.", text


def _queries(evidence: Evidence) -> Iterator[Sentences]:
    if not (evidence.queries and (hiding := evidence.queries.hiding)):
        return
    count, judged = len({each.query for each in hiding}), evidence.queries.judged
    named = (f"“{each.query}” hides {each.attribute}={each.group}" for each in hiding[:_NAMED])
    headline = f"{count:,} of {judged:,} common queries hide{'s' * (count == 1)} a group."
    yield "firing", headline, f"{'; '.join(named)}. See Queries that hide a group."


def _demand(evidence: Evidence) -> Iterator[Sentences]:
    if shifts := evidence.demand_shifts:
        more = f" There were {len(shifts)} such moves." if len(shifts) > 1 else ""
        text = f"By {when(shifts[0].time)}, {shifts[0].text}. No alert is raised for that.{more}"
        yield "learning", "What people asked for changed.", text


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
        verdicts = evidence.verdicts.items()
        open_ = [f"“{r}”" for r, v in verdicts if v.state != "ok" and f"“{r}”" not in seldom]
        if open_:
            text = f"But the whole log doesn't clear {', '.join(open_)}; see Alerts."
            yield "cant_measure", "No rule raised an alert.", text
        else:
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
