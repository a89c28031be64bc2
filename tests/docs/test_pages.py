"""The manual is short, and agrees with itself and with the source."""

import re

import pytest
from harness import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
MANUAL = [page for page in DOCS.rglob("*.md") if DOCS / "internals" not in page.parents]
CAUSE_PAGES = sorted(set(DOCS.glob("causes/*.md")) - {DOCS / "causes/README.md"})
MOST_WORDS = 12_000
TOY_CAUSE = "many.blocks"  # whose files the architecture page has its reader write
SOURCE_SUFFIXES = {".c", ".h", ".cpp", ".cu", ".js", ".ts", ".mk", ".py", ".pyi", ".sh"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def names_in_table(header):
    return set(re.findall(r'ROW\(\w+, "([\w-]+)"', (ROOT / header).read_text()))


def rules_for(cause):
    """The general rule, if there is one, and then each framework's own."""
    name = f"{cause.replace('-', '_')}.c"
    return [*ROOT.glob(f"src/causes/{name}"), *sorted(ROOT.glob(f"src/frameworks/*/{name}"))]


def figures_in(rule):
    return set(re.findall(r"FIGURE\((\w+)\)", rule.read_text())) - {"missing"}


def wordings(cause):
    """The string literals from which this cause's titles are made, in its advice too."""
    rules = "".join(path.read_text() for path in rules_for(cause))
    units = ["diagnosis/diagnosis", *re.findall(r'#include "(advice/\w+)\.h"', rules)]
    text = rules + "".join((ROOT / f"src/{unit}.c").read_text() for unit in units)
    text = re.sub(r'"\s+"', "", re.sub(r'%u|%" PRIu64 "', "%s", text))
    return re.findall(r'"([^"\n]*)"', text)


def can_give(wording, title):
    """A %s may stand for one word."""
    return title in wording or re.fullmatch(re.escape(wording).replace("%s", r"\w+"), title)


def test_the_manual_is_short():
    assert 0 < sum(len(page.read_text().split()) for page in MANUAL) <= MOST_WORDS


def test_every_link_resolves():
    every = [(page, link) for page in PAGES for link in links(page)]
    assert any("#" in link for _, link in every)
    assert [(page, link) for page, link in every if not resolves(link, page)] == []


@pytest.mark.parametrize(
    ("index", "folder"),
    [
        ("README.md", "docs"),
        ("docs/causes/README.md", "docs/causes"),
        ("docs/internals/README.md", "docs/internals"),
    ],
)
def test_every_page_is_in_its_index(index, folder):
    index = ROOT / index
    listed = {index.parent / link for link in links(index)}
    assert set((ROOT / folder).glob("*.md")) - listed - {index} == set()


def test_every_page_that_the_source_names_exists():
    named = {
        (path, name)
        for folder in ("src", "include", "scripts", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in SOURCE_SUFFIXES
        for name in re.findall(r"\bdocs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?", path.read_text())
    }
    assert named
    assert {(path, name) for path, name in named if not resolves(name, PAGES[0])} == set()


def test_every_file_that_a_page_names_exists():
    pattern = r"`((?:src|tests|scripts|include|docs)/[a-z_./-]+)`"
    named = {(page, name) for page in PAGES for name in re.findall(pattern, prose(page))}
    assert named
    missing = {(page, name) for page, name in named if not (ROOT / name).exists()}
    assert {(page, name) for page, name in missing if not re.search(TOY_CAUSE, name)} == set()


def test_every_function_of_the_header_is_described():
    functions = re.findall(r"void (oomtrace_\w+)\(", (ROOT / "include/oomtrace.h").read_text())
    page = (DOCS / "own-pool.md").read_text()
    assert functions
    assert [name for name in functions if f"`{name}(" not in page] == []


def test_every_cause_has_its_page():
    rows = "".join(path.read_text() for path in ROOT.glob("src/frameworks/*/*.c"))
    causes = names_in_table("src/causes/table.h") | set(re.findall(r'OWN_\w+\("([\w-]+)"', rows))
    assert causes == {page.stem for page in CAUSE_PAGES}
    assert f"[{len(causes - {'unknown'})} causes]" in PAGES[0].read_text()


@pytest.mark.parametrize("page", CAUSE_PAGES, ids=lambda page: page.stem)
def test_a_causes_page_has_its_three_parts_and_quotes_real_titles(page):
    text = prose(page)
    assert re.findall(r"^## (.+)", text, re.M) == ["Symptom", "Meaning", "What to do"]
    titles, known = re.findall(r"^> (.+)", text, re.M), wordings(page.stem)
    assert titles
    assert [title for title in titles if not any(can_give(w, title) for w in known)] == []


def test_the_page_of_facts_lists_the_settings_that_are_read_by_name():
    source = (ROOT / "src/record/names/libraries.py").read_text()
    lists = re.findall(r'^[A-Z]+_(?:ARGUMENTS|CONFIG|FLAGS) = "+([\w\s]+)"', source, re.M)
    listed = re.findall(r"`(\w+)`", (DOCS / "internals/program.md").read_text())
    assert lists
    assert set(" ".join(lists).split()) - set(listed) == set()


def test_the_json_page_has_every_action():
    table = (DOCS / "internals/json.md").read_text().partition("## Actions")[2].partition("## ")[0]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.M)[1:])
    assert set(re.findall(r"`(.+?)`", cells)) == names_in_table("src/advice/actions.h")


@pytest.mark.parametrize("cause", [page.stem for page in CAUSE_PAGES])
def test_the_json_page_has_every_figure(cause):
    table = (DOCS / "internals/json.md").read_text().partition("## Figures")[2].partition("## ")[0]
    (row,) = re.findall(rf"^\| `{cause}` \|(.*)", table, re.M)
    rules = [*rules_for(cause), *ROOT.glob(f"src/causes/{cause}_ahead.c")]
    assert set(re.findall(r"`(\w+)`", row)) == set().union(*map(figures_in, rules))


@pytest.mark.parametrize("cause", sorted(names_in_table("src/causes/table.h")))
def test_a_frameworks_rule_keeps_the_figures_of_the_general_one(cause):
    general, *own = map(figures_in, rules_for(cause))
    assert general
    assert [figures for figures in own if figures and not figures >= general] == []
