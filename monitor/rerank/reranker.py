"""Reranks lists while a rule is engaged, and keeps the ledgers whether one is or not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from monitor.config.rules import Remedy
from monitor.core.arrays import Ints
from monitor.core.batch import Batch, Context
from monitor.core.hashing import hash_runs
from monitor.core.lists import Lists
from monitor.labels.labeller import Labeller
from monitor.rerank.accounts import GroupAccounts, ItemAccounts, slices_of
from monitor.rerank.algorithm import Algorithm, Problem
from monitor.rerank.floor import quality
from monitor.rerank.ledger import Ledger
from monitor.rerank.pairing import named_groups
from monitor.rerank.rule import Engaged, RerankRule
from monitor.rerank.within import earned, within_groups

Normal = Literal["reranked", "unchanged", "shadow", "not_engaged", "held_back", "off"]
Fallback = Literal[
    "no_scores", "no_labels", "no_fields", "deadline", "overload", "error", "stale", "starting"
]
Cause = Normal | Fallback

_ITEM_DEBTS, _GROUP_DEBTS = 1 << 20, 1 << 16


@dataclass(frozen=True)
class Decision:
    """What enforcing does with one list."""

    cause: Cause
    order: Ints | None = None  # None where the incoming order stays
    quality: float = 1.0
    rule: str | None = None
    shortfall: bool = False


_NOT_ENGAGED = Decision("not_engaged")


class _Claim(NamedTuple):
    """A rule that is engaged for a list."""

    rule: RerankRule
    algorithm: Algorithm
    attribute: str | None
    slice: Context


@dataclass(frozen=True)
class _Books:
    """One batch's accounts."""

    lists: Lists
    items: ItemAccounts
    groups: dict[tuple[str, str | None], GroupAccounts]  # by rule and attribute
    ledgers: list[ItemAccounts | GroupAccounts]  # those that some rule's algorithm reads

    def has_labels(self, claim: _Claim, index: int) -> bool:
        accounts = self.groups.get((claim.rule.name, claim.attribute))
        return accounts is not None and bool(accounts.usable[index])

    def doubtful(self, claim: _Claim, index: int) -> bool:
        key = claim.rule.name, claim.attribute
        return self.has_labels(claim, index) and self.groups[key].doubtful(index)


