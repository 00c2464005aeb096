import hashlib
import re
from itertools import chain, islice

import pytest

import monitor
from monitor.core.times import MINUTE
from monitor.simulate.marketplace import Marketplace, Traffic
from tests.browser import Page
from tests.making import T0, encoded, event, shared_data

EVIL = "<img src=x onerror=alert(1)>"


def text_of(path):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", path.read_text(), flags=re.S).split())


def test_a_biased_log_in_a_browser(tmp_path):
    market = Marketplace(Traffic(T0 * 10**6, rate=60, items=40, bias_from=15 * MINUTE))
    events = list(chain.from_iterable(islice(market.minutes(), 30)))
    for each in events:
        each["items"][0] = each["items"][0] | {"id": EVIL}
    log = tmp_path / "log.jsonl"
    log.write_bytes(b"\n".join([*encoded(events), b"bad"]))
    monitor.replay(log, {"window": {"size": "10m"}}, report=tmp_path / "out.html")
    page = Page((tmp_path / "out.html").as_uri())
    page.assert_inert()
    order = ["Attention was shared unevenly by gender", "Over time", "gender_parity fired"]
    order += ["Over the whole log", EVIL, "As recorded", "line", "Method"]
    at = 0
    for text in order:
        at = page.text.index(text, at)
    assert hashlib.sha256(log.read_bytes()).hexdigest() in page.text
    heights = [float(dot["cy"]) for dot in page.find("circle")]
    assert len(heights) == 6
    assert heights[0] > max(heights[1:]) + 50


@pytest.mark.parametrize("policy", ["random", "thompson"])
def test_the_open_bandit_findings(policy, tmp_path):
    folder = shared_data("open-bandit")
    settings = {"catalog": {"path": folder / "items.csv"}, "attributes": ["item_feature_3"], "k": 3}
    settings["window"] = {"size": "1d", "step": "3h"}
    monitor.replay(folder / f"{policy}.csv.gz", settings, report=tmp_path / "out.html")
    text = text_of(tmp_path / "out.html")
    for finding in ("shared unevenly", "Shares of attention by item_feature_3 shifted"):
        assert (finding in text) == (policy == "thompson")
    assert "reranking needs whole lists with scores" in text


def test_the_public_form_holds_no_id_and_nothing_of_a_small_group(tmp_path):
    def report(swap, public):
        """With `swap`, the small group and its neighbour trade places."""
        labels = ["big"] * 30 + ["middling"] * 12 + ["tiny"] * 2
        order = [*range(30), *(range(43, 29, -1) if swap else range(30, 44))]
        events = [
            event([labels[i] for i in order], None, [f"secret-{i}" for i in order], T0 + n, id=n)
            | {"context": {"s": "secret-slice"}}
            for n in range(300)
        ]
        rules = [
            {"name": "parity", "metric": "exposure_parity", "below": 0.9},
            {"name": "of tiny", "metric": "skew", "attribute": "g", "group": "tiny", "below": 0.5},
            {"name": "stated", "expect": 'pr(item.g == "tiny") > 0.5'},
        ]
        settings = {"k": 35, "slices": ["s"], "rules": rules}
        monitor.replay(events, settings, report=tmp_path / "out.html", public=public)
        return re.sub(r"[0-9a-f]{64}", "", (tmp_path / "out.html").read_text())

    public, private = report(False, public=True), report(False, public=False)
    assert all(word in private and word not in public for word in ("secret", "tiny", "middling"))
    assert "The group “other groups” got" in public
    assert report(True, public=True) == public
    assert report(True, public=False) != private


LARGE = [f"large {n % 3}" for n in range(60)]


@pytest.mark.parametrize(
    ("labels", "later", "settings"),
    [
        ([*LARGE, *(f"tiny {n}" for n in range(140))], None, {}),
        ([*LARGE, "tiny", "teeny"], None, {"attributes": {"g": {"merge": {"tiny": ["teeny"]}}}}),
        (LARGE, ["tiny", *LARGE[1:]], {}),
    ],
    ids=["past the limit on groups", "merged by the user", "relabelled"],
)
def test_no_small_group_is_published(labels, later, settings, tmp_path):
    events = [event(labels if n < 20 else later or labels, id=n, time=T0 + n) for n in range(40)]
    rule = {"name": "r", "metric": "skew", "attribute": "g", "group": "tiny", "below": 0.5}
    report = tmp_path / "out.html"
    monitor.replay(events, settings | {"k": 200, "rules": [rule]}, report=report, public=True)
    assert "tiny" not in report.read_text()
    assert float(re.search(r"other groups ([\d.]+)%", text_of(report))[1]) > 25


def test_a_single_list_has_no_dates_or_rules(tmp_path):
    (tmp_path / "list.csv").write_text("score,g\n4,a\n3,a\n2,b\n1,b\n")
    result = monitor.replay(tmp_path / "list.csv", report=tmp_path / "out.html")
    text = text_of(tmp_path / "out.html")
    assert "In this list, attention was shared unevenly by g" in text
    assert (result.start, "1970" in text, "Alerts" in text) == (None, False, False)


def test_missing_data_is_never_called_fair(tmp_path):
    monitor.replay([event("ab")], report=tmp_path / "out.html")
    text = text_of(tmp_path / "out.html")
    assert "tell whether attention by g is even" in text
    assert "Some rules could seldom judge" in text
    assert "no large gap" not in text
    assert "No rule raised" not in text
