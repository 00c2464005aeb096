"""Every measure, written the slow and obvious way."""

from collections import Counter
from math import log, log2


def attention(position, model):
    if model == "log":
        return 1 / log2(1 + position)
    return 0.5**position if model == "geometric" else float(position == 1)


def membership(item, reference):
    label = item["groups"].get("g")
    label = {} if label is None else {label: 1} if isinstance(label, str) else label
    return {g: p for g, p in label.items() if p and (reference is None or g in reference)}


def parity(ratios):
    return {None: min(ratios.values()) / max(ratios.values())}


def measures(events, k, model, reference):
    """Values by measure and group."""
    e, e_due, c, c_due, u, a, listed, debt, places = (Counter() for _ in range(9))
    ndkls, ndcgs, everything, pooled = [], [], 0, Counter()
    for event in events:
        items = event["items"]
        top = min(k, event.get("shown", len(items)), len(items))
        if not top:
            continue
        w = [attention(j, model) if j <= top else 0 for j in range(1, len(items) + 1)]
        member = [membership(item, reference) for item in items]
        sizes = sum(map(Counter, member), Counter())
        listed.update(sizes)
        due = reference or {g: size / sizes.total() for g, size in sizes.items()}
        everything += sum(w)
        if event.get("total", len(items) + 1) <= len(items):
            known = sum(w[j] * sum(groups.values()) for j, groups in enumerate(member))
            pooled.update({g: known * size / sizes.total() for g, size in sizes.items()})
        for j, groups in enumerate(member):
            for g, p in groups.items():
                e[g] += w[j] * p
                places[g] += p * (j < top) * sum(w) / top
                e_due.update({h: q * w[j] * p for h, q in due.items()})
                if j < top and (reference or top < len(items)):
                    c[g] += p
                    c_due.update({h: q * p for h, q in due.items()})
        if labelled := [groups for groups in member[:top] if groups]:
            terms = []
            for i in range(1, len(labelled) + 1):
                mix = sum(map(Counter, labelled[:i]), Counter())
                shares = {g: n / mix.total() for g, n in mix.items()}
                terms.append((sum(s * log(s / due[g]) for g, s in shares.items()), 1 / log2(1 + i)))
            ndkls.append(sum(kl * x for kl, x in terms) / sum(x for _, x in terms))
        scores = [item.get("score") for item in items]
        if None in scores or min(scores) < 0 or not sum(scores):
            continue
        r = [score / sum(scores) for score in scores]
        for j, item in enumerate(items):
            debt[str(item["id"])] += w[j] / sum(w) - r[j]
            for g, p in member[j].items():
                u[g] += p * r[j]
                a[g] += p * w[j] / sum(w)
        dcg, best = (
            sum(gain / log2(2 + j) for j, gain in enumerate(gains[:top]))
            for gains in (r, sorted(r, reverse=True))
        )
        ndcgs.append(dcg / best)
    groups = reference or listed
    ratio = {g: e[g] / e_due[g] for g in groups}
    skew = {g: c[g] / c_due[g] for g in groups}
    return {
        "exposure_share": {g: e[g] / e.total() for g in groups},
        "due_share": {g: e_due[g] / e.total() for g in groups},
        "exposure_ratio": ratio,
        "exposure_parity": parity(ratio),
        "skew": skew,
        "demographic_parity": parity(skew),
        "attention_bias_ratio": parity({g: e[g] / places[g] for g in groups}),
        "ndkl": {None: sum(ndkls) / len(ndkls)},
        "amortized_unfairness": {None: sum(map(abs, debt.values())) / (2 * len(ndcgs))},
        "treatment_parity": parity({g: a[g] / u[g] for g in groups if u[g]}),
        "unknown_share": {None: 1 - e.total() / everything},
        "ndcg": {None: sum(ndcgs) / len(ndcgs)},
        "pool_share": {g: pooled[g] / pooled.total() for g in groups if pooled},
        "candidate_share": {g: listed[g] / listed.total() for g in groups},
    }
