"""How clicks fall with position, and the attention model that follows from it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.config.section import Section
from monitor.core import limits
from monitor.core.errors import InputError
from monitor.core.reading import Reading
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import Estimate, Estimates
from monitor.metrics.feedback.clicks import ClickRate, unplaced_note
from monitor.metrics.group_rate import rates
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined

_RATE = ClickRate("position")
_ENOUGH_CLICKS = 100  # at the first position; that leaves the whole curve unsure by a fifth
_LEAST_RATE = 1e-9  # keeps a bound finite
_CONFOUNDED = (
    "confounded by relevance: a ranker puts better items higher, so clicks fall faster than "
    "attention does, unless the order was random"
)


class PositionBiasOptions(Section):
    """Whether the order was random, in which case the curve isn't confounded by relevance."""

    randomised: bool = False  # whether the lists were served in random order


def _estimate(sums: Sums) -> Estimates:
    ratio = _RATE.ratio(sums)
    found = rates(ratio, _RATE.lists, sums)
    first = next((each for group, each in found.items() if int(group or 0) == 1), None)
    if first is None or not first.value:
        raise Undefined("the first position has no click to compare the others with")
    thin = first.rare or bool(ratio.x[0].sum() < _ENOUGH_CLICKS)

    def bounds(rate: Estimate, alpha: float) -> tuple[float, float]:
        if rate is first:
            return 1.0, 1.0
        (low, high), (least, most) = rate.bounds(alpha / 2), first.bounds(alpha / 2)
        return low / most, high / max(least, _LEAST_RATE)

    return {
        group: replace(
            rate,
            value=rate.value / first.value,
            bounds=partial(bounds, rate),
            rare=rate.rare or thin,
        )
        for group, rate in found.items()
    }


def _configure(measure: Measure, options: PositionBiasOptions, labeller: Labeller) -> Measure:
    if labeller.settings.k > limits.GROUPS:
        raise InputError(f"measures.position_bias: it takes {limits.GROUPS} positions. Lower `k`.")
    return replace(measure, note=unplaced_note) if options.randomised else measure


def attention_weights(readings: Iterable[Reading]) -> list[float] | None:
    """The closest curve that never rises, down to the first position with too little data."""
    curve = {
        int(r.group): r
        for r in readings
        if r.metric == POSITION_BIAS.name and r.group and not r.slice and r.status == "ok"
    }
    depth = next(at for at in range(len(curve) + 1) if at + 1 not in curve)
    if depth < 2:
        return None
    from scipy.optimize import isotonic_regression  # it takes a while to load

    values, lists = np.array([(curve[at + 1].value, curve[at + 1].n) for at in range(depth)]).T
    fitted = isotonic_regression(values, weights=lists, increasing=False).x
    return [round(float(weight), 3) for weight in fitted / fitted[0]]


POSITION_BIAS = Measure(
    name="position_bias",
    summary="The click rate at each position over that at the first.",
    per="group",
    of="position",
    sums=_RATE.sums,
    custom=_estimate,
    most=None,
    options=PositionBiasOptions,
    configure=_configure,
    note=lambda sums: "; ".join(filter(None, (_CONFOUNDED, unplaced_note(sums)))),
    fields=("click",),
)
