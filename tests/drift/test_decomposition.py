import numpy as np
import pytest

from monitor.drift.decomposition import decompose

HOURS = np.arange(200)
CYCLE = np.sin(2 * np.pi * HOURS / 24) + 0.3 * np.cos(4 * np.pi * HOURS / 24)
PRECISIONS = np.where(HOURS % 7, 100.0, 0.0)  # every seventh hour is missing


@pytest.mark.parametrize("width", [1, 6, 24])
def test_moves_do_not_bend_the_cycle(width):
    moves = -2 * ((HOURS - 50) / width).clip(0, 1) + 1.5 * (HOURS >= 130)
    fit = decompose(CYCLE + moves, PRECISIONS, moved=False)
    assert fit.cycle - fit.cycle.mean() == pytest.approx(CYCLE[:24], abs=0.02)
    expected = [(50.5 + width / 2, width, -2), (130, 1, 1.5)]
    assert np.array(fit.moves) == pytest.approx(np.array(expected), abs=0.02)


def test_noise_has_no_cycle():
    noise = np.random.default_rng(0).normal(0, 0.1, len(HOURS))
    fit = decompose(noise, PRECISIONS, moved=False)
    assert np.ptp(fit.cycle) == pytest.approx(0)
    assert not fit.moves
