"""How much of a gap between groups the luck of a few items could make."""

import numpy as np

from monitor.metrics.exposure import DUE_EXPOSURE
from monitor.metrics.view import View

NOTABLE = 0.01  # a chance that is worth telling
_DEALS = 4000


def luck(view: View, attribute: str, parity: float) -> tuple[float, int] | None:
    """How often labels dealt to the items at random give so low a parity on all traffic, and the
    number of equally exposed items that would be as concentrated as these.
    """
    members, sums = view.members(attribute), view.sums((), attribute)
    counted = [group not in sums.facts.small for group in sums.groups]
    due = sums[DUE_EXPOSURE].sum(axis=1)[counted]
    if not (members and members.keep_their_labels) or len(due := due[due > 0]) < 2:
        return None
    due /= due.sum()
    normal = np.random.default_rng(0).standard_normal((_DEALS, len(due))) * np.sqrt(due)
    gaps = normal - due * normal.sum(axis=1, keepdims=True)
    ratios = (1 + gaps * np.sqrt(members.concentration(sums.by_candidates)) / due).clip(0)
    chance = float(np.mean(ratios.min(axis=1) <= parity * ratios.max(axis=1)))
    return chance, round(1 / max(members.concentration(False), 1e-12))


def luck_sentence(chance: float, items: int) -> str:
    return (
        f"About {items:,} items carry the attention, so few that labels dealt to them at random "
        f"would do as badly {chance:.0%} of the time: the gap is real, but may be their luck."
    )
