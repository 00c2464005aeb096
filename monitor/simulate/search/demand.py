"""When searches arrive, what they ask for, and who sends them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints
from monitor.core.times import DAY, MINUTE
from monitor.simulate.search.people import People
from monitor.simulate.search.traffic import Demand, SearchTraffic

_MILLISECOND = 1000
_BLOCK_SEARCHES = 2000  # ranked at a time, which bounds the memory
_BLOCK_TIME = 5 * MINUTE  # demand is constant within a block
_TILTS = np.linspace(-20, 20, 401)


@dataclass(frozen=True)
class Searches:
    """The searches of one block of time, in time order."""

    end: int  # of the block
    time: Ints
    query: Ints
    arm: Ints
    user: Ints
    bot: Bools
    placeholder: Bools


def share_move(demand: Demand, time: Ints) -> Floats:
    """How far demand has moved women's share of the pools at each time."""
    weekend = (time // DAY + 3) % 7 >= 5  # 1 January 1970 was a Thursday
    daily = demand.daily * np.sin(2 * np.pi * (time % DAY) / DAY)
    return np.asarray(daily + demand.weekend * weekend)


class Arrivals:
    """Poisson arrivals of Zipf queries."""

    def __init__(self, traffic: SearchTraffic, people: People, random: np.random.Generator) -> None:
        self._traffic, self._random = traffic, random
        demand, occupations = traffic.demand, traffic.occupations
        popularity = np.arange(1.0, demand.queries + 1) ** -demand.zipf
        self._popularity: Floats = popularity / popularity.sum()
        self._women = np.array([each.women for each in occupations])[people.occupation]
        names = np.array([each.name for each in occupations])[people.occupation]
        self._surging = names == demand.surge_in
        self._shares = [self._tilted(tilt) @ self._women for tilt in _TILTS]

    def blocks(self) -> Iterator[Searches]:
        """Block after block, without end."""
        demand, start = self._traffic.demand, self._traffic.start
        span = min(_BLOCK_TIME, int(MINUTE * _BLOCK_SEARCHES / demand.rate))
        span = max(1, span // _MILLISECOND) * _MILLISECOND
        surge = None if demand.surge_from is None else start + demand.surge_from
        while True:
            end = surge if surge is not None and start < surge < start + span else start + span
            yield self._block(start, end, surge is not None and start >= surge)
            start = end

    def _block(self, start: int, end: int, surging: bool) -> Searches:
        demand, visitors, random = self._traffic.demand, self._traffic.visitors, self._random
        weights = self._mix(start) * np.where(self._surging & surging, demand.surge, 1)
        busy = 1 - demand.swing * np.cos(2 * np.pi * (start % DAY / DAY - 0.125))
        count = random.poisson(demand.rate * busy * weights.sum() * (end - start) / MINUTE)
        time = start + np.sort(random.integers(0, end - start, count))
        query = random.choice(len(weights), count, p=weights / weights.sum())
        sender = random.random(count)
        bot = sender < visitors.bot
        return Searches(
            end=end,
            time=time - (time - start) % _MILLISECOND,
            query=np.where(bot, 0, query),
            arm=((random.random(count) < visitors.arm_b) & ~bot).astype(np.int64),
            user=random.integers(10_000_000, size=count),
            bot=bot,
            placeholder=~bot & (sender < visitors.bot + visitors.placeholder),
        )

    def _mix(self, time: int) -> Floats:
        """Each query's share of the searches."""
        move = share_move(self._traffic.demand, np.array([time]))[0]
        if not move:
            return self._popularity
        wanted = self._popularity @ self._women + move
        return self._tilted(float(np.interp(wanted, self._shares, _TILTS)))

    def _tilted(self, tilt: float) -> Floats:
        """The popularities, shifted toward the occupations with more women if `tilt` is above 0."""
        weights = self._popularity * np.exp(tilt * self._women)
        return np.asarray(weights / weights.sum())
