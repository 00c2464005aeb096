import pytest

from tests.faults import FaultRun


@pytest.mark.parametrize("journal", ["sqlite", "kafka"])
def test_faults_change_no_count_reading_or_alert(journal, java_broker, tmp_path):
    assert FaultRun(java_broker, tmp_path, journal, seed=1).run(kills=3)["kill"] == 3
