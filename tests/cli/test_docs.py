"""The manual's commands work, and its links lead somewhere."""

import pytest
from harness import *

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@needs_tracepoints
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh\n" in page.read_text()], ids=lambda page: page.name
)
def test_every_command_runs(page):
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).splitlines()
    if page.name == "virtual-machines.md":
        pytest.skip("the lab runs these, since they need a KVM with exits")
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    for line in lines:
        if not line.startswith("./dev"):
            run("bash", "-o", "pipefail", "-c", line, env=environment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        target = page.parent / path
        assert target.exists()
        assert not anchor or anchor.replace("-", " ") + "\n" in target.read_text().lower()


def test_the_lacking_options_are_listed():
    assert reperf("help", "--lacking").stdout in (ROOT / "docs/differences.md").read_text()
