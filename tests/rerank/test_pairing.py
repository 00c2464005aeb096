import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.rules.rerankers import build_reranker
from tests.making import HALVES

PARITY = {"name": "r", "metric": "exposure_parity", "below": 0.8, "rerank": True}
SHARE = {"metric": "exposure_share", "group": "b", "below": 0.4}


def chosen(rule, **settings):
    settings = {"attributes": HALVES, "rules": [PARITY | rule]} | settings
    return build_reranker(Settings(**settings)).rules[0].algorithm.name


def using(algorithm, **options):
    return {"rerank": {"algorithm": algorithm, **options}}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, "group_equity"),
        ({"metric": "demographic_parity"}, "group_equity"),
        ({"metric": "treatment_parity"}, "group_equity"),
        ({"metric": "ndkl", "below": None, "above": 0.4}, "det_cons"),
        ({"metric": "amortized_unfairness", "below": None, "above": 0.3}, "equity_of_attention"),
        ({"metric": "skew", "group": "b", "rerank": "fair"}, "fair"),
        (using("fair", protected=" B"), "fair"),
    ],
)
def test_a_rule_gets_a_fitting_algorithm(rule, expected):
    assert chosen(rule) == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (using("equity_of_attention"), "can't repair exposure_parity, because it .* scores"),
        (using("det_const_srot"), r"is unknown. Use det_const_sort\."),
        (using("exposure_lp") | {"metric": "skew"}, "can't repair skew"),
        (using("det_cons") | SHARE, "can't repair exposure_share"),
        ({"metric": "candidate_share"}, "no reranker can repair"),
        ({"below": None, "change": 0.1}, "nothing to aim at"),
        ({"metric": "skew", "below": 1.2}, r"\.below: .* toward 1"),
        ({"metric": "ndkl"}, r"\.below: .* toward 0"),
        ({"metric": "exposure_share", "below": 0.6}, "all 2 groups"),
        ({"rerank": {"alpha": 0.1}}, r"\.alpha: group_equity has no such option.* fair\."),
        (using("fair"), r"\.protected: name the group"),
        (using("fair", protected="c"), "'c' is unknown. Use a or b"),
        (using("bernoulli_mix", protected="a") | SHARE, "can't raise 'b'"),
        (using("bernoulli_mix", share=0.3) | SHARE, "would still fire"),
        (using("fair") | {"metric": "skew", "group": "a", "below": None, "above": 2}, "only lift"),
        (using("prefix_bounds", at_least={"a": 0.6, "b": 0.6}), "more than 1"),
        (using("prefix_bounds", at_most={"a": 0.4, "b": 0.4}), "less than 1"),
        (using("prefix_bounds", at_least={"a": 0.6}, at_most={"a": 0.5}), "over its `at_most`"),
        (using("prefix_bounds", at_most={"c": 0.5}), r"\.at_most: 'c' is unknown"),
        (using("prefix_bounds", at_least={"A": 0.1, "a": 0.2}), r"\.at_least: .* named twice"),
        (using("fair", protected="b", alpha="a tenth"), r"\.alpha: write a number"),
        (using("fair", protected="b", alpha=0.6), r"\.alpha: it should be less than"),
        ({"rerank": {"min_qualty": 1}}, "Did you mean `min_quality`"),
        ({"rerank": {"algoritm": "fair", "protected": "b"}}, "Did you mean `algorithm`"),
        (using("exposure_lp", constraint="treatment"), r"Use parity\."),
        (using("exposure_lp", constraint="impact"), r"Use parity\."),
    ],
)
def test_a_remedy_that_cannot_work_is_refused(rule, message):
    with pytest.raises(InputError, match=rf"rules\[0\].*{message}"):
        chosen(rule)


@pytest.mark.parametrize(
    ("rule", "settings", "message"),
    [
        (using("exposure_lp"), {"k": 31}, "too slow"),
        (using("det_cons"), {"attention": {"model": "singular"}}, "only the first position"),
        (using("fair", protected="b"), {"attributes": ["g", "h"]}, "name the attribute of 'b'"),
    ],
)
def test_the_other_settings_can_rule_a_remedy_out(rule, settings, message):
    with pytest.raises(InputError, match=message):
        chosen(rule, **settings)


def test_a_blank_option_is_no_option():
    assert chosen(using("group_equity", alpha=None)) == "group_equity"
