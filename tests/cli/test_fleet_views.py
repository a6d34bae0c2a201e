"""fleet report, diff and export on constructed stores, and Parquet from a recording."""

import datetime
import gzip
import json
import shutil
from xml.etree import ElementTree

import browser
import pytest
from construct_profiles import SYMFS, Profiles
from construct_store import Interval, Row, write_merged, write_store
from fleet_tools import sql
from harness import *
from terminal import in_terminal

pytestmark = pytest.mark.usefixtures("duckdb")

NASTY = "=cmd|'a\" </script><img src=x onerror=alert(1)>\x1b[2J"
SHOWN = NASTY.replace("\x1b", "\\x1b")
HOUR = "2026-01-31T03"
RANGE = ["--since", f"{HOUR}:00Z", "--until", f"{HOUR}:10Z"]


def minute_of(host, minute):
    """One CPU second under release 1.2, and two from minute 5 on, under 1.3."""
    is_new = minute >= 5
    rows = [
        Row("main;parse", 32 if is_new else 12, unit="web.service"),
        Row("main;io;read", 6, binaries="app;app;[kernel.kallsyms]", kinds="uuk"),
        Row(f"main;{NASTY}", 2, comm=NASTY),
    ]
    rows += [
        Row("", 0, exits, "vm:exits", "count", comm="", vm=vm)
        for vm, exits in (("db", 600), ("mail", 60))
        if host == "web1"
    ]
    return Interval(host, f"{HOUR}:{minute:02}:00", rows, {"release": "1.3" if is_new else "1.2"})


@pytest.fixture(scope="module")
def store(duckdb, tmp_path_factory):
    """No host is watched in minute 4. web2 ends after minute 6, and `gone` before they all begin."""
    path = tmp_path_factory.mktemp("fleet") / "store"
    minutes = [0, 1, 2, 3, 5, 6, 7, 8, 9]
    intervals = [minute_of("web1", minute) for minute in minutes]
    intervals += [minute_of("web2", minute) for minute in minutes[:6]]
    intervals += [Interval("idle", f"{HOUR}:{minute:02}:00") for minute in minutes]
    write_merged(path, intervals + [Interval("gone", "2026-01-31T02:00:00")])
    return path


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def fleet(command, store, *words, **options):
    return reperf("fleet", command, "--from", store, *words, **options)


def rows_of(text):
    return [re.split(r"\s{2,}", line.strip()) for line in re.findall(r"^ +\S.*", text, flags=re.M)]


def test_the_report_has_seconds_beside_shares_and_says_what_is_missing(store):
    text = fleet("report", store, *RANGE, "-n", "--show-total-period", "--jobs", "1").stdout
    assert text.splitlines()[1:8] == [
        f"# Time:  {HOUR}:00:00Z to {HOUR}:10:00Z",
        "# Hosts: 4 hosts, watched 60.0% of the time",
        "# Total: 22.000 CPU seconds",
        "# Gaps (no data, which is not idleness):",
        f"#   all hosts: {HOUR}:04:00Z to {HOUR}:05:00Z (1m)",
        "#   gone: all the time",
        f"#   web2: {HOUR}:07:00Z to {HOUR}:10:00Z (3m)",
    ]
    assert rows_of(text) == [
        ["72.73%", "320", "16000000000", "16.000", "app", "[.] parse"],
        ["20.45%", "90", "4500000000", "4.500", "[kernel.kallsyms]", "[k] read"],
        ["6.82%", "30", "1500000000", "1.500", "app", f"[.] {SHOWN}"],
    ]
    where = ["--where", "release=1.2", "--where", "host!=web2", "--where", "unit!=web.service"]
    quiet = fleet("report", store, *where, "-s", "comm,release", "-q", "-t,").stdout
    assert [[cell.strip() for cell in line.split(",")] for line in quiet.strip().splitlines()] == [
        ["75.00%", "1.200", "app", "1.2"],
        ["25.00%", "0.400", f"'{SHOWN}", "1.2"],
    ]


