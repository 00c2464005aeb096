"""Reranks precomputed recommendations, from a request topic to a reranked topic."""

import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from monitor.config.settings import Settings
from monitor.core.errors import BadRecord
from monitor.kafka.relay import Outgoing, relay
from monitor.serving.responder import Responder


def serve_topic(
    settings: Settings, responder: Responder, clock: Callable[[], int], stop: threading.Event
) -> None:
    """Returns once `stop` is set."""
    relay(settings, lambda request: _answer(responder, request, clock()), stop)


def _answer(responder: Responder, request: bytes | None, now: int) -> Outgoing:
    """Rerank one record. One that can't be read, or a tombstone, is passed on as it came."""
    value, reason, quality = request, "malformed", 1.0
    with suppress(BadRecord):
        answer = responder.answer(request or b"", now)
        value, reason, quality = msgspec.json.encode(answer.event), answer.reason, answer.quality
    return value, [("fairmon-reason", reason.encode()), ("fairmon-quality", b"%.6f" % quality)]
