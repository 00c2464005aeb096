"""Fits a reranker and its options to a rule, or says why none fits."""

from difflib import get_close_matches
from math import fsum

from monitor.config.rules import Remedy, RuleSettings
from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.core.labels import normalise
from monitor.labels.labeller import Labeller
from monitor.metrics.rankings.fair_table import ALPHA
from monitor.rerank.algorithm import Algorithm
from monitor.rerank.registry import ALGORITHMS

_SHARED = ("algorithm", "min_quality", "trust_labels")
_CONSTRAINTS = {"treatment_parity": "treatment", "impact_parity": "impact"}
_SHORTFALLS = ("unfair_list_share", "fair_test_failures")  # high where a group has too little


def pair(
    key: str, rule: RuleSettings, fair_at: float | None, attribute: str | None, labeller: Labeller
) -> Algorithm:
    """Raises InputError, naming the key under `key`, where the remedy couldn't do its job."""
    algorithm = _choose(key, rule)
    _check_aim(key, rule, fair_at)
    _check_top(key, rule, algorithm, labeller.settings)
    if attribute is None and len(labeller.settings.attributes) == 1:
        attribute = labeller.declared[0]
    reference = labeller.settled_reference(attribute) if attribute else None
    remedy = with_defaults(rule, algorithm)
    for option in Remedy.model_fields:
        if option not in (*_SHARED, *algorithm.options) and getattr(remedy, option) is not None:
            users = " or ".join(a.name for a in ALGORITHMS.values() if option in a.options)
            raise InputError(
                f"{key}.rerank.{option}: {algorithm.name} has no such option. "
                f"Remove it, or set the algorithm to {users}."
            )
    if "protected" in algorithm.options:
        _check_protected(key, rule, remedy, algorithm)
    if "means" in algorithm.options:
        _check_means(key, remedy, reference)
    for option, group in named_groups(remedy):
        if attribute is None:
            raise InputError(f"{key}.attribute: name the attribute of {group!r}.")
        if reference and group not in reference:
            raise InputError(
                f"{key}.rerank.{option}: {group!r} is unknown. Use {' or '.join(reference)}."
            )
    _check_bounds(key, remedy, reference)
    _check_constraint(key, rule, remedy, reference)
    _check_same_test(key, rule, remedy, algorithm, labeller.settings)
    if rule.metric == "exposure_share" and rule.group is None and reference:
        count = len(reference)
        if not count * (rule.below or 0) < 1 < count * (rule.above or 2):
            raise InputError(
                f"{key}.rerank: no order keeps the shares of all {count} groups within the "
                "rule's limits. Name the rule's `group`, or widen the limits."
            )
    return algorithm


def with_defaults(rule: RuleSettings, algorithm: Algorithm) -> Remedy:
    """The rule's remedy, with the options that follow from the rule filled in."""
    assert rule.rerank
    defaults = {
        "protected": rule.group,
        "constraint": _CONSTRAINTS.get(str(rule.metric), "parity"),
    }
    unset = [name for name in algorithm.options if getattr(rule.rerank, name) is None]
    return rule.rerank.model_copy(update={name: defaults.get(name) for name in unset})


def named_groups(remedy: Remedy) -> list[tuple[str, str]]:
    """Each group that an option names, after the option."""
    return [
        *([("protected", remedy.protected)] if remedy.protected else []),
        *(("at_least", group) for group in remedy.at_least or ()),
        *(("at_most", group) for group in remedy.at_most or ()),
    ]


def _choose(key: str, rule: RuleSettings) -> Algorithm:
    assert rule.rerank
    name, measure = rule.rerank.algorithm, rule.expect or rule.metric
    if name is not None and name not in ALGORITHMS:
        choices = get_close_matches(name, ALGORITHMS, n=1, cutoff=0.8) or list(ALGORITHMS)
        raise InputError(
            f"{key}.rerank.algorithm: {name!r} is unknown. Use {' or '.join(choices)}."
        )
    fitting = [each.name for each in ALGORITHMS.values() if measure in each.moves]
    if not fitting:
        raise InputError(f"{key}.rerank: no reranker can repair {measure}. Remove it.")
    if name is not None and name not in fitting:
        raise InputError(
            f"{key}.rerank.algorithm: {name} can't repair {measure}, because it "
            f"{ALGORITHMS[name].scope}. Use {' or '.join(fitting)}."
        )
    return ALGORITHMS[name or fitting[0]]


def _check_aim(key: str, rule: RuleSettings, fair_at: float | None) -> None:
    if rule.change is not None:
        raise InputError(
            f"{key}.rerank: a `change` rule gives a reranker nothing to aim at. Its baseline is "
            "what used to be, not what is due, and a move toward fairness fires it too. "
            "Put `rerank` on a rule with `below` or `above`."
        )
    aim = 0.0 if rule.metric in ("ndkl", *_SHORTFALLS) else fair_at
    if aim is None:
        return
    for word, limit, sign in (("below", rule.below, 1), ("above", rule.above, -1)):
        if limit is not None and sign * (limit - aim) > 0:
            raise InputError(
                f"{key}.{word}: a reranker moves {rule.metric} toward {aim:g}, which is "
                f"{word} {limit:g}, so the rule would go on firing. Change the limit."
            )


