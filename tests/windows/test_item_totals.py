from collections import Counter

import numpy as np
import pytest

from monitor.config.settings import Settings
from monitor.journal.codec import decode_pane, encode_pane
from monitor.journal.messages import commit_parts
from monitor.labels.labeller import Labeller
from monitor.metrics.sums import SHARED, Sums, Undefined
from monitor.windows.item_totals import ItemRows, ItemTotals
from monitor.windows.sums import ItemSum
from monitor.windows.tallier import Tallier
from monitor.windows.tally import Pane, Tally
from monitor.windows.window import Window
from tests.making import T0, batch_of, event

SETTINGS = Settings(window={"size": "3m", "max_items": 1000}, slices=["surface"])


def _rows(lists):
    owners = np.repeat(np.arange(len(lists.batch)), lists.lengths)
    return ItemRows(owners, lists.batch.item, np.ones(len(owners)), lists.batch.score)


SEEN = ItemSum("seen", _rows)


def panes_of(events):
    return Tallier(Labeller(SETTINGS, None), [*SHARED, SEEN]).panes(batch_of(events, SETTINGS))


def lists_of(ids, minute, **fields):
    ids = list(ids)
    runs = (ids[at : at + 10] for at in range(0, len(ids), 10))
    return [event("a" * len(r), [-0.5] * len(r), r, T0 + 60 * minute, **fields) for r in runs]


def counts(tally, slice_=()):
    try:
        _, first, second = Sums(tally, slice_).by_item(SEEN)
    except Undefined as error:
        assert "window.max_items" in str(error)
        return None
    assert second.tolist() == (-first / 2).tolist()
    return dict(Counter(first.tolist()))


def test_each_slice_has_its_own_sums_after_the_journal():
    events = lists_of(range(30), 0, context={"surface": "x"}) + lists_of(range(15), 0)
    (pane,) = panes_of(events[::2] + events[1::2]).values()
    tally = decode_pane(encode_pane(pane)).served
    assert counts(tally) == {2: 15, 1: 15}
    assert counts(tally, (("surface", "x"),)) == {1: 30}


@pytest.mark.parametrize("reranked", [False, True])
@pytest.mark.parametrize(
    ("minutes", "expected"),
    [
        ([range(600), range(600)], [{1: 600}, {2: 600}, {2: 600}, {1: 600}, {}]),
        ([range(600), range(600, 1200)], [{1: 600}, None, None, {1: 600}, {}]),
        ([range(1001), range(5)], [None, None, None, {1: 5}, {}]),
    ],
    ids=["within", "together", "alone"],
)
def test_past_the_cap_it_is_undefined_until_the_window_fits(minutes, expected, reranked):
    window = Window(SETTINGS.window)
    for minute, ids in enumerate(minutes):
        ((start, pane),) = panes_of(lists_of(ids, minute)).items()
        pane.own = pane.served.copy() if reranked and minute else None
        window.add(start, pane)
    for minute, wanted in enumerate(expected, 1):
        list(window.slide((T0 + 60 * minute) * 10**6))
        for tally in window.total.tallies:
            assert counts(tally) == wanted
            assert all(len(each.sums) <= 1000 for each in tally.by_item.values())
    assert window.total.served == Tally()


def test_a_large_sum_travels_in_pieces_that_a_broker_takes():
    rows = np.random.default_rng(0).integers(1, 2**62, (60_000, 3))
    pane, merged = Pane(Tally(by_item={((), "seen"): ItemTotals(rows)})), Pane()
    for piece in commit_parts("", {}, {0: pane}, []):
        assert len(piece.addend) < 950_000
        merged.add(decode_pane(piece.addend))
    got, sent = (Sums(each.served).by_item(SEEN) for each in (merged, pane))
    assert np.array_equal(got, sent)
