"""Finds the queries whose lists hide a group, allowing for how many queries there are."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.core.arrays import Hashes
from monitor.core.batch import Batch, Context
from monitor.core.coded import Coded
from monitor.engine.engine import Engine
from monitor.metrics.estimate import ENOUGH_LISTS
from monitor.metrics.exposure import DUE_EXPOSURE
from monitor.metrics.ndkl import COUNTED
from monitor.metrics.reference import FACT_SUMS
from monitor.metrics.sums import SHARED
from monitor.metrics.view import View
from monitor.offline.passes import Progress, tracked_batches
from monitor.report.evidence import HiddenGroup, Queries
from monitor.rules.cases import read_cases
from monitor.rules.evidence import Evidence
from monitor.rules.judge import Period
from monitor.rules.rule import default_rules
from monitor.rules.standing import limits_of
from monitor.sources.log import Log
from monitor.windows.tallier import Tallier
from monitor.windows.tally import Tally

MOST_QUERIES = 2000  # the commonest are looked at
_MOST_COUNTED = 500_000
_ALPHA = 0.05  # that any query is named, though all are at the limit
_FIELD = "Query"


def hiding_queries(log: Log, engine: Engine, progress: Progress) -> Queries | None:
    """None if no query has enough lists to judge."""
    if not len(common := _commonest(log)):
        return None
    tallier, tally = Tallier(engine.labeller, [*SHARED, *FACT_SUMS, DUE_EXPOSURE, COUNTED]), Tally()
    for batch in tracked_batches(log, "Judging queries", progress):
        slicings = {**tallier.slicer.slices(batch), (_FIELD,): _by_query(batch, common)}
        unscored = replace(batch, score=np.full(len(batch.score), np.nan))  # which saves work
        tally.add(tallier.total(unscored, slicings))
    view = View(tally, engine.labeller)
    found = list(_hidden(Period(view, log.start, log.end), len(common) * len(view.attributes)))
    found.sort(key=lambda each: (each.high, -each.lists, each.query))
    names = log.item_names(int(each.query) for each in found)
    return Queries(len(common), [replace(each, query=names[int(each.query)]) for each in found])


def _commonest(log: Log) -> Hashes:
    """The hashes, rising, of the queries that have most lists."""
    queries, counts = np.zeros(0, np.uint64), np.zeros(0)
    for batch in log.batches():
        asked = batch.query[batch.query != 0]
        queries, at = np.unique(np.append(queries, asked), return_inverse=True)
        counts = np.bincount(at, np.append(counts, np.ones(len(asked)))).astype(np.float64)
        if len(queries) > _MOST_COUNTED:
            kept = np.argsort(-counts, kind="stable")[: _MOST_COUNTED // 2]
            queries, counts = queries[kept], counts[kept]
    order = np.argsort(-counts, kind="stable")[:MOST_QUERIES]
    return np.sort(queries[order[counts[order] >= ENOUGH_LISTS]])


def _by_query(batch: Batch, common: Hashes) -> Coded[Context]:
    """Each list's slice, which is named by its query's hash; 0 stands for all the rarer ones."""
    found, codes = np.unique(batch.query * np.isin(batch.query, common), return_inverse=True)
    return Coded(codes, [((_FIELD, str(each)),) for each in found.tolist()])


def _hidden(period: Period, looks: int) -> Iterator[HiddenGroup]:
    view = period.view
    for attribute in view.attributes:
        rule, declared = (
            default_rules(attribute, ())[0],
            view.labeller.declared_reference(attribute),
        )
        for cell, cases in read_cases(rule, view, (), []).items():
            # The catalogue ignores what was asked for.
            cases = [case for case in cases if declared or case.sums.facts.reference != "catalog"]
            if not cases or (query := dict(cell[1]).get(_FIELD, "0")) == "0":
                continue
            evidence = Evidence(rule, cell, period, cases, limits_of(rule), _ALPHA / looks, _ALPHA)
            if evidence.convicting:
                found, lists = evidence.finding(), evidence.convicting.estimate.n
                group, order_only = found.surest or found.group or "", found.basis == "order"
                values = found.value, found.low, found.high
                yield HiddenGroup(query, attribute, group, *values, lists, order_only)
