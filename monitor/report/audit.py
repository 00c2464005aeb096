"""Renders a replay's report as one self-contained HTML page."""

import re
from importlib.metadata import version

import yaml

from monitor.core.times import format_duration
from monitor.report.evidence import Evidence, Tradeoff
from monitor.report.findings import findings
from monitor.report.pages import TEMPLATES, by_group, by_slice
from monitor.report.plot import Line, Plot, Point
from monitor.report.privacy import LEAST_ITEMS, MERGED
from monitor.report.timelines import timelines

_MEASURING = {"input", "catalog", "attributes", "k", "attention", "relevance", "window", "slices"}


def render_report(evidence: Evidence) -> str:
    plots = timelines(evidence.moments, evidence.measures, evidence.rules)
    overall, settings = evidence.overall, evidence.settings
    measures = {measure.name: measure for measure in evidence.measures}
    shown = {"k", "attention", "relevance", "window"} if evidence.public else _MEASURING
    written = settings.model_dump(mode="json", include=shown, exclude_none=True)
    if not evidence.public:
        written |= settings.model_dump(
            mode="json",
            exclude={*shown, "kafka", "server", "state", "journal"},
            exclude_defaults=True,
        )
    curve = evidence.tradeoff
    return TEMPLATES.get_template("report.html").render(
        evidence=evidence,
        findings=findings(evidence),
        measures=measures,
        sections=[
            (name, plots.get(name, []), by_group(overall, name), by_slice(overall, name))
            for name in (*dict.fromkeys(r.attribute for r in overall if r.attribute), None)
        ],
        curve=_curve(curve, measures[curve.metric].title) if isinstance(curve, Tradeoff) else None,
        window=_in_words(settings.window.size),
        settings=yaml.safe_dump(
            written, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
        version=version("fairness-monitor"),
        least_items=LEAST_ITEMS,
        merged=MERGED,
    )


def _in_words(duration: int) -> str:
    units = {"d": "day", "h": "hour", "m": "minute", "s": "second", "ms": "millisecond"}
    parts = re.findall(r"(\d+)(\D+)", format_duration(duration))
    text = " and ".join(f"{n} {units[unit]}{'s' * (n != '1')}" for n, unit in parts)
    return text.removeprefix("1 ")


def _curve(tradeoff: Tradeoff, title: str) -> Plot:
    points = [Point(1 - each.quality, each.value) for each in tradeoff.outcomes]
    return Plot(
        f"{title} against quality kept",
        "One dot for each row of the table. Further right, more quality is lost.",
        [Line("served", points, dots=True)],
        x_label=lambda lost: f"{100 * (1 - lost):.5g}%",
    )
