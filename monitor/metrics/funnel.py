"""Each group's share at each stage before the top: catalogue, pool and listed items."""

from collections.abc import Iterable

from monitor.metrics.estimate import Estimate, Estimates, Ratio
from monitor.metrics.exposure import EXPOSURE_SHARE, share_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.pools import POOL_EXPOSURE
from monitor.metrics.sums import CANDIDATES, LISTS, Sums, Undefined


def _in_catalog(sums: Sums) -> Estimates:
    sums.need_lists()
    if not (sums.facts.catalog and (shares := sums.facts.catalog.shares)):
        raise Undefined(f"no catalogue has {sums.attribute}")

    def exactly(share: float) -> Estimate:
        return Estimate(share, lambda alpha: (share, share), sums.count(LISTS), few_lists=False)

    return {group: exactly(shares.get(group, 0.0)) for group in sums.groups}


def _in_pools(sums: Sums) -> Ratio:
    sums.need_lists()
    if not sums.total(POOL_EXPOSURE):
        raise Undefined("no list gives its `pool`, or a `total` that shows it to be whole")
    return share_ratio(sums, sums[POOL_EXPOSURE], None)


def _listed(sums: Sums) -> Ratio:
    sums.need_lists()
    if not sums.total(CANDIDATES):
        raise Undefined(f"no listed item has a label for {sums.attribute} that is in its reference")
    return share_ratio(sums, sums[CANDIDATES], unit=1.0)


CATALOG_SHARE = Measure(
    name="catalog_share",
    summary="The group's part of the catalogue's labelled items.",
    per="group",
    custom=_in_catalog,
    background=True,
    rarely_defined=True,
)
POOL_SHARE = Measure(
    name="pool_share",
    summary="The group's part of the items that matched, in the lists whose pools are known.",
    per="group",
    ratio=_in_pools,
    background=True,
    rarely_defined=True,
)
CANDIDATE_SHARE = Measure(
    name="candidate_share",
    summary="The group's part of all the labelled items that were listed, shown or not.",
    per="group",
    ratio=_listed,
    follows_supply=True,
    background=True,
)

_STAGES = {
    CATALOG_SHARE.name: "Catalogue",
    POOL_SHARE.name: "Pool",
    CANDIDATE_SHARE.name: "Listed",
    EXPOSURE_SHARE.name: "Attention in the top",
}


def stages(defined: Iterable[str]) -> dict[str, str]:
    """The stages' titles among these measures, in order. Empty without a catalogue or pool."""
    found = {
        name: _STAGES[name] for name in sorted({*defined} & _STAGES.keys(), key=[*_STAGES].index)
    }
    return found if found.keys() & {CATALOG_SHARE.name, POOL_SHARE.name} else {}
