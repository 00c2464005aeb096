"""The long form of the fault run: python -m tests.faults --faults 300"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from tests.broker.cluster import JavaCluster
from tests.faults.run import FaultRun

LONGEST_STALL = 20  # seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=300)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--keep", type=Path, help="A folder in which to leave the logs and the state.")
arguments = parser.parse_args()
with JavaCluster() as cluster, tempfile.TemporaryDirectory() as scratch:
    folder = arguments.keep or Path(scratch)
    folder.mkdir(exist_ok=True)
    run = FaultRun(cluster, folder.resolve(), arguments.seed)
    run.run(arguments.faults, lambda fault: print(fault, end=" ", flush=True))
print(
    f"\nEqual to the replay after {dict(run.faults)}\nEvents: {run.counts}; delayed: {run.delayed}"
)
for journal, stalls in run.stalls.items():
    print(
        f"{journal}: {run.compared_alerts[journal]} alerts before the first delayed event; all was "
        f"counted {statistics.median(stalls):.1f} s after a broker was back, "
        f"{max(stalls):.1f} s at most"
    )
if max(map(max, run.stalls.values())) > LONGEST_STALL:
    sys.exit(f"A stall took over {LONGEST_STALL} s.")
