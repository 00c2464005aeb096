import random

import pytest

from tests.broker import provide
from tests.broker.java import JavaBroker


def pytest_addoption(parser):
    parser.addoption("--shuffle", type=int, metavar="SEED", help="Run tests in a random order.")


def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("shuffle")) is not None:
        random.Random(seed).shuffle(items)


@pytest.fixture(scope="session")
def broker():
    """A real Apache Kafka broker, shared by all tests. Look only at your topics and groups."""
    with provide() as running:
        yield running


@pytest.fixture(scope="session")
def java_broker(broker):
    """A broker with stop(), start() and files to look at. Leave it running."""
    if isinstance(broker, JavaBroker):
        yield broker
    else:
        with JavaBroker() as running:
            yield running
