"""The shapes and keys of report's call graphs, and its views of threads and mappings."""

import json
import pathlib
import re
import struct

import construct as c
import construct_details as details
import pytest
from construct_graphs import *
from harness import *
from terminal import in_terminal

CHAINS = {"a1 b m": 9, "a2 b3 m": 6, "a1 c m": 4, "a1 d m": 1, "b m": 7, "e b m": 2, "m": 3}


def graphs(*words, tool=reperf):
    return tool("report", *SYMBOLS, "--stdio", "-q", "-s", "dso,sym", *words).stdout


@pytest.fixture
def chains():
    events = Events()
    for chain, count in CHAINS.items():
        for _ in range(count):
            events.sample(chain)
    events.save()


def test_fractal_and_flat_graphs(chains):
    fractal = graphs("--no-children", "-g", "fr,10").split("\n\n")[0]
    assert re.findall(r"--([\d.]+)%--(\S+)", fractal) == [
        ("75.00", "b"),
        ("20.00", "c"),
        ("5.00", "[...]"),
    ]
    flat = graphs("--no-children", "-g", "flat,10,count", "-S", "a").split()
    assert flat[flat.index("15") :] == "15 a b m 4 a c m".split()
    assert "fractal" in refusal("report", "-g", "fractals")
    colored = graphs("--no-children", "-g", "graph,0", "--stdio-color")
    assert "--\x1b[31m46.88%\x1b[m--b" in colored and "--\x1b[32m3.12%\x1b[m--d" in colored
    assert "|--15--b" in graphs("--no-children", "-g", "count", "--stdio-color")


def test_the_browser_heeds_the_options_of_the_table_and_its_graphs(chains):
    words = ["report", *SYMBOLS, "--tui", "--no-children", "--show-total-period"]
    with in_terminal(*words, "--percent-limit", 30, "-g", "fractal,10,callee") as terminal:
        assert "[k] e" not in terminal.expect("Period")
        terminal.press("Enter")
        screen = terminal.expect("75.00% from b")
        assert "20.00% from c" in screen and "from d" not in screen
    os.unlink("tmux")
    with in_terminal("report", *SYMBOLS, "--tui", "-g", "caller,0,1,count") as terminal:
        terminal.expect("Enter callees")
        terminal.press("Enter")
        assert "to c" not in terminal.expect("+ 24 to b")
    os.unlink("tmux")
    with in_terminal("report", *SYMBOLS, "--tui", "-g", "flat") as terminal:
        assert "as trees of functions" in terminal.expect("status 1")


def test_lines_and_addresses_tell_frames_apart(chains):
    folded = graphs("--no-children", "-g", "folded,count,address").splitlines()
    assert folded[1:3] == ["9 a +17;b +16;m +16", "6 a +18;b +19;m +16"]
    assert samples_by("sym", *SYMBOLS)["a"] == 20 and folded[0].endswith("[k] a")
    assert graphs("-g", "srcline") == graphs("-g", "function")
    assert '"b +19"' in reperf("report", *SYMBOLS, "--json", "-g", "address").stdout

    main = int(re.search(r"(\w+) T main", run("nm", SPLIT).stdout)[1], 16) + 0x10000
    samples = c.sample(1, main, (c.USER, main)) + c.sample(2, main + 1, (c.USER, main + 1))
    pathlib.Path("perf.data").write_bytes(c.file(details.loaded(SPLIT, 0x10000) + samples))
    for key, counts in ("srcline", ["2"]), ("address", ["1", "1"]):
        folded = graphs("--symfs", "/", "--raw-chains", "-g", f"folded,count,{key}")
        assert re.findall(r"^(\d) main split\.c\w*:\d+$", folded, re.M) == counts


@pytest.mark.parametrize(
    "how", ["-g fractal,10", "--no-children -g fractal,30,count", "--no-children -g flat,5,period"]
)
def test_graphs_are_as_perf_prints_them(chains, how):
    theirs = graphs(*how.split(), tool=perf).replace("[...] (inlined)", "[...]")
    assert theirs.count("\n") > 20
    assert graphs(*how.split()) == theirs


