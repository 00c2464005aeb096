"""The optional measures of rankings, written the slow and obvious way."""

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from math import ceil, floor, log2
from statistics import mean

from monitor.metrics.rankings.fair_table import corrected_table
from tests.metrics.formulas import attention, membership, parity

STEP = 3
OPTIONS = {
    **{name: {"step": STEP} for name in ("rnd", "rkl", "rrd")},
    "infeasible_index": {},
    "bound_violations": {},
    "fair_test_failures": {"alpha": 0.3},
    "unfair_list_share": {},
    "parity_difference": {},
    "impact_parity": {},
    "expected_exposure_loss": {},
    "gini": {},
    "coverage": {},
}
TINY = 1e-9


def enrich(event, rng):
    """Ties, which expected exposure treats apart."""
    for item in event["items"]:
        if item["score"] and item["score"] > 0 and rng.random() < 0.5:
            item["score"] = 0.5


def _odds(share):
    return share / (1 - share) if share < 1 - TINY else 0


TERMS = {
    "rnd": lambda s, p: abs(s - p),
    "rkl": lambda s, p: sum(a * log2(a / b) for a, b in ((s, p), (1 - s, 1 - p)) if a > TINY),
    "rrd": lambda s, p: abs(_odds(s) - _odds(p)),
}


@cache
def worst(name, step, size, members):
    """By trying every order."""
    if not 0 < members < size:
        return 0
    cuts = range(step, size + 1, step)
    orders = combinations(range(size), members)
    paths = {tuple(sum(at < i for at in order) for i in cuts) for order in orders}
    return max(
        sum(TERMS[name](c / i, members / size) / log2(i) for c, i in zip(path, cuts, strict=True))
        for path in paths
    )


def _prefixes(members):
    labelled = [Counter(each) for each in members if each]
    return [sum(labelled[: i + 1], Counter()) for i in range(len(labelled))]


def _discounted(name, prefixes, group):
    shares, size = [each[group] / each.total() for each in prefixes], len(prefixes)
    members = round(shares[-1] * size, 11)
    low, high = (worst(name, STEP, size, whole(members)) for whole in (floor, ceil))
    if (most := low + members % 1 * (high - low)) < TINY:
        return []
    cuts = range(STEP, size + 1, STEP)
    return [min(1, sum(TERMS[name](shares[i - 1], shares[-1]) / log2(i) for i in cuts) / most)]


def _judge_top(found, prefixes, due, telling):
    def short(counts):
        return any(counts[g] + TINY < floor(counts.total() * p + TINY) for g, p in due.items())

    def over(counts):
        return any(counts[g] - TINY > ceil(counts.total() * p - TINY) for g, p in due.items())

    found["infeasible_index"][None].append(sum(map(short, prefixes)))
    found["bound_violations"][None].append(any(short(each) or over(each) for each in prefixes))
    top = prefixes[-1]
    for g, p in due.items():
        length = floor(top.total() + TINY)
        table = (0, *corrected_table(length, round(p, 3), 0.3)) if length else (0,)
        if table[-1]:
            fails = (each[g] + TINY < table[floor(each.total() + TINY)] for each in prefixes)
            found["fair_test_failures"][g].append(any(fails))
        if telling and (places := floor(p * top.total() + TINY)):
            unfair = top[g] <= p * top.total() / 2 + TINY and top[g] + TINY < places
            found["unfair_list_share"][g].append(unfair)


def formulas(events, k, model, reference):
    found = defaultdict(lambda: defaultdict(list))
    chosen, eligible, impact, merit, got, by_chance = (Counter() for _ in range(6))
    gaps, shown, scored = defaultdict(list), set(), 0
    for event in events:
        items = event["items"]
        if not (top := min(k, event.get("shown", len(items)), len(items))):
            continue
        w = [attention(j, model) if j <= top else 0 for j in range(1, len(items) + 1)]
        members = [membership(item, reference) for item in items]
        for item, weight in zip(items, w, strict=True):
            got[item["id"]] += weight
        shown |= {item["id"] for item in items[:top]}
        everyone, above = _prefixes(members), _prefixes(members[:top])
        sizes = everyone[-1] if everyone else Counter()
        for name in TERMS:
            for g in sizes:
                found[name][g] += _discounted(name, everyone, g)
        if above:
            due = reference or {g: size / sizes.total() for g, size in sizes.items()}
            _judge_top(found, above, due, reference or top < len(items))
        if top < len(items):
            eligible.update(sizes)
            by_chance.update({g: size * top / len(items) for g, size in sizes.items()})
            chosen.update(above[-1] if above else {})
        scores = [item["score"] for item in items]
        if None in scores or min(scores) < 0 or not sum(scores):
            continue
        scored += 1
        ideal = sorted(scores, reverse=True)
        for j, score in enumerate(scores):
            target = mean(w[at] for at, other in enumerate(ideal) if other == score)
            gaps[items[j]["id"]].append((w[j] - target) / w[0])
            for g, p in members[j].items():
                merit[g] += p * score / sum(scores) / len(items)
                impact[g] += p * score / sum(scores) * w[j] / sum(w)
    rates = [(chosen[g] - by_chance[g]) / eligible[g] for g in eligible]
    differences = sum(abs(a - b) for a in got.values() for b in got.values())
    loss = sum(len(each) * mean(each) ** 2 for each in gaps.values()) / scored
    groups = reference or eligible
    return {
        name: {g: mean(by[g]) if by[g] else None for g in ([None] if None in by else groups)}
        for name, by in found.items()
    } | {
        "parity_difference": {None: 1 - (max(rates) - min(rates))},
        "impact_parity": parity({g: impact[g] / merit[g] for g in merit}),
        "expected_exposure_loss": {None: loss},
        "gini": {None: differences / (2 * len(got) * got.total())},
        "coverage": {None: len(shown) / len(got)},
    }
