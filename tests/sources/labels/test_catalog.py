import gzip
import logging

import duckdb
import pytest

from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.errors import InputError
from monitor.core.hashing import hash_texts
from monitor.sources.labels.catalog import read_catalog
from tests.sources.reading import write

WIDE = "id,Gender,price,name\n" + "".join(
    f"{n},f,{n % 3}.5,n{n}\n" for n in range(limits.GROUPS + 1)
)


def load(path, attributes=(), **catalog):
    return read_catalog(Settings(catalog={"path": path, **catalog}, attributes=list(attributes)))


def groups(catalog, name, ids):
    column, rows = catalog.columns[name], catalog.rows(hash_texts(ids))
    assert rows.min() >= 0
    return [dict(column.values[code]) for code in column.codes[rows]]


def test_no_catalogue():
    assert read_catalog(Settings()) is None


def test_ids_are_text_and_labels_are_normal(tmp_path):
    text = "Items\n;Item ID;Gender\n0;007;\n1;7;male\n2;007;Female \n3;007;female\n4;8;\n"
    catalog = load(write(tmp_path, "items.csv.gz", gzip.compress(text.encode())))
    assert (len(catalog.items), list(catalog.columns)) == (3, ["gender"])
    assert groups(catalog, "gender", ["007", "7", "8"]) == [{"female": 1}, {"male": 1}, {}]


def test_parquet(tmp_path):
    path = tmp_path / "items.parquet"
    duckdb.connect().execute(f"COPY (SELECT 7::DOUBLE AS code, true AS local) TO '{path}'")
    assert groups(load(path, id="Code"), "local", ["7"]) == [{"true": 1}]


def test_columns_that_are_no_groups_are_left_out(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    path = write(tmp_path, "items.csv", WIDE)
    assert list(load(path).columns) == ["gender"]
    assert "price, name" in caplog.text
    assert list(load(path, ["price", "age"]).columns) == ["price"]


@pytest.mark.parametrize(
    ("text", "attributes", "message"),
    [
        (WIDE, ["name"], "`name` has 101 values"),
        ("id,g\na,f\nb,f\na,m\n", [], "line 4: this id has another `g` at .*line 2"),
        ("code,g\na,f\n", [], r"catalog\.id.*code, g"),
        ("id,g\n", [], "no items"),
        ("id,g\na,f\nb,m,x\n", [], "line 3"),
        ("id,g\na," + "x" * 201, ["g"], "line 2.*longer"),
    ],
    ids=range(6),
)
def test_unusable_catalogues(tmp_path, text, attributes, message):
    with pytest.raises(InputError, match=message):
        load(write(tmp_path, "items.csv", text), attributes)
