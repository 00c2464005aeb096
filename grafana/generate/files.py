"""Every generated file, by its path in the repository."""

import yaml

from grafana.generate import fairness, pipeline, reranker
from grafana.generate.alerts import grafana_rules, prometheus_rules
from grafana.generate.reference import series_page

RUNBOOK = "docs/runbook.md"
DATASOURCE = "fairmon-prometheus"


def files(runbook: str = RUNBOOK, datasource: str = DATASOURCE) -> dict[str, str]:
    source = {
        "name": "Prometheus (fairmon)",
        "type": "prometheus",
        "access": "proxy",
        "uid": datasource,
        "url": "http://prometheus:9090",
        "jsonData": {"timeInterval": "15s"},
    }
    provider = {
        "name": "fairmon",
        "type": "file",
        "folder": "fairmon",
        "options": {"path": "/etc/grafana/fairmon"},
    }
    provisioned = {
        "datasources": {"datasources": [source]},
        "dashboards": {"providers": [provider]},
        "alerting": grafana_rules(runbook, datasource),
    }
    return {
        "grafana/dashboards/fairness.json": fairness.build(),
        "grafana/dashboards/further.json": fairness.build_further(),
        "grafana/dashboards/reranker.json": reranker.build(),
        "grafana/dashboards/pipeline.json": pipeline.build(),
        "grafana/prometheus/alerts.yml": _yaml(prometheus_rules(runbook)),
        **{
            f"grafana/provisioning/{folder}/fairmon.yml": _yaml({"apiVersion": 1} | content)
            for folder, content in provisioned.items()
        },
        "docs/reference/series.md": series_page(),
    }


def _yaml(content: object) -> str:
    return "# Written by `make dashboards`.\n" + yaml.safe_dump(content, sort_keys=False, width=100)
