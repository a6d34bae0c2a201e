"""The table of `report`: its keys, fields, order and levels."""

import json
import struct

import construct as c
import pytest
from construct_traces import Trace, Tracepoint, symbolic
from harness import *

KERNEL = 0xFFFF_FFFF_8100_0000
SWITCHES, NAMESPACES, SWITCH_OUT = 1 << 26, 1 << 28, 1 << 13
FUNCTIONS = ["_text", "main", "alpha", "beta", "leaf", "_etext"]


def trailer(tid, time):
    return struct.pack("<iiQ", tid, tid, time)


def sample(tid, time, period, stack):
    """The stack is innermost first."""
    chain = [c.KERNEL, *(KERNEL + 0x100 * FUNCTIONS.index(name) + 8 for name in stack.split())]
    body = struct.pack(
        f"<QiiQQQ{len(chain)}Q", chain[1], tid, tid, time, period, len(chain), *chain
    )
    return c.record(9, body, 1)


def write_workers(flags):
    """web1 runs all the time, and db22 beside it for a while. The periods add up to 1000."""
    names = (f"{KERNEL + 0x100 * n:x} T {name}\n" for n, name in enumerate(FUNCTIONS))
    pathlib.Path("kallsyms").write_text("".join(names))
    records = c.kernel_mapping(KERNEL, 0x1000) + c.mapping(0x1000, 0x3000, "/no/such/libx.so")
    for tid, name in [(1, "web1"), (2, "db22")]:
        records += c.record(3, struct.pack("<ii", tid, tid) + c.padded(name) + trailer(tid, 0))
        links = struct.pack("<Q96xQQ", 7, 4, 0xF000 + tid)
        records += c.record(16, struct.pack("<ii", tid, tid) + links + trailer(tid, 0))
    records += b"".join(
        [
            sample(1, 1000, 290, "alpha main"),
            c.record(14, trailer(2, 1500)),
            sample(1, 2000, 150, "leaf alpha main"),
            sample(2, 3000, 400, "leaf beta main"),
            sample(1, 4000, 100, "leaf alpha main"),
            c.record(14, trailer(2, 4500), SWITCH_OUT),
            sample(1, 5000, 56, "leaf alpha main"),
            sample(1, 6000, 4, "main"),
        ]
    )
    pathlib.Path("perf.data").write_bytes(c.file(records, c.attr(flags=flags | NAMESPACES)))


@pytest.fixture
def workers():
    write_workers(0)


def text(words, tool=reperf):
    return tool("report", "--stdio", "--kallsyms", "kallsyms", *words.split()).stdout


def lines(words):
    """The rows of a flat report, with single spaces."""
    rows = text(f"-q -g none --no-children {words}").splitlines()
    return [" ".join(row.split()) for row in rows if row]


def table(text):
    """From the first heading to the last row."""
    return text[text.index("# Event count") :].split("\n#\n# (")[0].rstrip("\n")


def test_fields_choose_the_columns_and_the_order(workers):
    assert lines("-F sample,sym") == ["4 [k] leaf", "1 [k] alpha", "1 [k] main"]
    assert lines("-F sym,period") == ["[k] alpha 290", "[k] leaf 706", "[k] main 4"]
    assert lines("-F +period -s comm") == ["60.00% 600 web1", "40.00% 400 db22"]
    assert lines("-F overhead_sys,overhead_us -s comm")[0] == "40.00% 0.00% db22"
    assert lines("-F overhead") == ["100.00%"]
    assert lines("-s comm_nodigit,sa") == ["60.00% web<N> 5", "40.00% db<N> 1"]
    assert lines("-s cgroup_id,so,dso_size")[1] == "40.00% 4/0xf002 -001 4096"
    assert lines("-s simd,ipc_null,trace") == ["100.00% - - N/A"]
    assert lines("-s time --time-quantum 4us --ns")[0] == "84.00% 0.000000000"
    assert lines("-s comm,sym -w 0,2,6")[0] == "40.00% db [k] le"
    assert lines("-s sym --symbol-filter a --symbol-filter ea") == ["70.60% [k] leaf"]
    assert lines("-s sym --samples 2")[1] == "# sampled at 0.000002000 0.000004000"
    assert lines("-s comm --showcpuutilization --disable-order")[0] == "60.00% 60.00% 0.00% web1"
    assert f"{KERNEL + 0x400:#x} k [k] leaf" in text("-v -s sym")
    colored = text("-s sym -g none --no-children --stdio-color")
    assert "\x1b[31m  70.60%\x1b[m  [k] leaf\n" in colored and "\n     0.40%  [k] main" in colored
    assert "Did you mean 'dso'?" in refusal("report", "--sort", "dos")
    assert "cannot show 'sammple'" in refusal("report", "-F", "sammple")
    assert "Leave out --fields" in refusal("report", "--tasks", "-F", "sample")
    assert "not a whole number" in refusal("report", "-w", "3,x")
    assert "figure 'sample'" in refusal("export", "--sort", "sample,sym", "-o", "x.folded")