def test_hosts_and_periods_without_data_differ_from_idle_and_quiet_ones(store):
    assert rows_of(fleet("report", store, *RANGE, "--sort", "host").stdout) == [
        ["63.64%", "14.000", "0.026", "90.0%", "web1"],
        ["36.36%", "8.000", "0.022", "60.0%", "web2"],
        ["0.00%", "no data", "no data", "0.0%", "gone"],
        ["0.00%", "0.000", "0.000", "90.0%", "idle"],
    ]
    report = json.loads(fleet("report", store, *RANGE, "--sort", "time", "--json").stdout)
    assert [(row["seconds"], row["watched_percent"]) for row in report["events"][0]["rows"]] == (
        [(2, 75)] * 4 + [(None, 0)] + [(4, 75)] * 2 + [(2, 50)] * 3
    )
    assert report["cpu_seconds"] == 22 and len(report["gaps"]) == 1
    gaps = {host["host"]: len(host["gaps"]) for host in report["hosts"]}
    assert gaps == {"gone": 1, "idle": 1, "web1": 1, "web2": 2}
    levels = ["-H", "-s", "host,time", "--time-quantum", "5m", "--where", "host=web2"]
    assert [row[1:] for row in rows_of(fleet("report", store, *RANGE, *levels).stdout)] == [
        ["8.000", "0.022", "60.0%", "web2"],
        ["4.000", "0.017", "80.0%", f"{HOUR}:00:00Z"],
        ["4.000", "0.033", "40.0%", f"{HOUR}:05:00Z"],
    ]


def test_many_hosts_make_a_short_heading_and_light_rows_are_left_out():
    rows = [Row("main;hot", 100_000), Row("main;cold")]
    hosts = [Interval(f"h{n}", f"{HOUR}:{n % 50:02}:00", rows) for n in range(500)]
    write_merged("store", hosts)
    result = fleet("report", "store")
    assert "and 495 more hosts" in result.stdout and len(result.stdout.splitlines()) < 30
    assert "cold" not in result.stdout and "--percent-limit 0" in result.stderr
    assert "cold" in fleet("report", "store", "--percent-limit", "0").stdout


def test_call_graphs_and_counters(store):
    text = fleet("report", store, "-g", "folded,0", "--symbol-filter", "io").stdout
    assert rows_of(text) == [["20.45%", "0.00%", "4.500", "0.000", "app", "[.] io"]]
    assert "20.45% io;read" in text
    callers = fleet("report", store, "-G", "--no-children", "-w", "0,0,4", "--stdio-color").stdout
    assert re.search(r"\x1b\[31m +20.45%\x1b\[m +4.500 +\[ker  \[k\] read\s+\|\s+---main", callers)
    assert rows_of(fleet("report", store, "--children", "-s", "sym").stdout)[0][2:] == (
        ["22.000", "0.000", "[.] main"]
    )
    assert rows_of(fleet("report", store, "-e", "vm:exits", "--where", "host=web1").stdout) == [
        ["90.91%", "5400", "10.000", "90.0%", "web1", "db"],
        ["9.09%", "540", "1.000", "90.0%", "web1", "mail"],
    ]


def test_times_as_people_type_them(store):
    def since(text, zone="CET-1CEST,M3.5.0,M10.5.0/3"):
        # The refusal gives both times as they were understood, and needs no engine.
        words = ["--from", store, f"--since={text}", "--until", "@0"]
        message = refusal("fleet", "report", *words, env=os.environ | {"TZ": zone})
        found = re.search(r"since (\S+)Z and", message)
        return found[1] if found else message

    for text, meant in {
        "2026-01-31": "2026-01-30T23:00:00",
        " 2026-7-1 3:00 ": "2026-07-01T01:00:00",
        "2026-01-31T03:00:07.250Z": "2026-01-31T03:00:07",
        "2026-01-31 03:00 -0530": "2026-01-31T08:30:00",
        "2026-10-25T02:30+02:00": "2026-10-25T00:30:00",
        "@86400": "1970-01-02T00:00:00",
    }.items():
        assert since(text) == meant
    for text, seconds in {"now": 0, "90m": 5400, "7d": 604800, "1 hour 2s ago": 3602}.items():
        before = int(time.time())
        meant = datetime.datetime.fromisoformat(since(text) + "+00:00").timestamp() + seconds
        assert before <= meant <= time.time()
    first, clock = since("yesterday", "UTC"), since("03:00", "UTC")
    assert first.endswith("T00:00:00") and clock.endswith("T03:00:00") and first[:10] < clock[:10]
    for text, cause in {
        "2026-10-25 02:30": "occurs twice",
        "2026-03-29 02:30": "does not exist",
        "2026-02-30": "no such day",
        "25:00": "no such time of day",
        "01/02/2026": "day or its month",
        "2026-01-31 03:00 CST": "no zone",
        "90": "Add a unit",
        "1M": "not a length of time",
        "@1769828400000": "not milliseconds",
        "soon": "not a time",
    }.items():
        assert cause in since(text)
    local = fleet("report", store, "--since", "2026-01-31 04:09", env=os.environ | {"TZ": "CET-1"})
    assert re.search(rf"Time:  {HOUR}:09:00Z to .* \(2026-01-31 04:09:00 CET to ", local.stdout)


