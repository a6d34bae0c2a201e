import gzip
import json
import resource

import browser
import construct
import pytest
from harness import *
from stacks import DWARF, build

pytestmark = needs_events

NASTY = "</script><img src=x onerror=alert(1)>;\"'\x1b[2J\u2028\udcff"
SHOWN = "</script><img src=x onerror=alert(1)>;\"'\\x1b[2J\u2028\\xff"


@pytest.fixture
def recorded():
    """The report's samples by function."""
    build("-g")
    reperf("record", *DWARF, "./stacks")
    return samples_by("sym")


@pytest.fixture
def nasty():
    """Options for a recording whose function, file and thread all have hostile names."""
    name = NASTY.encode(errors="surrogateescape")
    os.mkdir("tmp")
    pathlib.Path("tmp/perf-77.map").write_bytes(b"1000 100 " + name)
    records = (
        construct.comm(0, NASTY)
        + construct.mapping(0x1000, 0x1000, "//anon")
        + construct.mapping(0x8000, 0x1000, f"/{NASTY[9:]}")
    )
    records += construct.sample(1, 0x1004, (construct.USER, 0x1004, 0x8004)) + construct.sample(
        9, 0x8004
    )
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    return ["--symfs", "."]


def folded(*words):
    lines = reperf("export", "--format", "folded", *words).stdout.split("\n")[:-1]
    return {
        tuple(stack.split(";")): int(count)
        for stack, count in (line.rsplit(" ", 1) for line in lines)
    }


def exported_page(*words):
    needs_program("chromium")
    reperf("export", "-o", "page.html", *words)
    return browser.page(pathlib.Path("page.html"))


def test_folded_stacks_are_root_first_and_add_up(recorded):
    found = folded("--no-inline")
    assert sum(found.values()) == recorded.total() and folded("--no-inline", "--jobs", "8") == found
    assert (
        sum(count for stack, count in found.items() if stack[-2:] == ("awkward", "leaf"))
        == recorded["leaf"]
    )
    assert ("stacks", "_start") in {stack[:2] for stack in found}
    assert sum(folded("--symbols", "leaf", "--periods").values()) == 500000 * recorded["leaf"]


def test_go_reads_the_pprof_file(recorded):
    needs_program("go")
    reperf("export", "-o", "profile.pb.gz", "--no-inline")
    assert gzip.open("profile.pb.gz").read(1)
    top = run("go", "tool", "pprof", "-top", "-sample_index=samples", "profile.pb.gz").stdout
    assert f"of {recorded.total()} total" in top and re.search(
        rf"^ +{recorded['leaf']} .* leaf$", top, re.M
    )
    whole = run("go", "tool", "pprof", "-raw", "profile.pb.gz").stdout
    assert reperf("buildid-list", "-i", "stacks").stdout.strip() in whole
    assert top.startswith("File: stacks\n")
    assert re.search(r"^PeriodType: cpu-clock\S* nanoseconds\nPeriod: 500000$", whole, re.M)
    assert "thread:[stacks]" in whole and re.search(r"awkward \S*stacks.c:\d+", whole)


def test_the_firefox_file_has_the_documented_tables(recorded):
    reperf("script", "report", "gecko", "--save-only", "gecko.json", "--no-inline")
    profile = json.loads(pathlib.Path("gecko.json").read_text())
    assert profile["meta"]["interval"] == 0.5 and len(profile["threads"]) == 2
    leaves = collections.Counter()
    for thread in profile["threads"]:
        rows = lambda name: [
            {key: row[at] for key, at in thread[name]["schema"].items()}
            for row in thread[name]["data"]
        ]
        samples, stacks, frames = rows("samples"), rows("stackTable"), rows("frameTable")
        assert [row["time"] for row in samples] == sorted(row["time"] for row in samples)
        assert all(
            row["prefix"] is None or row["prefix"] < index for index, row in enumerate(stacks)
        )
        assert all(profile["meta"]["categories"][row["category"]] for row in frames)
        leaves.update(
            thread["stringTable"][frames[stacks[row["stack"]]["frame"]]["location"]]
            for row in samples
        )
    assert leaves.total() == recorded.total() and leaves["leaf (in stacks)"] == recorded["leaf"]


def test_json_has_the_reports_and_the_scripts_figures(recorded):
    (event,) = json.loads(reperf("report", "--json", "--sort", "sym").stdout)["events"]
    rows = {row["symbol"]: row for row in event["rows"]}
    assert event["samples"] == recorded.total() and rows["leaf"]["samples"] == recorded["leaf"]
    assert (
        rows["awkward"]["children_percent"] > 90
        and rows["awkward"]["call_tree"][0]["symbols"][0] == "awkward"
    )
    samples = [json.loads(line) for line in reperf("script", "--json").stdout.splitlines()]
    in_leaf = [sample for sample in samples if sample["symbol"] == "leaf"]
    assert (len(samples), len(in_leaf)) == (recorded.total(), recorded["leaf"])
    assert any(sample["callchain"][0].get("inlined") for sample in in_leaf)
    assert ["%d.%09d:" % divmod(sample["time_ns"], 10**9) for sample in samples[:9]] == reperf(
        "script", "--ns", "-F", "time"
    ).stdout.split()[:9]


