"""Turns signals into a stop or a reload."""

import signal
import threading

from monitor.daemon.reload import Reloader


def handle_signals(reloader: Reloader) -> threading.Event:
    """SIGHUP reloads. SIGTERM and SIGINT set the event."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    signal.signal(signal.SIGHUP, lambda *_: reloader.force())
    return stop