def test_diff_is_per_cpu_second_and_in_total(store):
    releases = ["--before", "release=1.2", "--after", "release=1.3"]
    text = fleet("diff", store, *releases, "--sort", "sym").stdout
    assert rows_of(text)[0] == "600.00|800.00|+200.00|[.] parse|4.800|11.200|+6.400|+133.3%".split(
        "|"
    )
    assert "2 hosts, watched 70.0% of the time; 14.000 CPU seconds" in text
    assert "side was watched 0.875 times as long" in text and f"web2: {HOUR}:07:00Z" in text
    periods = ["--before-since", f"{HOUR}:02Z", "--before-until", f"{HOUR}:04Z"]
    periods += ["--after-since", f"{HOUR}:05Z", "--after-until", f"{HOUR}:06Z"]
    both = json.loads(fleet("diff", store, *periods, "--where", "host=web1", "--json").stdout)
    assert [both[side]["watched_seconds"] for side in ("before", "after")] == [120, 60]
    row = both["events"][0]["rows"][0]
    assert [row["baseline"]["ms_per_second"], row["compared"][0]["ms_per_second"]] == [600, 800]
    # In total, the lightest function loses least.
    text = fleet("diff", store, *releases, "--order", "total", "-q", "-t", ";").stdout
    assert [line.split(";")[4][4:8] for line in text.strip().splitlines()] == [
        "pars",
        "=cmd",
        "read",
    ]
    assert len(rows_of(fleet("diff", store, *releases, "--percent-limit", "20").stdout)) == 2
    exits = rows_of(fleet("diff", store, *releases, "-e", "vm:exits").stdout)
    assert exits[0][2:] == ["db", "2400", "3000", "+600", "+25.0%", "(share: noise)"]
    fleet("diff", store, *releases, "-o", "x.svg")
    assert "release=1.3; 7m watched" in "".join(ElementTree.parse("x.svg").getroot().itertext())


def test_exports(store):
    folded = fleet("export", store, "--format", "folded", "-s", "host,unit,sym", "--periods").stdout
    assert "web2;web.service;main;parse 5600000000\n" in folded and "web1;[none];main;io" in folded
    assert fleet("export", store, "--format=folded", "-e", "vm:exits").stdout.startswith(
        "web1;db;exits 5400\n"
    )
    assert "web2: " in fleet("export", store, *RANGE, "-o", "x.svg").stderr
    picture = "".join(ElementTree.parse("x.svg").getroot().itertext())
    assert "watched 60.0%" in picture and SHOWN in picture
    fleet("export", store, "-o", "x.pb.gz", "-s", "+host")
    profile = gzip.decompress(pathlib.Path("x.pb.gz").read_bytes())
    assert all(text in profile for text in (b"[kernel.kallsyms]", b"web2", b"parse"))
    fleet("export", store, "-o", "x.parquet", "--where", "host=web2")
    columns = "time::TEXT AS time, host, unit, labels::JSON AS labels, samples"
    assert sql(f"SELECT {columns} FROM 'x.parquet' WHERE stack = 'main;parse'")[-1] == {
        "time": "2026-01-31 03:06:00",
        "host": "web2",
        "unit": "web.service",
        "labels": {"release": "1.3"},
        "samples": 32,
    }


def test_a_recording_as_parquet():
    Profiles().write("perf.data", {"main|zeta": 60, "main|alpha|leaf": 30})
    reperf("export", *SYMFS, "-o", "x.parquet")
    age = f"abs(epoch(time) - {os.stat('perf.data').st_mtime}) < 60"
    columns = (
        f"stack, comm, state || vm AS others, ({age})::INT AS is_recent, sum(samples)::INT AS n"
    )
    usual = {"comm": "app", "others": "", "is_recent": 1}
    assert sql(f"SELECT {columns} FROM 'x.parquet' GROUP BY ALL ORDER BY n") == [
        usual | {"stack": "main;alpha;leaf", "n": 30},
        usual | {"stack": "main;zeta", "n": 60},
    ]
    without = os.environ | {"REPERF_DUCKDB": "missing"}
    assert "DuckDB" in refusal("export", "--format", "parquet", "-o", "y", env=without)
    reperf("export", *SYMFS, "-o", "x.html", env=without)


