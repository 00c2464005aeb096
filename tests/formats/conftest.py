import pytest

from tests.registry import FakeRegistry


@pytest.fixture
def registry():
    with FakeRegistry() as running:
        yield running
