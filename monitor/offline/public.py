"""The settings under which a report is safe to publish."""

from collections import Counter, defaultdict

import numpy as np

from monitor.config.settings import AttributeSettings, Settings
from monitor.core.arrays import Floats
from monitor.core.hashing import factorize
from monitor.core.labels import OTHER, normalise, of_items
from monitor.core.lists import Lists
from monitor.engine.engine import Engine
from monitor.labels.labeller import REST
from monitor.offline.replay import Replay
from monitor.report.privacy import MERGED, hidden_groups
from monitor.sources.log import Log


def public_settings(log: Log, engine: Engine, result: Replay) -> Settings:
    """The settings for a public report.

    With small groups merged before anything is measured, so that no figure can hold them.

    Slices, probability statements and the measures of users go, as each would cut the groups finer.
    """
    settings = engine.settings
    names = list(dict.fromkeys(r.attribute for r in result.overall if r.attribute))
    names = list(filter(of_items, names))
    of_users = {measure.name for measure in engine.measures if measure.of == "user"}
    columns, items = _kinds(log, engine, names)
    attributes, hidden = {}, hidden_groups(columns, items)
    for name, groups in hidden.items():
        given = settings.attributes.get(name, AttributeSettings())
        if shown := [group for group in columns[name] if group not in (*groups, OTHER)]:
            merge = {group: given.merge.get(group, []) for group in shown}
            members = [old for group in groups for old in (group, *given.merge.get(group, ()))]
            # Merging frees places for labels that were past the limit, and so were never checked.
            merge[MERGED] = [REST] if engine.labeller.reference(name) is None else members
            update = {"merge": merge, "confusion": None if groups else given.confusion}
            attributes[name] = given.model_copy(update=update)
    by_name = {normalise(name): each for name, each in attributes.items()}
    rules = settings.rules and [
        rule
        for rule in settings.rules
        if not (rule.statement or rule.slice or rule.baseline_log or rule.metric in of_users)
        and (rule.attribute is None or normalise(rule.attribute) in by_name)
        and not any(rule.group in groups for groups in hidden.values())
        and (rule.group is None or any(rule.group in a.merge for a in attributes.values()))
    ]
    remedied = [r.model_copy(update={"rerank": None}) for r in rules or ()]
    changes = {"attributes": attributes or {"(hidden)": AttributeSettings()}, "slices": []}
    measures = {name: given for name, given in settings.measures.items() if name not in of_users}
    changes |= {"measures": measures, "user_attributes": []}
    return settings.model_copy(update=changes | {"rules": rules and remedied})


def _kinds(
    log: Log, engine: Engine, names: list[str]
) -> tuple[dict[str, dict[str, Floats]], Floats]:
    """Sort items into kinds by their labels. Gives each group's part of each kind, and each kind's
    count of items.

    An item whose labels changed is split among its kinds, so that no group seems larger than it is.
    """
    kinds: dict[tuple[tuple[str, str, float], ...], set[int]] = defaultdict(set)
    groups = {name: dict.fromkeys(engine.labeller.reference(name) or ()) for name in names}
    for batch in log.batches():
        labelled = engine.labeller.label(Lists(batch, engine.settings.weighting), names)
        kind = np.zeros(len(batch.item), np.int64)
        for name, each in labelled.items():
            groups[name] |= dict.fromkeys(each.groups)
            kind = factorize((kind * len(each.mix) + each.codes).view(np.uint64))[0]
        order = np.argsort(kind)
        for rows in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1) if len(kind) else ():
            key = tuple(
                (name, group, part)
                for name, each in labelled.items()
                for group, part in zip(
                    each.groups, each.mix[each.codes[rows[0]]].tolist(), strict=True
                )
                if part
            )
            kinds[key].update(np.unique(batch.item[rows]).tolist())
    columns = {name: {group: np.zeros(len(kinds)) for group in groups[name]} for name in names}
    for at, key in enumerate(kinds):
        for name, group, part in key:
            columns[name][group][at] = part
    splits = Counter(item for items in kinds.values() for item in items)
    return columns, np.array([sum(1 / splits[item] for item in items) for items in kinds.values()])
