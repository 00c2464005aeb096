"""The kinds of sum that a measure can ask a pane to keep."""

from collections.abc import Callable
from dataclasses import dataclass

from monitor.core.arrays import Bools, Floats
from monitor.core.labels import INTERNAL
from monitor.core.lists import Labelled, Lists
from monitor.labels.labeller import Owner
from monitor.windows.item_totals import ItemRows


@dataclass(frozen=True)
class Sum:
    """A number from each list. Its name keys stored state, so a new meaning needs a new name."""

    name: str
    term: Callable[[Lists], Floats | Bools]
    feedback: bool = False  # whether an event that shows nothing, but has feedback, adds to it
    fields: tuple[str, ...] = ()  # a list adds nothing to it if one of these was unreadable


@dataclass(frozen=True)
class GroupSum:
    """A number from each list for each group. A list with no labels must give zeros."""

    name: str
    term: Callable[[Labelled], Floats]
    feedback: bool = False
    of: Owner = "item"
    fields: tuple[str, ...] = ()
    later_pages: bool = False  # whether a list that lies wholly below the top adds to it
    sponsored: bool = False  # it is over the sponsored items, which every other sum leaves out


@dataclass(frozen=True)
class ItemSum:
    """Two numbers for each item, or for each key that is made from an item."""

    name: str
    term: Callable[[Lists], ItemRows]
    feedback: bool = False
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class KeyedSum:
    """As an ItemSum, for each attribute. It is kept under `name_for` that attribute, and only
    until its pane has been judged.
    """

    name: str
    term: Callable[[Labelled], ItemRows]
    feedback: bool = False
    fields: tuple[str, ...] = ()

    def name_for(self, attribute: str | None) -> str:
        return f"{INTERNAL}{self.name} {attribute}"


AnySum = Sum | GroupSum | ItemSum | KeyedSum
