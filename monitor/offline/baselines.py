"""Gives change rules their baselines from the logs that `baseline_log` names."""

from monitor.engine.engine import Engine
from monitor.offline.passes import quiet
from monitor.sources.logs import read_logs


def learn_baselines(engine: Engine) -> None:
    """Give each rule with a `baseline_log` its baseline.

    A rule that was restored, or has learned already, keeps the baseline that it has.
    """
    for name, evaluator in engine.evaluators.items():
        if (path := evaluator.rule.settings.baseline_log) and not evaluator.restored:
            with read_logs([path], engine.settings, quiet) as reference:
                engine.learn(name, reference.batches())
