import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.offline.replay import replay
from tests.sources.reading import write


@pytest.mark.parametrize("column", ["user.gender", "user_gender", "User Gender"])
def test_a_statement_reads_the_users_label_from_a_table(tmp_path, column):
    rows = ["1,a,1,x,F,0", "2,a,1,x,f,1", "3,b,1,y,f,0", "4,b,1,y,m,0", "5,b,1,y,,0"]
    path = write(tmp_path, "a.csv", "\n".join([f"time,item,position,g,{column},click", *rows]))
    rule = {"name": "r", "metric": "pr(item.g == 'x' | user.gender == 'f')", "below": 0.5}
    readings = replay([path], Settings(rules=[rule])).overall
    (stated,) = (r for r in readings if r.metric.startswith("pr("))
    assert stated.value == pytest.approx(2 / 3)
    assert {r.attribute for r in readings} == {"g", None}


def test_a_missing_user_column_is_named(tmp_path):
    rule = {"name": "r", "metric": "pr(item.g == 'x' | user.age == 'old')", "below": 0.5}
    with pytest.raises(InputError, match="no column `user_age`"):
        replay([write(tmp_path, "a.csv", "time,item,rank,g\n1,a,1,x\n")], Settings(rules=[rule]))
