"""NDKL: how far each prefix's mix of groups is from the reference (Geyik et al. 2019)."""

import numpy as np

from monitor.core.arrays import Floats, Hashes, Ints, kernel, rows_of
from monitor.core.attention import discounts
from monitor.core.lists import Labelled
from monitor.metrics import targets
from monitor.metrics.exposure import EXPOSURE_RATIO
from monitor.metrics.list_mean import ListMean
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums
from monitor.windows.sums import GroupSum

_CEILING = 20.0  # nats; the divergence from a share of 2 in a billion


@kernel
def _ndkl(
    in_top: Floats,
    offsets: Ints,
    codes: Ints,
    mix: Floats,
    starts: Ints,
    members: Hashes,
    due: Floats,
    discount: Floats,
) -> Floats:
    out = np.zeros(len(due))
    count, term = np.empty(mix.shape[1]), np.empty(mix.shape[1])
    logs = np.empty(len(discount))  # most masses are whole numbers
    for seen in range(len(logs)):
        logs[seen] = np.log(seen + 1.0)
    for index in range(len(due)):
        count.fill(0.0)
        term.fill(0.0)
        seen, mass, terms, total, weight = 0, 0.0, 0.0, 0.0, 0.0
        for at in rows_of(offsets, index):
            if not in_top[at]:
                break
            before = mass
            for member in rows_of(starts, codes[at]):
                group = members[member]
                if due[index, group] > 0:
                    share = mix[np.uint64(codes[at]), group]
                    mass += share
                    count[group] += share
                    terms -= term[group]
                    term[group] = count[group] * np.log(count[group] / due[index, group])
                    terms += term[group]
            if mass > before:
                log_mass = logs[seen] if mass == seen + 1 else np.log(mass)
                total += max(0.0, terms / mass - log_mass) * discount[seen]
                weight += discount[seen]
                seen += 1
        out[index] = total / weight if seen else 0.0
    return out


def _term(labelled: Labelled) -> Floats:
    lists = labelled.lists
    values = _ndkl(
        lists.in_top,
        lists.batch.offsets,
        labelled.codes,
        labelled.mix,
        *labelled.members,
        labelled.due,
        discounts(lists.k),
    )
    return labelled.spread(np.where(lists.batch.whole, values, 0.0))


DIVERGENCE = GroupSum("ndkl", _term)
COUNTED = GroupSum("ndkl_lists", lambda each: each.spread(each.lists.batch.whole.astype(float)))
_LACKING = "no whole list has a labelled item in its top; add labels"

NDKL = Measure(
    name="ndkl",
    label="NDKL",
    summary="How far single lists stray from the due mix, most of all near the top. Lower is "
    "better, but even a list that alternates two groups scores above 0.",
    per="attribute",
    most=None,
    explained_by=EXPOSURE_RATIO,
    by_reference=True,
    target=targets.PREFIX_MIX,
    **ListMean(DIVERGENCE, COUNTED, _LACKING, Sums.need_reference, _CEILING).parts,
)
