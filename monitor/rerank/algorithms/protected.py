"""The options of the rerankers that lift one protected group."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from monitor.config.section import Normalised
from monitor.core.arrays import Floats
from monitor.core.errors import InputError
from monitor.rerank.options import DueShares, RerankOptions
from monitor.rerank.targets import Goal


class ProtectedOptions(RerankOptions):
    """The group to lift, and the share to lift it to."""

    protected: Normalised | None = None  # by default, the rule's group
    share: Annotated[float, Field(gt=0, lt=1)] | None = None  # by default, its due share

    def fitted(self, key: str, goal: Goal, reference: DueShares) -> Self:
        protected = goal.group if self.protected is None else self.protected
        if not protected:
            raise InputError(f"{key}.protected: name the group to lift.")
        own = protected == goal.group
        too_many = goal.below if goal.target.per_list else goal.above
        if goal.group and not own and too_many is None:
            raise InputError(
                f"{key}.protected: lifting {protected!r} can't raise {goal.group!r}, "
                "which the rule watches. Remove it."
            )
        limited = own and goal.target.due == "limits"
        if limited and self.share and not (goal.below or 0) < self.share < (goal.above or 1):
            raise InputError(
                f"{key}.share: the rule would still fire at {self.share:g}. Remove it, or put it "
                "within the rule's limits."
            )
        return self.model_copy(update={"protected": protected})

    @property
    def sets_shares(self) -> bool:
        return self.share is not None

    def named_groups(self) -> list[tuple[str, str]]:
        return [("protected", self.protected)] if self.protected else []

    def resulting_shares(self, groups: tuple[str, ...], target: Floats, got: Floats) -> Floats:
        if self.protected not in groups:
            return target
        lifted = np.array([group == self.protected for group in groups])
        share, others = self.share or target[lifted].sum(), np.where(lifted, 0.0, got)
        return np.where(lifted, share, (1 - share) * others / (others.sum() or 1))