class OnlineReranker:
    """Reranks the lists of whichever rules are `engaged`, and credits every list to the ledgers."""

    def __init__(
        self,
        labeller: Labeller,
        rules: Sequence[RerankRule],
        before: "OnlineReranker | None" = None,
        vetted: bool = True,
    ) -> None:
        """It takes over the ledgers and the engagements of the one `before` it.

        `vetted` says that an engine checks the labels before it engages a rule. Without that, each
        list's labels are checked here.
        """
        self.settings = settings = labeller.settings
        self.rules, self._labeller, self._vetted = rules, labeller, vetted
        self.engaged: Engaged = before.engaged if before else {}
        self._item_rules = [rule for rule in rules if rule.algorithm.by_item]
        self._item_ledger: Ledger = (
            before._item_ledger if before else Ledger(settings.window.size, _ITEM_DEBTS)
        )
        self._group_ledger: Ledger = (
            before._group_ledger if before else Ledger(settings.window.size, _GROUP_DEBTS)
        )

    def decide(
        self, batch: Batch, act: bool = True, overdue: Callable[[], bool] = lambda: False
    ) -> list[Decision]:
        """Credit each list to the ledgers in the order decided. Without `act`, none changes."""
        decisions = [_NOT_ENGAGED] * len(batch)
        if not self.rules:
            return decisions
        engaged = self.engaged if act else {}
        books = self._books(Lists(batch, self.settings.weighting), engaged)
        served, credited = np.arange(len(batch.item)), 0

        def credit(stop: int) -> None:
            """Lists that pass through are credited together, before the next ledger is read."""
            nonlocal credited
            start, credited = credited, stop
            for accounts in books.ledgers if stop > start else ():
                accounts.credit(start, stop, served)

        try:
            if engaged:
                claims = [list(self._claims(each, engaged)) for each in batch.context.values]
                for index, code in enumerate(batch.context.codes.tolist()):
                    if claims[code]:
                        credit(index)
                        decisions[index] = self._decide(books, index, claims[code], overdue)
                    if (order := decisions[index].order) is not None:
                        start = batch.offsets[index]
                        served[start : start + len(order)] = start + order
        finally:  # after a fault the incoming order is served, so it is credited too
            credit(len(batch))
        return decisions

    def _books(self, lists: Lists, engaged: Engaged) -> _Books:
        items = ItemAccounts(self._item_ledger, self.settings, self._item_rules, lists)
        books = _Books(lists, items, {}, [items] if self._item_rules else [])
        for rule in self.rules:
            algorithm = rule.algorithm
            if not (algorithm.by_group and (algorithm.amortised or rule.name in engaged)):
                continue
            named = {group for _, group in named_groups(rule.remedy)}
            named.update([rule.settings.group] if rule.settings.group else [])
            only = [rule.attribute] if rule.attribute else None
            for attribute, labelled in self._labeller.label(lists, only).items():
                accounts = GroupAccounts(
                    self._group_ledger, self.settings, rule, attribute, labelled, [*named]
                )
                books.groups[rule.name, attribute] = accounts
                books.ledgers.extend([accounts] if algorithm.amortised else [])
        return books

    def _claims(self, context: Context, engaged: Engaged) -> Iterator[_Claim]:
        """In order of precedence: rules as in the settings, slices before all traffic, and then
        attributes as in the settings."""
        declared = {name: at for at, name in enumerate(self._labeller.declared)}
        for rule in self.rules:
            for slice_ in slices_of(context, self.settings.slices):
                names = [name for name, each in engaged.get(rule.name, ()) if each == slice_]
                names.sort(key=lambda name: (declared.get(name or "", len(declared)), name))
                yield from (_Claim(rule, rule.algorithm, name, slice_) for name in names)

    def _decide(
        self, books: _Books, index: int, claims: list[_Claim], overdue: Callable[[], bool]
    ) -> Decision:
        """The first group rule gives each position to a group, and the first item rule to an item.

        Alone, either would shut the other out for as long as it stayed engaged.
        """
        lists = books.lists
        if not lists.scored[index]:
            return Decision("no_scores", rule=claims[0].rule.name)
        if not self._vetted:
            first, claims = claims[0], [each for each in claims if not books.doubtful(each, index)]
            if not claims:
                return Decision("held_back", rule=first.rule.name)
        for claim in claims:
            if claim.algorithm.by_item or books.has_labels(claim, index):
                break
            if decision := self._by_fields(lists, index, claim, overdue):
                return decision
        by_item = next((each for each in claims if each.algorithm.by_item), None)
        by_group = next((each for each in claims if books.has_labels(each, index)), None)
        acting = [each for each in claims if each is by_item or each is by_group]
        if not acting:
            lack: Cause = "no_fields" if claims[0].algorithm.build_problem else "no_labels"
            return Decision(lack, rule=claims[0].rule.name)
        name, remedy = acting[0].rule.name, (by_group or acting[0]).rule.remedy
        floor = max(each.rule.remedy.min_quality for each in acting)
        if floor != remedy.min_quality:
            remedy = remedy.model_copy(update={"min_quality": floor})
        problem = _problem(lists, index, remedy)
        if by_item:
            problem = replace(problem, debt=books.items.debts(index, by_item.slice))
        if by_group:
            accounts = books.groups[by_group.rule.name, by_group.attribute]
            groups = accounts.groups(index, by_group.slice)
            proposal = by_group.algorithm.propose(replace(problem, groups=groups))
            order = proposal.order
            if by_item:
                order = within_groups(by_item.algorithm, problem, groups, order)
        else:
            proposal = acting[0].algorithm.propose(problem)
            order = proposal.order
        if overdue():
            return Decision("deadline", rule=name)
        if by_group and by_group.algorithm.amortised:
            accounts.settle(index, by_group.slice, groups, order)
        if by_group and self._item_rules:
            start = lists.batch.offsets[index]
            books.items.earned[start : start + len(order)] = earned(problem, groups, order)
        return _decision(problem, order, name, proposal.shortfall)

    def _by_fields(
        self, lists: Lists, index: int, claim: _Claim, overdue: Callable[[], bool]
    ) -> Decision | None:
        """An algorithm that reads optional fields acts alone. None if it has none to read."""
        rule, build_problem = claim.rule, claim.algorithm.build_problem
        if build_problem is None:
            return None
        plain = _problem(lists, index, rule.remedy)
        if not (problem := build_problem(replace(plain, measure=rule.measure), lists, index)):
            return None
        proposal = claim.algorithm.propose(problem)
        if overdue():
            return Decision("deadline", rule=rule.name)
        return _decision(problem, proposal.order, rule.name, proposal.shortfall)


def _decision(problem: Problem, order: Ints, rule: str, shortfall: bool) -> Decision:
    if (order[1:] > order[:-1]).all():
        return Decision("unchanged", rule=rule, shortfall=shortfall)
    kept = quality(order, problem.relevance, problem.top)
    return Decision("reranked", order, kept, rule, shortfall)


def _problem(lists: Lists, index: int, remedy: Remedy) -> Problem:
    batch, one = lists.batch, slice(index, index + 1)
    ends = batch.offsets[index : index + 2]
    rows = slice(*ends)
    stamp = batch.key[one] if batch.key[index] else batch.time[one].view(np.uint64)
    attention = lists.attention[rows][: int(lists.top_size[index])]
    return Problem(
        relevance=lists.relevance[rows],
        attention=attention * lists.attention_scale[index],
        pinned=batch.pinned[rows],
        remedy=remedy,
        seed=int(hash_runs(stamp ^ batch.visitor[one], batch.item, ends)[0]),
    )
