"""The share of single lists that are unfair to a group, which pooled measures hide."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.config.section import Section
from monitor.core.lists import Labelled, row_sums
from monitor.labels.labeller import Labeller
from monitor.metrics import targets
from monitor.metrics.list_mean import ListMean, ListValues
from monitor.metrics.measure import Measure
from monitor.metrics.rankings.prefixes import EXACT
from monitor.metrics.sums import Sums


class UnfairListsOptions(Section):
    """How few of its due places a group must get for a list to be unfair to it."""

    ratio: Annotated[float, Field(ge=0, le=1)] = 0.5  # of its due places; so few or fewer is unfair


def _unfair(ratio: float, labelled: Labelled) -> ListValues:
    lists, places = labelled.lists, labelled.top_count
    due = labelled.due * row_sums(places)
    attainable = np.floor(due + EXACT)
    # A list that is all top matches its own candidates by construction, so it proves nothing.
    informative = lists.batch.whole & (lists.has_candidates | ~labelled.by_candidates)
    unfair = (places <= ratio * due + EXACT) & (places + EXACT < attainable)
    return unfair, (attainable > 0) & informative[:, None]


def _configure(measure: Measure, options: UnfairListsOptions, labeller: Labeller) -> Measure:
    lacking = "no group is due a whole place in any list's top; raise k"
    key, values = f"{measure.name} {options.ratio}", partial(_unfair, options.ratio)
    mean = ListMean.of_labelled(key, values, lacking, Sums.need_candidates, per_group=True)
    return replace(measure, **mean.parts)


UNFAIR_LIST_SHARE = Measure(
    name="unfair_list_share",
    summary="The share of single lists that give the group far fewer places than it is due: "
    "by default, half or fewer.",
    per="group",
    fair_at=0,
    options=UnfairListsOptions,
    configure=_configure,
    by_reference=True,
    target=targets.PREFIX_FLOORS,
)
