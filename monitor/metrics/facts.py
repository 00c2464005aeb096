"""What the traffic shows of an attribute's reference and labels, which every measure allows for."""

from dataclasses import dataclass
from typing import Literal

from monitor.core.arrays import Floats
from monitor.labels.make_up import MakeUp

# What the due shares come from. `candidates` is the listed items, declared to be the whole pool,
# and `listed` is the same where they may have been cut from it.
Reference = Literal["fixed", "catalog", "candidates", "pool", "listed"]


@dataclass(frozen=True, kw_only=True)
class Facts:
    """Those of one slice and attribute. `View` works them out."""

    reference: Reference = "candidates"
    by_candidates: bool = True  # whether most lists are due the shares of their own items
    cut: float = 0.0  # the share of attention in lists that may have been cut, with no pool
    unproven: bool = False  # the catalogue stands in for pools that may differ, so can't convict
    catalog: MakeUp | None = None
    members: float = 0.0  # different labelled items that were listed
    small: frozenset[str] = frozenset()  # groups with too few members to decide anything
    never_varies: bool = False  # whether every list has one group, though lists differ
    copies: float = 1.0  # how often a list is logged for each time that it is drawn
    # For labels that are probabilities, by group: how many times the counted gap the true one may
    # be, and the variance that the items' unknown groups add to the true share.
    stretch: Floats | None = None
    stretch_variance: Floats | None = None


NO_FACTS = Facts()
