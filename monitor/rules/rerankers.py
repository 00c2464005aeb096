"""Builds the reranker for the rules in the settings."""

from monitor.config.settings import Settings
from monitor.labels.catalog import Catalog
from monitor.labels.labeller import Labeller
from monitor.rerank.reranker import OnlineReranker
from monitor.rules.rule import configured_rules


def build_reranker(
    settings: Settings,
    catalog: Catalog | None = None,
    before: OnlineReranker | None = None,
    vetted: bool = True,
) -> OnlineReranker:
    """Build the reranker for the rules that have `rerank`.

    Raises InputError for a bad rule. `OnlineReranker` describes `before` and `vetted`.
    """
    labeller = Labeller(settings, catalog)
    rules = [rule.rerank for rule in configured_rules(labeller) if rule.rerank]
    return OnlineReranker(labeller, rules, before, vetted)
