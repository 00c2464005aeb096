"""Exposure: the attention that a group's items get (Singh and Joachims 2018)."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import quotient
from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import CANDIDATES, EXPOSURE, LISTS, Sums, Undefined
from monitor.windows.sums import GroupSum

DUE_EXPOSURE = GroupSum("due_exposure", lambda labelled: labelled.due * labelled.known_attention)


def share_ratio(sums: Sums, x: Floats, unit: float | None) -> Ratio:
    """Each group's part of x."""
    whole = np.broadcast_to(x.sum(axis=0), x.shape)
    return Ratio(sums.groups, x, whole, sums.count(LISTS), unit=unit)


def due_ratio(sums: Sums, x: Floats, due: Floats, n: int, unit: float) -> Ratio:
    """What each group got over what it was due."""
    ceiling = quotient(np.full(len(x), x.sum()), due.sum(axis=1))
    return Ratio(sums.groups, x, due, n, ceiling, unit, y_is_due=True, stretches=True)


def _share(sums: Sums) -> Ratio:
    sums.need_labels()
    return share_ratio(sums, sums[EXPOSURE], sums.attention_unit)


def _ratio(sums: Sums) -> Ratio:
    sums.need_reference()
    due = sums[DUE_EXPOSURE].any(axis=1)
    if due.sum() < 2 and (below := ~due & sums[CANDIDATES].any(axis=1)).any():
        raise Undefined(
            f"{sums.groups[below.argmax()]} is listed only on later pages, so what it is due is "
            "unknown; log each list's `pool`"
        )
    return due_ratio(
        sums, sums[EXPOSURE], sums[DUE_EXPOSURE], sums.count(LISTS), sums.attention_unit
    )


def _due_share(sums: Sums) -> Ratio:
    sums.need_reference()
    return share_ratio(sums, sums[DUE_EXPOSURE], None)


EXPOSURE_SHARE = Measure(
    name="exposure_share",
    summary="The group's part of all the attention on labelled items.",
    per="group",
    ratio=_share,
    follows_supply=True,
    target=targets.ATTENTION_WITHIN_LIMITS,
)
DUE_SHARE = Measure(
    name="due_share",
    summary="The group's part of the attention under the reference.",
    per="group",
    sums=(DUE_EXPOSURE,),
    ratio=_due_share,
    background=True,
)
EXPOSURE_RATIO = Measure(
    name="exposure_ratio",
    summary="The attention that the group got over what it was due. Under 1 is too little.",
    per="group",
    sums=(DUE_EXPOSURE,),
    ratio=_ratio,
    fair_at=1,
    most=None,
    by_reference=True,
    target=targets.DUE_ATTENTION,
)
EXPOSURE_PARITY = Measure(
    name="exposure_parity",
    summary="The worst-off group's attention over the best-off group's, each against its due. "
    "1 is even.",
    per="attribute",
    sums=(DUE_EXPOSURE,),
    ratio=_ratio,
    parity=True,
    fair_at=1,
    by_reference=True,
    target=targets.DUE_ATTENTION,
)
