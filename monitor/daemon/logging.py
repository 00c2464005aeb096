"""Sends log lines to standard error, with times in UTC."""

import logging
import time


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ"
    )
    logging.getLogger("monitor").setLevel(level)
