"""Each rule's verdict on a whole log, and the exit status of a release gate."""

from collections.abc import Mapping, Sequence

from monitor.engine.engine import Engine
from monitor.metrics.view import View
from monitor.rules.alerts import Alert, LogVerdict, RuleStatus
from monitor.rules.judge import Period
from monitor.rules.standing import judge_once
from monitor.sources.log import Log

_PENDING = "the log ends with it past its limit, but not yet for its `hold`; give it a longer log"


def whole_log(log: Log, engine: Engine, total: View) -> Period:
    step = engine.window.step
    return Period(total, log.start - log.start % step, log.end - log.end % step + step)


def log_verdicts(
    engine: Engine, period: Period, alerts: Sequence[Alert], statuses: Sequence[RuleStatus]
) -> dict[str, LogVerdict]:
    """A rule convicts a log if it fired, or if all the traffic together is surely past a limit."""
    verdicts = {}
    for status in statuses:
        evaluator = engine.evaluators[status.name]
        rule, first = evaluator.rule, next((a for a in alerts if a.rule == status.name), None)
        if rule.settings.change is None and not rule.measure.size_dependent:
            verdict = judge_once(rule, period)
        elif status.state == "ok" or (rule.settings.change is not None and evaluator.judged):
            verdict = LogVerdict(state="ok")
        else:
            verdict = LogVerdict(state="cant_measure", reason=status.reason)
        if first and verdict.state != "firing":
            reason = f"it fired at {first.time}"
            verdict = LogVerdict(state="firing", reason=reason, findings=first.findings)
        elif status.state == "pending" and verdict.state != "firing":
            verdict = LogVerdict(state="cant_measure", reason=_PENDING)
        verdicts[status.name] = verdict
    return verdicts


def why_undecided(verdicts: Mapping[str, LogVerdict], rules: Sequence[RuleStatus]) -> str | None:
    """Why a log that no rule convicts isn't acquitted either.

    A log may be too short for a change rule's baseline, which matters only if no other rule judges.
    """
    for rule in rules:
        verdict, excused = verdicts[rule.name], rule.change and rule.state != "pending"
        if verdict.state == "cant_measure" and not excused:
            return f"rule {rule.name!r} {verdict.text}"
    if not any(verdict.state == "ok" for verdict in verdicts.values()):
        return "no rule could judge this log"
    return None
