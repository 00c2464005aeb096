import gzip
import hashlib
import json

import numpy as np
import pytest

from monitor.config.settings import Settings
from monitor.core.hashing import hash_texts
from monitor.core.kinds import WantedFields
from monitor.formats.native.events import decode
from monitor.sources import item_names, jsonlines, spool
from monitor.sources.logs import read_logs
from tests.sources.reading import plain, write

EVENTS = [
    json.dumps({"id": n, "time": 1000 + n * 7 % 50, "items": [{"id": f"é{n}"}, {"id": 7}], "x": n})
    for n in range(50)
]
TABLE = """time,ranking,item,score,g,surface,user
1000,r1,b,0,F,home,u1
1000,r1,007,0.9,,home,u1
999,r2,c,0.5,m,,
"""


def kept(paths, keep, **settings):
    return read_logs(paths, Settings.model_validate(settings), lambda *_: None, keep)


@pytest.fixture
def files(tmp_path, monkeypatch):
    for module, name in ((jsonlines, "CHUNK_BYTES"), (item_names, "RECENT"), (spool, "RUN")):
        monkeypatch.setattr(module, name, 5)
    bad = ["{", '{"time": 1000, "items": [{"id": "z", "groups": 3}]}']
    lines = "\n".join([*EVENTS[:9], *bad, *EVENTS[9:], EVENTS[0]])
    return [write(tmp_path, "a.gz", gzip.compress(lines.encode())), write(tmp_path, "b.csv", TABLE)]


def test_nothing_is_kept_unasked(files):
    with kept(files, ()) as log:
        assert log.checksums == {}
        assert log.item_names(hash_texts(["7", "b"])) == {}
        assert all(batch.text is None for batch in log.batches())


def test_checksums_are_of_the_bytes_as_stored(files):
    with kept(files, {"checksums"}) as log:
        assert log.checksums == {str(p): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


def test_names_come_back_as_written(files):
    names = ["é0", "é49", "7", "007"]
    hashes = hash_texts([*names, "absent"])
    with kept(files, {"names"}) as log:
        assert log.item_names(hashes) == dict(zip(hashes.tolist(), names, strict=False))
        assert all(batch.text is None for batch in log.batches())


def test_each_list_keeps_an_event_that_decodes_to_it(files):
    with kept(files, {"events"}, slices=["surface"]) as log:
        batches = list(log.batches())
    texts = np.concatenate([batch.text for batch in batches]).tolist()
    again = decode(texts, WantedFields(("surface",))).batch
    assert list(plain(again)) == [entry for batch in batches for entry in plain(batch)]
    assert len(texts) == 52
    assert set(EVENTS) < {text.decode().strip() for text in texts}
