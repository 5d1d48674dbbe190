"""The manual's examples run and print what it shows, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

import gputree

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"(?<!<!-- not run -->\n)^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M
)
"""A Python block, and its output if a text block follows at once."""


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code, shown in EXAMPLE.findall(page.read_text()):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert not shown or re.fullmatch(pattern, printed.strip(), re.S), printed


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", gputree.__all__)
def test_the_reference_names_everything_public(name):
    reference, public = (ROOT / "docs/api.md").read_text(), getattr(gputree, name)
    words = [name]
    if hasattr(public, "_get_param_names"):
        words += public._get_param_names()
    assert [word for word in words if not re.search(rf"`{word}\b", reference)] == []