def _check_top(key: str, rule: RuleSettings, algorithm: Algorithm, settings: Settings) -> None:
    if settings.k > algorithm.deepest:
        raise InputError(
            f"{key}.rerank: {algorithm.name} is too slow for a top of more than "
            f"{algorithm.deepest}, and k is {settings.k}. Lower k, or choose another algorithm."
        )
    exposure = str(rule.metric).startswith("exposure")
    first_only = settings.k == 1 or (exposure and not settings.weighting.attention[1])
    if algorithm.by_prefix and first_only:
        raise InputError(
            f"{key}.rerank: only the first position counts here, and {algorithm.name} can't share "
            "one position out. Use group_equity on an exposure measure."
        )


def _check_protected(key: str, rule: RuleSettings, remedy: Remedy, algorithm: Algorithm) -> None:
    if not remedy.protected:
        raise InputError(f"{key}.rerank.protected: name the group that {algorithm.name} lifts.")
    own = remedy.protected == rule.group
    too_few, too_many = rule.below, rule.above
    if rule.metric in _SHORTFALLS:
        too_few, too_many = too_many, too_few
    if rule.group and not own and too_many is None:
        raise InputError(
            f"{key}.rerank.protected: lifting {remedy.protected!r} can't raise {rule.group!r}, "
            "which the rule watches. Remove it."
        )
    if own and algorithm.by_prefix and too_few is None:
        raise InputError(
            f"{key}.rerank.protected: {algorithm.name} can only lift {rule.group!r}, and the rule "
            "fires when it has too much. Name another group, or use group_equity."
        )
    share, limited = remedy.share, rule.metric == "exposure_share"
    if limited and own and share and not (rule.below or 0) < share < (rule.above or 1):
        raise InputError(
            f"{key}.rerank.share: the rule would still fire at {share:g}. Remove it, or put it "
            "within the rule's limits."
        )


def _check_means(key: str, remedy: Remedy, reference: dict[str, float] | None) -> None:
    if not remedy.means:
        raise InputError(
            f"{key}.rerank.means: fmmr needs each group's mean embedding, "
            "such as {f: [0.1, 0.7], m: [0.4, 0.2]}. Add them."
        )
    if reference and 2 * min(reference.values()) < max(reference.values()):
        raise InputError(
            f"{key}.rerank: fmmr moves toward an even mix, and here one group is due less than "
            "half of another's share, so it could make parity worse. Use group_equity."
        )


def _check_bounds(key: str, remedy: Remedy, reference: dict[str, float] | None) -> None:
    least, most = remedy.at_least or {}, remedy.at_most or {}
    if round(fsum(least.values()), 9) > 1:
        raise InputError(f"{key}.rerank.at_least: the shares sum to more than 1. Lower them.")
    if reference and round(fsum(most.get(group, 1) for group in reference), 9) < 1:
        raise InputError(f"{key}.rerank.at_most: the shares sum to less than 1. Raise them.")
    for group, share in least.items():
        if share > most.get(group, 1):
            raise InputError(
                f"{key}.rerank.at_least: the share of {group!r} is over its `at_most`. Lower it."
            )


def _check_same_test(
    key: str, rule: RuleSettings, remedy: Remedy, algorithm: Algorithm, settings: Settings
) -> None:
    """A reranker that meets other bounds than the measure's would leave the rule firing."""
    given = settings.measures.get(str(rule.metric)) or {}
    same = {}
    if rule.metric == "bound_violations":
        for option in ("at_least", "at_most"):
            shares = {normalise(str(g)): float(p) for g, p in (given.get(option) or {}).items()}
            same[option] = shares == (getattr(remedy, option) or {})
    if rule.metric == "fair_test_failures" and "alpha" in algorithm.options:
        same["alpha"] = float(given.get("alpha") or ALPHA) == (remedy.alpha or ALPHA)
        if remedy.share:
            raise InputError(f"{key}.rerank.share: {rule.metric} tests the due share. Remove it.")
    for option, agrees in same.items():
        if not agrees:
            raise InputError(
                f"{key}.rerank.{option}: it differs from measures.{rule.metric}.{option}, "
                "which the rule judges by. Give both the same value."
            )


def _check_constraint(
    key: str, rule: RuleSettings, remedy: Remedy, reference: dict[str, float] | None
) -> None:
    # Equal clicks for equal relevance come close to equal attention for each candidate.
    by_candidates = reference is None and rule.metric != "exposure_share"
    fitting = ["parity", "impact"] if by_candidates else ["parity"]
    if rule.metric in _CONSTRAINTS:
        fitting = [_CONSTRAINTS[rule.metric]]
    if remedy.constraint and remedy.constraint not in fitting:
        raise InputError(
            f"{key}.rerank.constraint: {remedy.constraint} aims at other shares than this rule's "
            f"{rule.metric} does. Use {' or '.join(fitting)}."
        )
