"""Every figure on the page is the one that `report` or `annotate` gives."""

import json
import random

import browser
import construct
from harness import *
from stacks import DWARF, build


def opened_page(*words):
    needs_program("chromium")
    reperf("export", "-o", "page.html", *words)
    return browser.page(pathlib.Path("page.html"))


def assert_table_is_reports(page, *words, event=0):
    """The page's shares are of the chosen samples, and it lists the 300 heaviest rows."""
    report = reperf("report", "--json", "-g", "none", "-s", "sym,dso", *words)
    rows = json.loads(report.stdout)["events"][event]["rows"]
    whole = sum(row["period"] for row in rows)
    expected = collections.defaultdict(list)
    for row in rows:
        shares = [100 * row[key] / whole for key in ("period", "children_period")]
        expected[row["symbol"], row["dso"], row["samples"]].append(
            pytest.approx(shares, abs=0.0051)
        )
    # Addresses without names are one row on the page, and one each in the report.
    shown = [row for row in page.rows("#functions") if not row[3].startswith("[")]
    assert len(shown) >= min(250, sum(not row["symbol"].startswith("0") for row in rows)) > 2
    for own, total, samples, name, binary in shown:
        shares = [float(own[:-1]), float(total[:-1])]
        assert shares in expected[name, binary, int(samples.replace(",", ""))], name


def test_a_bushy_tree_keeps_every_functions_figures():
    """Nearly each stack is one of a kind, and many are recursive."""
    choose = random.Random(1)
    os.mkdir("tmp")
    names = "".join(f"{0x1000 + index:x} 1 f{index}\n" for index in range(280))
    pathlib.Path("tmp/perf-77.map").write_text(names)
    chains = [[0x1000 + choose.randrange(280) for _ in range(40)] for _ in range(8000)]
    samples = [
        construct.sample(1 + at, it[0], (construct.USER, it[0], *(call + 1 for call in it[1:])))
        for at, it in enumerate(chains)
    ]
    records = construct.mapping(0x1000, 0x1000, "//anon") + b"".join(samples)
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    with opened_page("--symfs", ".") as page:
        assert page.text("#summary") == "8,000 samples" and page.evaluate("warnings.hidden")
        assert_table_is_reports(page, "--symfs", ".")
        page.fill("#search", "f279")
        share = 100 * sum(0x1000 + 279 in chain for chain in chains) / len(chains)
        assert float(re.search(r"([\d.]+)% match", page.text("#summary"))[1]) == pytest.approx(
            share, abs=0.0051
        )
        callers = collections.Counter(
            outer - 0x1000
            for chain in chains
            for outer in {outer for inner, outer in zip(chain, chain[1:]) if inner == 0x1000 + 279}
        )
        share, name = page.text("#callers tbody tr").split()
        assert callers[int(name[1:])] == max(callers.values())
        assert float(share[:-1]) == pytest.approx(100 * max(callers.values()) / 8000, abs=0.0051)


def pane(page):
    """The samples in the heading, and each instruction's share by its address."""
    samples = int(re.search(r": ([\d,]+) samples", page.text("#code-title"))[1].replace(",", ""))
    return samples, listed_shares(page.text("#listing"))


def listed_shares(text):
    lines = re.findall(r"^ *([\d.]+) : . +(\w+):", text, re.M)
    return {address: float(share) for share, address in lines}


@needs_events
def test_inlined_code_threads_events_and_ranges_have_exact_figures():
    build("-g")
    reperf("record", *DWARF, "-e", "task-clock/period=1700000/u", "./stacks")
    with opened_page() as page:
        assert_table_is_reports(page)
        # Its loop is an inlined function.
        assert page.rows("#functions")[0][3] == "leaf"
        listings = reperf("annotate", "leaf").stdout.split("Percent |")[1:]
        assert pane(page)[1] == pytest.approx(listed_shares(listings[0]), abs=0.011)
        page.choose("#event", 1)
        assert_table_is_reports(page, event=1)
        assert pane(page)[1] == pytest.approx(listed_shares(listings[1]), abs=0.011)

        page.choose("#event", 0)
        page.choose_threads("thread")
        tid = re.search(r"\((\d+)\)", page.text("#thread"))[1]
        assert_table_is_reports(page, "--tid", tid)
        listing = reperf("annotate", "leaf", "--tid", tid).stdout.split("Percent |")[1]
        samples, shares = pane(page)
        assert f": {samples} samples" in listing
        assert shares == pytest.approx(listed_shares(listing), abs=0.011)

        page.drag("#timeline", (0.3, 9), (0.6, 9))
        in_range, shares = pane(page)
        assert 0 < in_range < samples and sum(shares.values()) == pytest.approx(100, abs=0.5)
        times = page.text("#time-option").split()
        assert f": {in_range} samples" in reperf("annotate", "leaf", "--tid", tid, *times).stdout

        ranked = sorted(filter(None, shares.values()), reverse=True)
        for key, rank in [("h", 0), ("h", 1), ("H", 0)]:
            page.press(key)
            assert list(listed_shares(page.text("#listing .chosen")).values()) == [
                ranked[rank % len(ranked)]
            ]
        assert page.evaluate("document.activeElement.id") == "listing"
        rows = page.rows("#functions")
        caller = next(at for at, row in enumerate(rows) if row[2] == "0" and "(" not in row[3])
        page.click(f"#functions tbody tr:nth-child({caller + 1})")
        assert "none of these samples was taken in its own code" in page.text("#no-code")
