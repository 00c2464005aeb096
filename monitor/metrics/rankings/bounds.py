"""Prefixes that break a bound on a group's count: the infeasible index (Geyik et al. 2019), and
bound violations (Celis et al. 2018)."""

from dataclasses import replace
from functools import partial
from math import fsum
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from monitor.config.section import Section, Shares, listed
from monitor.core.errors import InputError
from monitor.core.labels import normalise
from monitor.core.lists import Labelled
from monitor.labels.labeller import Labeller
from monitor.metrics import targets
from monitor.metrics.exposure import EXPOSURE_RATIO
from monitor.metrics.list_mean import ListMean, ListValues
from monitor.metrics.measure import Measure
from monitor.metrics.rankings.prefixes import EXACT, Prefixes
from monitor.metrics.sums import Sums, Undefined

_LACKING = "no whole list has a labelled item in its top; add labels"


class PrefixBoundOptions(Section):
    """Each group's least and greatest share of a prefix, and the prefixes that are checked."""

    attribute: str | None = None  # whose groups are named
    at_least: Shares = Field({})  # with neither, each group's due share is both
    at_most: Shares = Field({})
    prefixes: Annotated[list[PositiveInt], BeforeValidator(listed)] = Field([])  # or all

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if round(fsum(self.at_least.values()), 9) > 1:
            raise ValueError("the shares of `at_least` sum to more than 1; lower them")
        if any(share > self.at_most.get(group, 1) for group, share in self.at_least.items()):
            raise ValueError("a group's `at_least` is over its `at_most`; lower it")
        return self


def _infeasible(labelled: Labelled) -> ListValues:
    prefixes = Prefixes.of(labelled)
    short = prefixes.under(labelled.due[prefixes.owner]).any(axis=1, keepdims=True)
    return prefixes.by_list(np.asarray(short)), prefixes.sizes[:, None] > 0


def _violated(bounds: PrefixBoundOptions, labelled: Labelled) -> ListValues:
    prefixes = Prefixes.of(labelled)
    least = most = labelled.due[prefixes.owner]
    if bounds.at_least or bounds.at_most:
        least = np.array([bounds.at_least.get(group, 0.0) for group in labelled.groups])
        most = np.array([bounds.at_most.get(group, 1.0) for group in labelled.groups])
    broken = np.asarray((prefixes.under(least) | prefixes.over(most)).any(axis=1))
    for group in bounds.at_least.keys() - labelled.groups:  # the whole batch lacks it
        broken |= prefixes.mass * bounds.at_least[group] + EXACT >= 1
    if bounds.prefixes:
        broken &= np.isin(prefixes.length, bounds.prefixes)
    counted = prefixes.sizes >= min(bounds.prefixes, default=1)
    return prefixes.by_list(broken[:, None]) > 0, counted[:, None]


def _attribute(bounds: PrefixBoundOptions, labeller: Labeller) -> str | None:
    """The one that the bounds are for; None if they are for all."""
    key, groups = "measures.bound_violations", [*bounds.at_least, *bounds.at_most]
    declared = {normalise(name): name for name in labeller.settings.attributes}
    if bounds.attribute is None:
        if groups and len(declared) != 1:
            raise InputError(f"{key}.attribute: name the attribute of {groups[0]!r}.")
        name = labeller.declared[0] if groups else None
    else:
        name = normalise(bounds.attribute)
        if declared and name not in declared:
            choices = " or ".join(declared.values())
            raise InputError(f"{key}.attribute: {bounds.attribute!r} is unknown. Use {choices}.")
        name = declared.get(name, name)
    reference = labeller.settled_reference(name) if name else None
    for group in groups:
        if reference and group not in reference:
            raise InputError(f"{key}: {group!r} is unknown. Use {' or '.join(reference)}.")
    return name


def _configure_violations(
    measure: Measure, bounds: PrefixBoundOptions, labeller: Labeller
) -> Measure:
    attribute, k = _attribute(bounds, labeller), labeller.settings.k
    if max(bounds.prefixes, default=0) > k:
        raise InputError(
            f"measures.{measure.name}.prefixes: only the top is judged, and k is {k}. "
            "Lower them, or raise k."
        )

    def need(sums: Sums) -> None:
        if attribute not in (None, sums.attribute):
            raise Undefined(f"the bounds are for {attribute}")
        if bounds.at_least or bounds.at_most:
            sums.need_labels()
        else:
            sums.need_reference()

    key = f"{measure.name} {bounds.at_least} {bounds.at_most} {sorted(set(bounds.prefixes))}"
    lacking = "no whole list has enough labelled items in its top; add labels, or lower `prefixes`"
    mean = ListMean.of_labelled(key, partial(_violated, bounds), lacking, need)
    return replace(measure, by_reference=not (bounds.at_least or bounds.at_most), **mean.parts)


def _configure_index(measure: Measure, _: object, labeller: Labeller) -> Measure:
    mean = ListMean.of_labelled(measure.name, _infeasible, _LACKING, ceiling=labeller.settings.k)
    return replace(measure, **mean.parts)


INFEASIBLE_INDEX = Measure(
    name="infeasible_index",
    summary="At how many depths of a list, on average, some group is a whole place short of its "
    "due share.",
    per="attribute",
    fair_at=0,
    most=None,
    explained_by=EXPOSURE_RATIO,
    by_reference=True,
    configure=_configure_index,
    target=targets.PREFIX_FLOORS,
)
BOUND_VIOLATIONS = Measure(
    name="bound_violations",
    summary="The share of lists in which, at some depth, a group has fewer or more places than "
    "its bounds allow.",
    per="attribute",
    fair_at=0,
    explained_by=EXPOSURE_RATIO,
    options=PrefixBoundOptions,
    configure=_configure_violations,
    target=targets.PREFIX_BOUNDS,
)
