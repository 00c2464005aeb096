"""A relay in this process, which answers each request with itself in upper case."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from monitor.config.settings import Settings
from monitor.kafka.relay import Relay


@contextmanager
def relaying(kafka, requests, reranked, answer=bytes.upper):
    settings = Settings(kafka=kafka, rerank={"request_topic": requests, "reranked_topic": reranked})
    relay, stop = Relay(settings, lambda request: (answer(request), [])), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(relay.run, stop)
        try:
            yield relay
        finally:
            stop.set()
        running.result()
