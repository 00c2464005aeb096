"""Works out what a slice's due shares come from, and what all traffic shows of the labels."""

from dataclasses import replace

from monitor.core.batch import Context
from monitor.labels.labeller import Labeller
from monitor.metrics.facts import Facts, Reference
from monitor.metrics.labels.doubt import DOUBT_SUMS, UNCERTAINTY, stretch
from monitor.metrics.labels.members import Members, small_groups
from monitor.metrics.pools import POOL_EXPOSURE, POOL_LISTS, POOL_SUMS, never_varies
from monitor.metrics.sums import EXPOSURE, LISTS, WHOLE_LISTS, Sums
from monitor.windows.sums import AnySum

FACT_SUMS: tuple[AnySum, ...] = (*POOL_SUMS, *DOUBT_SUMS)


def of_slice(sums: Sums, slice_: Context, labeller: Labeller, of_all: Facts) -> Facts:
    """The facts of one slice. `of_all` has those that hold for all traffic."""
    assert sums.attribute
    facts = replace(of_all, catalog=labeller.make_up(sums.attribute, slice_))
    if declared := labeller.declared_reference(sums.attribute):
        return replace(facts, reference=declared, by_candidates=declared == "candidates")
    lists, attention = max(1.0, sums.total(LISTS)), sums.total(EXPOSURE)
    known = sums.total(POOL_EXPOSURE) / attention if attention else 0.0
    alone = 1 - sums.total(WHOLE_LISTS) / lists if facts.catalog else 0.0
    cut = round(max(0.0, 1 - known - alone), 6)
    if alone >= max(known, cut):
        return replace(facts, reference="catalog", by_candidates=False, cut=cut)
    by_candidates = 2 * sums.total(POOL_LISTS) < lists
    reference: Reference = "pool" if known >= cut and known else "listed"
    return replace(facts, reference=reference, by_candidates=by_candidates, cut=cut)


def of_labels(sums: Sums, members: Members | None, labeller: Labeller) -> Facts:
    """The facts that hold for every slice, from the sums of all traffic."""
    facts = of_slice(sums, (), labeller, Facts())
    fixed = facts.reference == "fixed"  # its groups were named, and so are meant to count
    return Facts(
        members=sum(members.counts.values()) if members else 0.0,
        small=frozenset() if fixed else small_groups(sums, members, facts.catalog),
        never_varies=facts.by_candidates and never_varies(sums),
    )


def with_stretch(facts: Facts, sums: Sums, members: Members | None) -> Facts:
    """Adds what follows from labels that are probabilities."""
    if not sums.total(UNCERTAINTY):
        return facts
    factor, variance = stretch(sums, members.concentration(facts.by_candidates) if members else 0.0)
    return replace(facts, stretch=factor, stretch_variance=variance)
