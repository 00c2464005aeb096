import msgspec
import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.core.times import parse_time
from monitor.engine.engine import Engine, EngineState
from monitor.offline.replay import replay
from tests.making import HALVES, T0, Run, encoded, event, share, shared_data

SHIFT = {"name": "shift", "metric": "exposure_share", "change": 0.04, "baseline": "30m"}


def learned(rule=SHIFT, traffic=None, **settings):
    run = Run(rules=[rule], **settings).feed(29, traffic or share(0.4))
    assert run.status().state == "learning"
    assert run.feed(11, traffic or share(0.4)).status().state == "ok"
    return run


def test_an_alert_gives_the_direction_the_size_and_the_start():
    run = learned().feed(20, share(0.3))
    lead = run.status().findings[0]
    assert (run.states, lead.group, lead.direction) == (["firing"], "a", "down")
    assert lead.size == pytest.approx(0.1, abs=0.02)
    assert parse_time(lead.start) / 1e6 == pytest.approx(T0 + 40 * 60, abs=180)
    assert run.feed(30, share(0.4)).states == ["firing", "resolved"]


def test_the_baseline_survives_a_restart_and_can_be_reset():
    run = learned()
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(run.engine.state()), type=EngineState)
    run.engine = Engine(run.engine.settings, None, state, run.engine.window.copy_panes())
    assert run.feed(10, share(0.3)).states == ["firing"]
    run.events += run.engine.reset("shift")
    assert run.feed(45, share(0.3)).states == ["firing", "resolved"]
    assert run.status().state == "ok"


def test_silence_does_not_resolve():
    status = learned().feed(10, share(0.3)).feed(60, share(0.4), rate=0).status()
    assert (status.firing, status.measurable) == (True, False)


def test_a_group_that_retrieval_drops_is_found():
    lead = learned().feed(3, share(0)).alerts[0].findings[0]
    assert (lead.group, lead.value) == ("a", 0)


def test_a_change_in_the_candidates_labels():
    def traffic(p):
        return lambda rng: event(["a", "b", *("ab"[rng.random() >= p] for _ in range(8))], shown=2)

    run = learned(SHIFT | {"metric": "candidate_share"}, traffic(0.4)).feed(10, traffic(0.6))
    assert run.states == ["firing"]


def test_labels_going_missing():
    run = learned(SHIFT | {"metric": "unknown_share"}, attributes=["g"])
    assert run.feed(3, lambda _: event("----")).alerts[0].findings[0].direction == "up"


def test_a_change_in_a_parity_is_judged_on_windows():
    run = learned(SHIFT | {"metric": "exposure_parity", "change": 0.1}, attributes=HALVES)
    lead = run.feed(15, share(0.25)).alerts[0].findings[0]
    assert (lead.direction, lead.baseline) == ("down", pytest.approx(2 / 3, abs=0.05))


def test_memory_does_not_follow_uptime():
    run, sizes = Run(rules=[SHIFT], window={"size": "1d", "step": "1d"}), []
    for day in range(90):
        run.minute = 1440 * day
        run.feed(
            1,
            lambda rng, day=day: event(
                [*"ab" * 4, "a", f"day {day}" if rng.random() < 0.1 else "a"]
            ),
        )
        state = run.engine.evaluators["shift"].state
        sizes.append((len(state.served.tracks), sum(len(each) for _, each in state.earlier)))
    assert sizes[-1] == sizes[50]


def test_a_baseline_from_a_reference_log(tmp_path):
    rng = Run().random
    for name, p, count in (("good", 0.4, 2000), ("bad", 0.3, 900), ("tiny", 0.4, 5)):
        events = [share(p)(rng) | {"time": T0 + n, "id": n} for n in range(count)]
        (tmp_path / name).write_bytes(b"\n".join(encoded(events)))
    settings = Settings(rules=[SHIFT | {"baseline_log": tmp_path / "good"}])
    assert replay([tmp_path / "good"], settings).alerts == []
    (alert,) = replay([tmp_path / "bad"], settings).alerts
    assert alert.explanation.before == pytest.approx(0.4, abs=0.01)
    with pytest.raises(InputError, match="too little"):
        replay([tmp_path / "bad"], Settings(rules=[SHIFT | {"baseline_log": tmp_path / "tiny"}]))


@pytest.mark.parametrize("policy", ["random", "thompson"])
def test_the_real_fall_in_the_open_bandit_log(policy):
    folder = shared_data("open-bandit")
    rule = {"attribute": "item_feature_3", "group": "5c1e29f902c3ad66e0ff9f6020b1aa0b"}
    settings = Settings(
        catalog={"path": folder / "items.csv"},
        attributes=["item_feature_3"],
        k=3,
        window={"size": "1d", "step": "1h"},
        rules=[SHIFT | rule | {"baseline": "1d"}],
    )
    alerts = replay([folder / f"{policy}.csv.gz"], settings).alerts
    falls = [a.time for a in alerts if a.findings and a.findings[0].direction == "down"]
    if policy == "random":
        assert alerts == []
    else:
        assert "2019-11-26" < falls[0] <= "2019-11-28T00:00:00Z"