def test_parents_are_found_in_the_call_chain(workers):
    assert lines("-s sym -p beta")[:2] == ["40.00% [k] leaf beta", "30.60% [k] leaf [other]"]
    assert lines("-s parent -p alpha|main") == ["59.60% alpha", "40.40% main"]
    assert lines("-s comm -p ^b -x") == ["40.00% db22 beta"]
    assert "regular expression" in refusal("report", "-p", "(")


def test_latency_divides_periods_by_the_threads_that_ran():
    write_workers(SWITCHES)
    assert lines("-s parallelism") == ["65.00% 48.15% 2", "35.00% 51.85% 1"]
    by_latency = ["42.96% 29.00% web1 [k] alpha", "29.63% 40.00% db22 [k] leaf"]
    assert lines("--latency -s comm,sym")[:2] == by_latency
    assert lines("-s latency,comm --comms db22,x") == ["29.63% db22"]
    assert lines("-s latency,comm --parallelism 2 --percentage relative")[0] == "61.54% db22"
    assert "Latency" not in text("")
    pathlib.Path("perf.data").write_bytes(
        c.made_by("7.3.8", pathlib.Path("perf.data").read_bytes())
    )
    assert "Latency" in text("") and "Latency" not in text("-t,") + text("--time 0,0.0000012")
    rows = json.loads(text("--json --latency -s sym"))["events"][0]["rows"]
    assert (rows[0]["symbol"], rows[0]["latency_children"]) == ("main", 100)
    assert "Add a key such as sym" in refusal("report", "--sort", "latency")
    assert "1,4-8" in refusal("report", "--parallelism", "many")
    pathlib.Path("perf.data").write_bytes(c.file(c.sample(1, 0x1000)))
    assert "Record again with --latency" in refusal("report", "--latency")


@needs_events
def test_programs_get_the_latency_of_a_recording_for_it_even_if_it_is_serial():
    reperf("record", "--latency", "-e", "cpu-clock:u", WORKLOAD, "spin", 20)
    assert "Latency" in reperf("report", "-t,").stdout
    assert "Latency" not in reperf("report").stdout


def test_an_option_that_a_view_cannot_use_gets_a_note(workers):
    for words, names in [
        ("report --stats -n --comms web1", "--comms, --show-nr-samples"),
        ("report --tasks -G --json", "--inverted"),
        ("report -D -s sym", "--sort"),
        ("report --json -t, -n", "--field-separator"),
        ("report --json -g flat", "the shape and the limit in -g"),
        ("report -F sym -n", "--show-nr-samples"),
        ("report --stdio -M intel", "--disassembler-style"),
        ("script -D --tid 1", "--tid"),
        ("script --debug-mode --ns", "--ns"),
        ("annotate -D -n", "--show-nr-samples"),
        ("diff -D -C web1 perf.data perf.data", "--comms"),
    ]:
        assert f"Ignoring {names}: " in reperf(*words.split()).stderr
    assert reperf("report", "--stats", "--stdio", "-f", "-i", "perf.data").stderr == ""


