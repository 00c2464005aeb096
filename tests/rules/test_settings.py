import pytest

from monitor.core.errors import InputError
from monitor.rules.settings import checked_settings
from tests.sources.reading import write

RULE = "rules: [{name: r, metric: skew, group: f, below: 0.8, rerank: {algorithm: fair, %s}}]"


def test_options_are_recorded_with_their_types(tmp_path):
    settings = checked_settings(write(tmp_path, "a.yaml", RULE % "alpha: 0.2, protected: F"))
    recorded = settings.model_dump(mode="json")["rules"][0]["rerank"]
    assert (recorded["alpha"], recorded["protected"]) == (0.2, "f")


@pytest.mark.parametrize(
    ("option", "words"),
    [("min_qualty: 1", "Did you mean `min_quality`"), ("alpha: 2", r"rules\[0\].rerank.alpha: it")],
)
def test_a_wrong_option_is_refused_with_the_files_name(tmp_path, option, words):
    with pytest.raises(InputError, match=f"a.yaml: .*{words}"):
        checked_settings(write(tmp_path, "a.yaml", RULE % option))