@needs_tracepoints
def test_json_has_a_tracepoints_fields():
    reperf("record", "-e", "sched:sched_process_exec", "/bin/true")
    sample = json.loads(reperf("script", "--json").stdout)
    assert sample["fields"]["filename"] == "/bin/true" and sample["fields"]["pid"] == sample["pid"]


def test_the_page_zooms_searches_inverts_and_selects(recorded):
    def count(page):
        return int(page.text("#summary").split()[0].replace(",", ""))

    def frame_at(page, depth):
        page.drag("#flame", (0.02, 19 * depth + 9))
        return page.text("#details h2")

    with exported_page("--no-inline", "--with-source") as page:
        assert count(page) == recorded.total()
        assert page.text("#functions tbody tr").split()[2:] == [
            str(recorded["leaf"]),
            "leaf",
            "stacks",
        ]
        assert "awkward" in page.text("#callers") and "clock_gettime" in page.text("#callees")
        assert "sink * 31" in page.text("#listing")
        picture = page.evaluate("flame.toDataURL()")
        assert (
            frame_at(page, 1) in ("_start", "clone3")
            and page.evaluate("flame.toDataURL()") != picture
        )
        page.click("#invert")
        assert frame_at(page, 1) == "leaf"
        page.fill("#search", "THREAD_MAIN")
        assert 30 < float(re.search(r"([\d.]+)% match", page.text("#summary"))[1]) < 70
        page.click("#reset")
        page.click("#functions th:nth-child(4)")
        names = page.evaluate(
            "[...functions.tBodies[0].rows].map((row) => row.cells[3].textContent)"
        )
        assert names == sorted(names) and len(names) > 8
        page.drag("#timeline", (0.25, 9), (0.5, 9))
        assert 0 < count(page) < recorded.total() / 2 and " from " in page.text("#summary")
        page.click("#timeline")
        page.choose_threads("thread")
        assert count(page) == max(samples_by("pid").values())
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.click("#theme")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_page_switches_events_and_comes_straight_from_record():
    needs_program("chromium")
    reperf("record", "--html", "page.html", "-e", "cpu-clock:u,faults/period=1/u", SPLIT, 100)
    faults = json.loads(reperf("report", "--json").stdout)["events"][1]["samples"]
    with browser.page(pathlib.Path("page.html")) as page:
        assert "example::sixty" in page.text("#functions tbody tr")
        page.choose("#event", 1)
        assert page.text("#summary") == f"{faults} samples"
    assert "cannot write" in refusal(
        "record", "--html", "no/page.html", "touch", "ran"
    ) and not os.path.exists("ran")


def test_the_page_for_exits_has_vms_vcpus_and_distributions():
    with exported_page(
        "-f", "-i", lab_recording("x86-kvmstat-2vms-2vcpu-linux6.12-perf6.1.data")
    ) as page:
        assert page.text("#reasons tbody tr").split()[:2] == [
            "io",
            "1,458",
        ] and "re-entry: All VMs, io" in page.text("#distribution")
        page.click("#owners th")
        page.click("#owners tbody tr:nth-child(3)")
        assert page.text("#owner").endswith("(252), vCPU 0") and page.text(
            "#reasons tbody tr"
        ).split()[:2] == [
            "io",
            "180",
        ]


def test_hostile_names_stay_inert_text(nasty):
    assert (
        folded(*nasty)[
            (SHOWN.replace(";", ":"), f"[{SHOWN[9:]}]".replace(";", ":"), SHOWN.replace(";", ":"))
        ]
        == 1
    )
    assert json.loads(reperf("script", "--json", *nasty).stdout.split("\n")[0])["symbol"] == SHOWN
    assert (
        json.loads(reperf("report", "--json", *nasty).stdout)["events"][0]["rows"][0]["comm"]
        == SHOWN
    )
    assert (
        json.loads(reperf("export", "--format", "firefox", *nasty).stdout)["threads"][0]["name"]
        == SHOWN
    )
    reperf("export", "-o", "out.pprof", *nasty)
    assert SHOWN.encode() in gzip.open("out.pprof").read()
    for command in (["report"], ["script"], ["diff", "perf.data", "perf.data"]):
        text = reperf(*command, *nasty).stdout
        assert SHOWN in text and "\x1b" not in text
    with exported_page(*nasty) as page:
        assert page.evaluate("document.images.length") == 0 and SHOWN in page.evaluate(
            "functions.textContent"
        )


def test_an_empty_recording_gives_views_that_say_so():
    pathlib.Path("perf.data").write_bytes(construct.file(construct.ROUND))
    assert "no samples" in reperf("annotate").stderr and "no samples" in refusal(
        "diff", "perf.data", "perf.data"
    )


def test_a_failed_export_leaves_what_was_there(recorded):
    pathlib.Path("page.html").write_text("earlier")
    before = sorted(os.listdir())
    small = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    assert "ulimit -f" in refusal("export", "-o", "page.html", preexec_fn=small)
    assert "It has samples of" in refusal("export", "-o", "out.folded", "-e", "other")
    assert "--format" in refusal("export", "-o", "out.png")
    assert sorted(os.listdir()) == before and pathlib.Path("page.html").read_text() == "earlier"