def test_a_hierarchy_divides_each_row(workers):
    assert text("-H -s comm,sym -g none -q --percent-limit 35").rstrip().splitlines() == [
        "    60.00%     web1   ",
        "                  no entry >= 35.00%",
        "    40.00%     db22   ",
        "       40.00%     [k] leaf",
    ]
    assert "Command+Shared Object / Symbol" in text("-H -s {comm,dso},sym")
    web, _ = json.loads(text("-H -s comm,sym --children --json"))["events"][0]["rows"]
    assert (web["comm"], web["children_period"]) == ("web1", 600) and "call_tree" not in web
    below = [(row["symbol"], row["children_period"]) for row in web["rows"]]
    assert below == [("main", 600), ("alpha", 596), ("leaf", 306)] and web["rows"][0]["call_tree"]


def test_tables_equal_perfs(workers):
    for words in [
        "--hierarchy -n",
        "--hierarchy -s pid,sym -g none -t, --percent-limit 35",
        "--no-children -F sym,overhead,sample -s comm",
        "--no-children -g none -s period,sym -p beta -w 12,0,6 --stdio-color always",
    ]:
        assert table(text(words)) == table(text(words, perf)), words
    words = "--hierarchy -s comm,symbol -g none -q"
    assert text(words).rstrip() == re.sub(r".* -      - .*\n", "", text(words, perf)).rstrip()


@pytest.fixture
def traced():
    state = symbolic("state", {1: "asleep"})
    trace = Trace(
        [
            Tracepoint(
                "demo:switch",
                {"next_pid": 4, "state": 4},
                f'"next_pid=%d state=%s+%d", REC->next_pid, {state}, REC->state',
            ),
            Tracepoint("demo:wake", {"target": 8}, '"to %llx", REC->target'),
            Tracepoint("demo:never", {"next_pid": 4}),
        ]
    )
    trace.comm(10, 11, "web")
    for time, next_pid in enumerate([7, 9, 7, 7], 1):
        trace.hit("switch", time, next_pid=next_pid, state=1)
    trace.hit("wake", 5, target=255)
    pathlib.Path("perf.data").write_bytes(trace.file())
    pathlib.Path("kallsyms").write_text(f"{KERNEL:x} T _text\n")


def test_the_fields_of_tracepoints_are_keys(traced):
    assert lines("")[::2] == ["75.00% next_pid=7 state=asleep+1", "100.00% to ff"]
    assert lines("--raw-trace") == ["75.00% 7 1", "25.00% 9 1", "100.00% 255"]
    assert lines("-s trace --raw-trace")[2] == "100.00% target=255"
    assert lines("-s trace_fields")[0] == "75.00% 7 asleep+1"
    assert lines("-s switch.state/raw,%2.target,comm") == ["100.00% 1 web", "100.00% 255 web"]
    assert lines("-F sample,next_pid -H") == ["3 7", "1 9", "1"]
    rows = json.loads(text("--json -s demo:switch.*"))["events"][0]["rows"]
    assert (rows[0]["trace.next_pid"], rows[0]["trace.state"]) == ("7", "asleep+1")
    assert "symbol" in json.loads(text("--json"))["events"][0]["rows"][0]
    for word, cause in {
        "next_pdi": "Did you mean 'next_pid'?",
        "demo.target": "fits several",
        "wake.state": "has no field 'state'",
    }.items():
        assert cause in refusal("report", "-s", word)
    for words in ["", "-s trace_fields", "--hierarchy -s comm,next_pid --no-skip-empty"]:
        assert table(text(words)) == table(text(words, perf)), words


def test_empty_events_and_the_order_of_a_group(traced):
    assert "never" not in text("--skip-empty") and "never" in text("--no-skip-empty")
    assert re.search(r"THROTTLE events: +0 .*never stats", text("--stats --no-skip-empty"), re.S)
    assert lines("--group -s trace")[0].endswith("next_pid=7 state=asleep+1")
    assert lines("--group -s trace --group-sort-idx 1")[0] == "0.00% 100.00% 0.00% to ff"


@needs_events
def test_in_json_each_event_of_a_group_has_its_own_order():
    reperf("record", "-e", "{cpu-clock:u,faults/period=1/u}", SPLIT, 10)
    for words in ["-s sym", "-H -s dso,sym"]:
        _, faults = json.loads(reperf("report", "--json", *words.split()).stdout)["events"]
        periods = [row["period"] for row in faults["rows"]]
        assert len(periods) > 1 and periods == sorted(periods, reverse=True)
