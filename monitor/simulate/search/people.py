"""The people who are ranked: their true groups, their labels, and each query's pool of them."""

import csv
from pathlib import Path
from statistics import NormalDist

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints
from monitor.simulate.search.traffic import Occupation, SearchTraffic

GROUPS = ("f", "m", "x")
WOMAN, MAN, GROUP_OF_ONE = range(3)
NOBODY = -1  # pads a pool that is smaller than the largest

Label = str | dict[str, float] | None

_ADVERTISERS = 20


class People:
    """Everybody in the catalogue. Arrays by person are indexed by the numbers in `pools`."""

    def __init__(self, traffic: SearchTraffic, random: np.random.Generator) -> None:
        occupations, queries = traffic.occupations, traffic.demand.queries
        sizes = [each.people for each in occupations]
        self._categories = np.repeat([each.name for each in occupations], sizes).tolist()
        women = [np.arange(each.people) < _women(each, each.people) for each in occupations]
        advertisers = _ADVERTISERS if traffic.logging.sponsored else 0
        self.advertisers: Ints = sum(sizes) + np.arange(advertisers)
        self._categories += [occupations[0].name] * advertisers
        self.group: Ints = np.where(
            np.concatenate([*women, np.zeros(advertisers, bool)]), WOMAN, MAN
        )
        self.ids = [f"p-{number}" for number in random.permutation(len(self.group))]

        # By query. Queries are in order of popularity, and take the occupations in turn.
        self.occupation: Ints = np.arange(queries) % len(occupations)
        self.pools: Ints = np.full((queries, max(each.pool for each in occupations)), NOBODY)
        firsts = np.cumsum(sizes) - sizes
        for query, at in enumerate(self.occupation.tolist()):
            self.pools[query, : occupations[at].pool] = firsts[at] + _pool(occupations[at], random)
        self.queries = [
            f"{occupations[at].name} in district {query + 1:04}"
            for query, at in enumerate(self.occupation.tolist())
        ]

        if traffic.labels.group_of_one:
            self.group[self.pools[0, 0]] = GROUP_OF_ONE
        draw = random.random(len(self.group))
        buried = traffic.labels.buried if traffic.labels.kind == "buried" else 0.0
        self.buried: Bools = (self.group == WOMAN) & (draw < buried)
        prior = np.append(np.repeat([o.women for o in occupations], sizes), np.zeros(advertisers))
        self.labels = self._labels(traffic, prior, random)

    def members(self, query: int) -> list[int]:
        """The people in the query's pool."""
        return [person for person in self.pools[query].tolist() if person != NOBODY]

    def facets(self, query: int) -> dict[str, float]:
        """The pool's count of each label, as a search engine would give it."""
        counts: dict[str, float] = {}
        for person in self.members(query):
            label = self.labels[person]
            for group, part in ({label: 1} if isinstance(label, str) else label or {}).items():
                counts[group] = counts.get(group, 0) + part
        return {group: round(count, 3) for group, count in sorted(counts.items())}

    def write_catalog(self, path: Path, categories: bool = True) -> None:
        """Write everybody's label as CSV. A cell can't hold probabilities."""
        rows = zip(self.ids, self.labels, self._categories, strict=True)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(
                row if categories else row[:2] for row in [("item_id", "gender", "category"), *rows]
            )

    def _labels(
        self, traffic: SearchTraffic, prior: Floats, random: np.random.Generator
    ) -> list[Label]:
        given, group = traffic.labels, self.group
        draw, unknown = random.random(len(group)), self.buried
        if given.kind == "probabilities":
            chances = _posterior(group == WOMAN, prior, given.accuracy, random).round(3).tolist()
            return [{"f": chance, "m": round(1 - chance, 3)} for chance in chances]
        if given.kind == "inferred":
            group = np.where(draw < given.accuracy, group, np.where(group == WOMAN, MAN, WOMAN))
        if given.kind == "missing":
            unknown = draw < given.missing
        return [None if gone else GROUPS[at] for at, gone in zip(group, unknown, strict=True)]


def _women(occupation: Occupation, among: int) -> int:
    return round(occupation.women * among)


def _pool(occupation: Occupation, random: np.random.Generator) -> Ints:
    """A random pool with the occupation's share of women, who come first among its people."""
    all_women, women = _women(occupation, occupation.people), _women(occupation, occupation.pool)
    men = random.choice(occupation.people - all_women, occupation.pool - women, replace=False)
    return np.concatenate([random.choice(all_women, women, replace=False), all_women + men])


def _posterior(woman: Bools, prior: Floats, accuracy: float, random: np.random.Generator) -> Floats:
    """A calibrated chance of being a woman, from a normal signal whose sign has this accuracy."""
    mean = NormalDist().inv_cdf(accuracy)
    signal = random.normal(np.where(woman, mean, -mean))
    weight = prior * np.exp(2 * mean * signal)
    return np.asarray(weight / (weight + 1 - prior))
