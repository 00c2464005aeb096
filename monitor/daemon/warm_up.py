"""Runs a little traffic, so that no kernel is compiled or loaded while real events wait."""

from collections.abc import Iterable

import msgspec

from monitor.config.rules import RerankerSettings
from monitor.config.settings import Settings
from monitor.core.batch import Batch
from monitor.engine.engine import Engine
from monitor.formats.native.events import decode
from monitor.metrics.registry import MEASURES
from monitor.rerank.algorithm import Algorithm
from monitor.rules.rerankers import build_reranker


def _sample() -> Batch:
    items = [{"id": n, "score": 9 - n, "groups": {"g": "ab"[n // 3]}} for n in range(6)]
    events = [{"time": time, "items": items, "shown": 3, "total": 6} for time in range(3)]
    return decode([msgspec.json.encode(event) for event in events]).batch


def warm_engine() -> None:
    """Compile the engine's kernels, by running made-up lists in and out of a window."""
    engine = Engine(Settings.model_validate({"window": {"size": "2s", "step": "1s"}}))
    batch = Batch.concat([_sample(), _sample()])
    engine.add(engine.tallier.panes(batch))
    for watermark in engine.feed([batch.take(batch.time.argsort())]):
        list(engine.advance(watermark))
    engine.snapshot()


def warm_reranker(algorithms: Iterable[Algorithm]) -> None:
    _sample()  # every request is decoded, even where no rule reranks
    for algorithm in algorithms:
        remedy = RerankerSettings(algorithm=algorithm.name, min_quality=0.5, **algorithm.example)
        metric = algorithm.moves[0]
        limit = {"below" if MEASURES[metric].fair_at else "above": 0.5}
        rule = {"name": "warm", "metric": metric, "rerank": remedy} | limit
        reranker = build_reranker(Settings.model_validate({"attributes": ["g"], "rules": [rule]}))
        reranker.engaged = {"warm": [("g", ())]}
        reranker.decide(_sample())
