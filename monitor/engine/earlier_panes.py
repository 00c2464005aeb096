"""Brings panes of format 1 up to date."""

from collections.abc import Mapping
from dataclasses import replace

from monitor.labels.labeller import Labeller
from monitor.metrics.pools import POOL_LISTS
from monitor.windows.tally import Pane, Tally, against_catalog


def upgraded(panes: Mapping[int, Pane], labeller: Labeller) -> dict[int, Pane]:
    """Format 1 compared every list with the catalogue, so its sums go under that key too."""

    def with_catalog_sums(tally: Tally) -> Tally:
        copies = {
            (slice_, against_catalog(name)): table.copy()
            for (slice_, name), table in tally.tables.items()
            if POOL_LISTS.name not in table.names
            and labeller.reference(name)
            and not labeller.declared_reference(name)
        }
        return replace(tally, tables=copies | tally.tables)

    return {start: Pane(*map(with_catalog_sums, pane.tallies)) for start, pane in panes.items()}
