"""Writes an alert's explanation in plain words."""

from monitor.core.reading import slice_text
from monitor.rules.alerts import Contribution, Explanation, Finding
from monitor.rules.rule import Rule

_MARKED = 0.15
_PATTERNS = {
    "slices_only": "All traffic taken together looks fine: pooling hides this.",
    "pooled_only": "Every slice looks fine alone: the gap comes from how traffic is spread.",
}


def narrate(rule: Rule, findings: list[Finding], why: Explanation, field: str | None) -> str:
    """The explanation's text.

    `field` is the context field whose mix of traffic was allowed for; empty if only the candidates'
    was.
    """
    lead = findings[0]
    sentences = [_headline(rule, lead)]
    if why.groups and rule.measure.per != "group":
        lowest = min(why.groups, key=lambda each: each.value)
        name = f"{lead.attribute}={lead.group}" if lead.group else lowest.name
        value = next((each.value for each in why.groups if each.name == name), None)
        if value is not None and value < 0.95:
            sentences.append(f"Worst off is {name}, with {value:.0%} of its due.")
    sentences += _where(why.slices)
    if why.behaviour is not None and why.mix is not None:
        traffic = f"the mix of traffic by {field}" if field else "the mix of traffic"
        behaviour, mix = (f"{round(part, 3) + 0:+.3f}" for part in (why.behaviour, why.mix))
        move = "the move" if lead.baseline is not None else f"the move from {why.before:.3f}"
        sentences.append(f"Of {move}, {behaviour} is the ranker's behaviour and {mix} {traffic}.")
    else:
        sentences.append("There is no earlier, healthy traffic to compare with.")
    if why.pattern:
        sentences.append(_PATTERNS[why.pattern])
    if len(findings) > 1:
        sentences.append(f"It is firing for {len(findings)} groups or slices in all.")
    return " ".join(sentences)


def _where(slices: list[Contribution]) -> list[str]:
    """Name the slice, if any, that weighs more in the gap than it does in the traffic."""
    for each in slices:
        field = each.name.partition("=")[0]
        total = sum(abs(other.amount) for other in slices if other.name.startswith(f"{field}="))
        if total and each.traffic and (part := abs(each.amount) / total) > each.traffic + _MARKED:
            return [
                f"{each.name} makes {part:.0%} of the gap, with {each.traffic:.0%} of the traffic."
            ]
    return ["No slice stands out."] if len(slices) > 1 else []


def _headline(rule: Rule, lead: Finding) -> str:
    subject = rule.measure.name
    if lead.attribute:
        one_group = rule.measure.per == "group"
        subject += f" of {lead.attribute}={lead.group}" if one_group else f" by {lead.attribute}"
    if lead.slice:
        subject += f" in {slice_text(lead.slice)}"
    value = f"{lead.value:.3f} ({lead.low:.3f} to {lead.high:.3f})"
    if lead.baseline is not None:
        verb = "fell" if lead.direction == "down" else "rose"
        return f"{subject} {verb} from {lead.baseline:.3f} to {value}, from about {lead.start}."
    side = "below" if lead.direction == "down" else "above"
    if lead.limit is not None and (lead.value < lead.limit) != (side == "below"):
        side = "not yet surely clear of"
    return f"{subject} is {value}, {side} its limit of {lead.limit:g}."