def test_bad_files_are_named_and_the_rest_is_shown(store):
    shutil.copytree(store, "store")
    pathlib.Path("store/day=2026-01-31/interval-cut.parquet").write_bytes(b"PAR1")
    result = fleet("report", "store", "--sort", "time", status=1)
    assert len(re.findall("Left out .*interval-cut", result.stderr)) == 1
    assert "22.000 CPU" in result.stdout


def test_refusals(store):
    for words, cause in [
        ("report --where host", "not KEY=VALUE"),
        ("report --engine spark", "no such engine"),
        ("report --token-file t", "are for Trino"),
        ("report -g srcline", "only the names of functions"),
        ("report --tui", "needs a terminal"),
        ("report --time-quantum 1m", "Add --sort time"),
        ("report -s time --time-quantum 10", "shorter than the agents' intervals of 1m"),
        ("diff", "the two selections are the same"),
        ("diff --where host=a --before host=b", "both --where and a side"),
        ("diff --before host=idle --after host=web1", "before (host=idle): it has no samples"),
        ("diff --before a=b -o x.txt", "neither a page nor a picture"),
        ("export -o x.json", "the format firefox needs each sample's time"),
        ("export --format perfetto", "the format perfetto needs"),
        (f"export -o {store}/day=2026-01-31/x.parquet", "among the store's own files"),
    ]:
        assert cause in refusal("fleet", *words.split(), "--from", store)
    assert "Add --from" in refusal("fleet", "diff")
    assert re.search("compact +Merge", reperf("fleet", "-h").stdout)


def test_the_browser_groups_by_labels_and_has_the_gaps(store):
    with in_terminal("fleet", "report", "--from", store, *RANGE) as terminal:
        assert "22.000 CPU seconds" in terminal.expect("The data have gaps")
        terminal.press("Enter")
        terminal.expect("from main")
        terminal.press("n")
        terminal.expect("gone: all the time")
        terminal.press("q", "g", "rel", "Tab", ",host", "Enter")
        assert re.search(r"no data +no data +0.0% +\[none\] +gone", terminal.expect("Watched"))
        terminal.press("q")
        terminal.expect_clean_exit()


@pytest.mark.heavy
def test_the_pages_choose_by_label_and_show_coverage(store):
    needs_program("chromium")
    fleet("export", store, *RANGE, "-o", "x.html")
    fleet("diff", store, "--before", "release=1.2", "--after", "release=1.3", "-o", "diff.html")
    write_merged("late", [Interval("web1", f"{HOUR}:0{n}:30", [Row("main")]) for n in range(3)])
    fleet("export", "late", "-o", "late.html")
    with browser.page(pathlib.Path("x.html")) as page:
        assert page.text("#warnings").startswith("Gaps (no data, which is not idleness): 4 of 4")
        assert page.text("#summary") == "440 samples (22 s)"
        assert "gone: all the time" in page.evaluate("warnings.textContent")
        assert page.rows("#functions")[2][3] == SHOWN
        page.drag("#coverage", (0.45, 5))
        assert page.text("#tooltip").startswith("No data")
        page.open(pathlib.Path("x.html"), "#label.host=web2&label.release=1.3")
        assert page.text("#summary") == "80 samples (4 s)"
        page.drag("#coverage", (0.85, 5))
        assert page.text("#tooltip").startswith("No data")
        page.drag("#timeline", (0.45, 5), (0.55, 5))
        assert page.text("#time-option") == f"--since {HOUR}:04:00Z --until {HOUR}:06:00Z"
        assert page.text("#summary").startswith("40 samples")

        # The last interval reaches into a minute that would look idle.
        page.open(pathlib.Path("late.html"))
        page.drag("#timeline", (0.4, 5), (0.95, 5))
        assert page.text("#time-option") == f"--since {HOUR}:01:00Z --until {HOUR}:03:00Z"

        page.open(pathlib.Path("diff.html"))
        assert page.text("#title") == "release=1.3 against release=1.2"
        assert "watched 70.0%" in page.text("#facts") and "0.875 times" in page.text("#warnings")
        page.choose_threads('"label.host"', "web2")
        assert page.rows("#functions")[0][:2] == ["2.4 s", "3.2 s"]
