"""Links in the docs, and the pages that the code names, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, folder):
    path, _, anchor = link.partition("#")
    target = folder / path
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    links = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in links if not resolves(link, page.parent)] == []


def test_every_page_that_the_code_or_an_alert_names_exists():
    files = [*ROOT.glob("monitor/**/*.py"), *ROOT.glob("monitor/**/*.html")]
    files += [*ROOT.glob("benchmarks/**/*.py"), *ROOT.glob("grafana/**/*.yml")]
    named = {
        (str(file.relative_to(ROOT)), link)
        for file in files
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())
    }
    assert named
    assert sorted((file, link) for file, link in named if not resolves(link, ROOT)) == []
