"""Exposure: the attention that a group's items get (Singh and Joachims 2018)."""

from dataclasses import replace

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import quotient, row_sums
from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import EXPOSURE, LISTS, Sums
from monitor.windows.sums import GroupSum

DUE_EXPOSURE = GroupSum("due_exposure", lambda labelled: labelled.due * row_sums(labelled.exposure))


def share_ratio(sums: Sums, x: Floats, unit: float) -> Ratio:
    """Each group's part of x."""
    whole = np.broadcast_to(x.sum(axis=0), x.shape)
    return Ratio(sums.groups, x, whole, sums.count(LISTS), unit=unit)


def due_ratio(sums: Sums, x: Floats, due: Floats, n: int, unit: float) -> Ratio:
    """What each group got over what it was due."""
    ceiling = quotient(np.full(len(x), x.sum()), due.sum(axis=1))
    return Ratio(sums.groups, x, due, n, ceiling, unit, y_is_due=True)


def _share(sums: Sums) -> Ratio:
    sums.need_labels()
    return share_ratio(sums, sums[EXPOSURE], sums.attention_unit)


def _ratio(sums: Sums) -> Ratio:
    sums.need_reference()
    return due_ratio(
        sums, sums[EXPOSURE], sums[DUE_EXPOSURE], sums.count(LISTS), sums.attention_unit
    )


def _due_share(sums: Sums) -> Ratio:
    sums.need_reference()
    return replace(share_ratio(sums, sums[DUE_EXPOSURE], sums.attention_unit), unit=None)


def shown_only_note(sums: Sums) -> str | None:
    if not sums.shown_only:
        return None
    return (
        "most lists have no candidates below the top, so this judges only the order among the "
        "shown items; a group that retrieval dropped shows in exposure_share alone"
    )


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
    note=shown_only_note,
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
    note=shown_only_note,
    target=targets.DUE_ATTENTION,
)
