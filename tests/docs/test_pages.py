"""Every page opens with a command whose output it quotes truly, and no link is dead."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("examples/*.md"), *MANUAL]
OPENING = re.compile(
    r"(?s)# [^\n]+\n\n[^`]+?(?:`[^`\n]+`[^`]*?)*```\w+\n(.*?)```\n\n```text\n(.*?)```"
)

# These build the project, depend on the machine, or are run by tests of their own.
NOT_RUN = {
    "c-api",
    "checkpoints",
    "contributing",
    "gpu",
    "install",
    "mixed-models",
    "performance",
    "python",
    "scaling",
    "tutorial",
}


def without_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", without_blocks(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(page):
    prose = re.sub(r"`[^`]*`", "code", without_blocks(page))
    for link in re.findall(r"\]\(([^)]*)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_link_is_dead(page):
    assert list(dead_links(page)) == []


def test_a_dead_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b`, c\n\n[1](a.md#a-b-c) [2](#a-b-c) [`3`](#d) [4](gone.md)\n")
    assert list(dead_links(page)) == ["#d", "gone.md"]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_source_names_only_pages_that_exist():
    named = {
        name
        for pattern in ("src/**/*.[ch]", "include/*.h", "python/**/*.py", "scripts/*.sh")
        for path in ROOT.glob(pattern)
        for name in re.findall(r"docs/([\w-]+\.md)", path.read_text(encoding="utf-8"))
    }
    assert named
    assert named <= {page.name for page in MANUAL}


def test_the_architecture_names_only_what_exists():
    text = without_blocks(ROOT / "docs" / "architecture.md")
    sources = sorted((ROOT / "src").rglob("*.[ch]"))
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    paths = [*sources, *(ROOT / "tests").rglob("*.py"), *(ROOT / "python").rglob("*.py")]
    listing = "\n".join(map(str, [*paths, *(ROOT / "tests" / "fixtures").iterdir(), "/mercer.h"]))
    files = re.findall(r"`([\w/]+(?:/|\.[ch]|\.py))`", text)
    names = re.findall(r"`(\w+_\w+)(?:\(\))?`", text)
    assert files and names
    assert [file for file in files if f"/{file}" not in listing] == []
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_a_page_opens_with_a_command_and_its_output(mercer, page):
    """In the quoted lines, three dots stand for anything."""
    opening = OPENING.match(page.read_text(encoding="utf-8"))
    assert opening
    if page.stem in NOT_RUN:
        return
    commands, quoted = opening.groups()
    mercer.path("examples").symlink_to(ROOT / "examples")
    (output,) = mercer.shell([commands], timeout=120)
    for line in quoted.splitlines():
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert re.search(f"(?m)^{pattern}$", output), output