def test_graphs_can_start_with_the_last_branches():
    write_kallsyms()
    jump = details.Branch(address("b5"), address("a"))
    records = c.kernel_mapping(TEXT, 0x10000) + details.branch_sample(1, address("a3"), [jump])
    attribute = details.attr(details.HEAD | details.BRANCH_STACK, details.ANY_BRANCH)
    pathlib.Path("perf.data").write_bytes(c.file(records, attribute))
    assert "\n1 a;a;b\n" in graphs("-g", "folded,count,branch")
    assert "\n1 a+0x13;a+0x10;b+0x15\n" in graphs("-g", "folded,count,branch,address")
    Events().save()
    assert "-b" in refusal("report", "-g", "branch")


def test_samples_borrow_the_chain_before_them_in_their_thread():
    events = Events()
    events.sample("f", "page-faults")
    events.sample("a b")
    events.sample("c d", tid=12)
    events.sample("f", "page-faults")
    events.sample("a e")
    events.sample("f", "page-faults")
    events.sample("f", "page-faults")
    events.save()
    words = ["--no-children", "-g", "folded,count"]
    assert graphs(*words).split("[k] f")[1].split() == []
    borrowed = graphs(*words, "--show-ref-call-graph")
    assert borrowed.split("[k] f")[1].split() == ["2", "a;e", "1", "a;b"]


def test_the_counts_of_threads():
    events = Events()
    events.sample("a")
    for tid, event, value in (12, 0, 5), (11, 2, 7), (12, 0, 1000000000000), (12, 2, 3):
        events.read(tid, Events.NAMES[event], value)
    events.save()
    table = (
        "# PID  TID      cpu-clock  page-faults\n"
        "   10   12  1000000000005            3\n"
        "   10   11              0            7\n"
    )
    assert reperf("report", "-T").stdout.endswith(table)
    raw = reperf("report", "-T", "--pretty", "raw").stdout.splitlines()[-5:]
    assert [line.split() for line in raw[:3]] == [
        ["#", "PID", "TID", "Name", "Raw", "Count"],
        ["10", "12", "cpu-clock", "0", "1000000000005"],
        ["10", "12", "page-faults", "2", "3"],
    ]
    piped = run("sh", "-c", '"$0" inject -i perf.data | "$0" report -T -i -', REPERF)
    assert piped.stdout.endswith(table)
    assert "-T" in refusal("report", "--pretty", "raw")
    assert "--json" in refusal("report", "-T", "--json")
    assert perf("report", "-T", "--stdio").stdout.endswith(table)
    Events().save()
    assert "record -s" in reperf("report", "-T").stderr


def test_the_mappings_of_tasks():
    def at(time, record):
        return record[:-8] + struct.pack("<Q", time)

    records = at(1, details.mapping(0x9000, 0x1000, "/before"))
    records += c.record(3, struct.pack("<ii", 77, 77) + c.padded("new") + c.trailer(2), 1 << 13)
    records += at(3, details.mapping(0x1000, 0x4000, "/code", 0x2000, prot=5))
    records += at(4, details.mapping(0x2000, 0x1000, "/data\x1b"))
    pathlib.Path("perf.data").write_bytes(c.file(records))
    lines = reperf("report", "--mmaps", "-q").stdout.splitlines()
    assert lines[1].endswith("|new") and "\x1b" not in lines[3]
    assert [line.strip()[:30] for line in lines[2:]] == [
        "1000-2000 r-xp 00002000 0 /cod",
        "2000-3000 rw-p 00000000 0 /dat",
        "3000-5000 r-xp 00004000 0 /cod",
    ]
    (task,) = json.loads(reperf("report", "--mmaps", "--json").stdout)["tasks"]
    assert [mapping["start"] for mapping in task["mappings"]] == ["0x1000", "0x2000", "0x3000"]
    assert "/code" not in reperf("report", "--tasks").stdout
