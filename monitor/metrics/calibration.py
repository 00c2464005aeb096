"""Calibration (Steck 2018): how far a list's genres are from those of its user's own history."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Lists
from monitor.metrics.genres import WORST, divergences, genre_profile
from monitor.metrics.list_mean import ListMean
from monitor.metrics.measure import Measure


def _values(lists: Lists) -> Floats:
    batch = lists.batch
    histories, genres = batch.extra("genre_history"), batch.extra("genres")
    values = np.full(len(batch), np.nan)
    for index in np.flatnonzero(batch.whole):
        top = genres[batch.offsets[index] :][: int(lists.top_size[index])]
        if profile := genre_profile(histories[index], top.tolist()):
            listed = profile.counts(profile.known) / profile.known.sum()
            values[index] = divergences(profile.history, listed).sum()
    return values.clip(0, WORST)


GENRE_MISCALIBRATION = Measure(
    name="genre_miscalibration",
    summary="How far the top's mix of genres is from the mix in the user's own history, in bits. "
    "0 is a match, and 6.64 means that none of their genres was shown.",
    per="window",
    fair_at=0,
    fields=("genres", "genre_history"),
    most=WORST,
    **ListMean.of_lists(
        "genre_miscalibration",
        _values,
        "`genre_history` on its user, and `genres` on an item of its top",
        WORST,
    ).parts,
)
