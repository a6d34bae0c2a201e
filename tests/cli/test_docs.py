"""The manual's commands work, and its links lead somewhere."""

import pytest
from fleet_tools import fleet_tool
from harness import *

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def is_tested_elsewhere(page):
    """The lab runs what needs a KVM with exits, and test_promises.py the pages that are unchanged."""
    released = RELEASE / f"commands/{page.stem}.sh"
    return page.name in ("virtual-machines.md", "guest-profiles.md", "guest-counters.md") or (
        released.exists() and released.read_text().splitlines() == shell_commands(page)
    )


@needs_tracepoints
@pytest.mark.parametrize(
    "page",
    [
        PAGES[0],
        *(page for page in PAGES[1:] if shell_commands(page) and not is_tested_elsewhere(page)),
    ],
    ids=lambda page: page.name,
)
def test_every_command_runs(page, request, monkeypatch):
    if page.name == "fleets.md":
        request.getfixturevalue("duckdb")
        os.mkdir("bin")
        os.symlink(fleet_tool("duckdb"), "bin/duckdb")
        monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}:{os.environ['PATH']}")
        monkeypatch.setenv("STATE_DIRECTORY", os.path.abspath("state"))
    run_in_shell(shell_commands(page))


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)


def test_the_lacking_options_are_listed():
    assert reperf("help", "--lacking").stdout in (ROOT / "docs/differences.md").read_text()
