from tests.broker.cluster import JavaCluster
from tests.faults.run import SHARES, FaultRun


def test_faults_change_no_count_reading_or_alert(tmp_path):
    with JavaCluster() as cluster:
        assert FaultRun(cluster, tmp_path, seed=1).run(1).faults.keys() == SHARES.keys()
