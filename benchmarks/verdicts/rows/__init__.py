"""Every kind of traffic, in the order of the table."""

from benchmarks.verdicts.rows import demand, labels, measures, pools, slices, visitors

ROWS = sorted(
    (row for module in (pools, visitors, labels, demand, slices, measures) for row in module.ROWS),
    key=lambda row: (row.number, row.name),
)
