"""`fairmon simulate`: writes simulated traffic to a file or a topic."""

import gzip
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer
from typer import Option

from monitor.cli import options
from monitor.core.errors import InputError
from monitor.core.times import SECOND, parse_time
from monitor.daemon.clock import wall_clock

_FILE_START = "2026-03-01T08:00:00Z"  # fixed, so that one seed always gives the same file


def simulate(
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file, gzipped if .gz. [default: stdout]")
    ] = None,
    config: options.Config = None,
    kafka: options.Kafka = None,
    topic: Annotated[str | None, Option(help="Write to this topic.")] = None,
    duration: Annotated[str | None, Option(help="[default: 3h; endless if --live]")] = None,
    start: Annotated[str | None, Option(help="[default: for a topic, so as to end now]")] = None,
    live: Annotated[bool, Option("--live", help="Write each event when its time comes.")] = False,
    rate: Annotated[float, Option(min=0.01, max=1e6, help="Lists a minute.")] = 200,
    bias_at: Annotated[str | None, Option(help="When bias starts: 90m in, or a time.")] = None,
    bias_until: Annotated[str | None, Option(help="When it ends.")] = None,
    bias: Annotated[float, Option(min=0, max=1, help="The score that women lose.")] = 0.25,
    bias_kind: Annotated[
        Literal["order", "scores"], Option(help="Whether the logged scores are biased too.")
    ] = "order",
    items: Annotated[int, Option(min=1, max=10**7, help="The catalogue's size.")] = 200,
    candidates: Annotated[int, Option(min=1, max=10_000, help="Items a list.")] = 20,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write seeded marketplace traffic, in which women's listings can be demoted."""
    from monitor.simulate.marketplace import Marketplace, Traffic

    to_kafka = bool(kafka or topic)
    if output and to_kafka:
        raise InputError("Give either --output or --topic, not both.")
    if config and not topic:  # made-up events must not land in the real topic by default
        raise InputError("--config says only how to reach Kafka. Name the topic with --topic.")
    if candidates > items:
        raise InputError("--candidates is more than --items. Lower it, or raise --items.")
    span = None if live and not duration else options.duration("--duration", duration or "3h")
    first = options.moment("--start", start or _FILE_START)
    if not start and (live or to_kafka):
        first = wall_clock() // SECOND * SECOND - (0 if live else span or 0)

    def offset(option: str, text: str | None) -> int | None:
        if text is None:
            return None
        is_time = "-" in text[1:]
        return options.moment(option, text) - first if is_time else options.duration(option, text)

    traffic = Traffic(
        first,
        seed=seed,
        rate=rate,
        items=items,
        candidates=candidates,
        bias_from=offset("--bias-at", bias_at),
        bias_until=offset("--bias-until", bias_until),
        bias=bias,
        bias_kind=bias_kind,
    )
    events: Iterator[dict[str, Any]] = chain.from_iterable(Marketplace(traffic).minutes())
    if span is not None:
        events = takewhile(lambda event: parse_time(event["time"]) < first + span, events)
    if live:
        events = map(_when_due, events)
    if to_kafka:
        from monitor.kafka.producer import write_topic  # kafka-python is slow to load

        messages = ((event["user"]["id"].encode(), msgspec.json.encode(event)) for event in events)
        written = write_topic(options.settings(config, kafka).kafka, topic or "rankings", messages)
    else:
        written = _write_file(None if str(output) == "-" else output, events, live)
    typer.echo(f"Wrote {written:,} events", err=True)


def _when_due(event: dict[str, Any]) -> dict[str, Any]:
    time.sleep(max(0, parse_time(event["time"]) - wall_clock()) / SECOND)
    return event


def _write_file(path: Path | None, events: Iterator[dict[str, Any]], flush: bool) -> int:
    written = 0
    try:
        with _opened(path) as file:
            for event in events:
                file.write(msgspec.json.encode(event) + b"\n")
                written += 1
                if flush:
                    file.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"--output: can't write {path}: {error.strerror}.") from None
    return written


def _opened(path: Path | None) -> Any:
    if path is None:
        return nullcontext(sys.stdout.buffer)
    return gzip.GzipFile(path, "wb", 3, mtime=0) if path.suffix == ".gz" else path.open("wb")
