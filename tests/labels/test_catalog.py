import random

from monitor.config.settings import Settings
from monitor.core.hashing import hash_texts
from monitor.engine.engine import Engine
from monitor.formats.native.events import decode
from monitor.labels.catalog import Catalog, Changes
from monitor.labels.history import LabelHistory, with_users
from monitor.metrics.view import View
from tests.making import T0, encoded, event


def label(name):
    return ((name, 1.0),) if name else ()


def whole(rows):
    changes = Changes.of(["g"], rows)
    return Catalog(changes.ids, changes.columns)


def test_updates_give_the_catalogue_that_is_built_at_once():
    rng, rows, catalog = random.Random(1), {}, Catalog.followed(["g"])
    for _ in range(200):
        choices = [None, None, *((label(name),) for name in ("a", "b", "c", ""))]
        changed = {str(rng.randrange(8)): rng.choice(choices) for _ in range(rng.randint(1, 6))}
        before, checksum = catalog, catalog.checksum()
        catalog = catalog.updated(Changes.of(["g"], changed))
        rows = {name: row for name, row in (rows | changed).items() if row}
        assert catalog.checksum() == whole(rows).checksum()
        assert before.checksum() == checksum


def test_an_empty_or_overgrown_topic_is_never_fair():
    settings = Settings(catalog={"topic": "t"}, attributes={"g": {"reference": "catalog"}})
    many = Changes.of(["g"], {str(n): (label(str(n)),) for n in range(101)})
    batch = decode(encoded([event("ab", [1, 1])] * 50)).batch
    for catalog in (Catalog.followed(["g"]), Catalog.followed(["g"]).updated(many)):
        engine = Engine(settings, catalog)
        readings = View(engine.tallier.total(batch), engine.labeller).readings()
        assert {r.status for r in readings if "parity" in r.metric} == {"undefined"}
        assert catalog.fault()


def test_a_rule_may_name_a_group_that_a_topic_lacks_for_now():
    rule = {"name": "r", "metric": "exposure_share", "group": "b", "below": 0.2, "rerank": True}
    settings = Settings(catalog={"topic": "t"}, attributes=["g"], rules=[rule])
    catalog = Catalog.followed(["g"]).updated(Changes.of(["g"], {"0": (label("a"),)}))
    assert Engine(settings, catalog).labeller.reference("g") == {"a": 1}


def test_users_are_labelled_by_their_own_id_where_the_event_has_no_label():
    users = [{"user": {"id": 7}, "id": 1}, {"user": {"id": 7, "groups": {"g": "own"}}}, {"id": 7}]
    batch = decode(encoded([{"time": T0, "items": []} | each for each in users])).batch
    filled = with_users(batch, whole({"7": (label("listed"),)})).user_labels
    found = [dict(filled.values[code]).get("g", ()) for code in filled.codes]
    assert found == [label("listed"), label("own"), ()]


def test_a_thin_history_keeps_the_changes_and_drops_repeats():
    history, names = LabelHistory(["g"], thin=True), "a" * 50 + "b" * 50 + "a"
    for time, name in enumerate(names):
        history.add("x", time, {"g": label(name)})
    owners = hash_texts(["x"] * len(names))
    column = history.columns(owners, owners.argsort(stable=True))["g"]
    assert [column.values[code] for code in column.codes] == list(map(label, names))
    assert len(*history._fields["g"].values()) == 5
