"""The options that all commands which read samples have."""

import pathlib
import re
import struct

import construct as c
import construct_details as details
import pytest
from construct_graphs import *
from harness import *


def shown(*words):
    return "".join(reperf("script", *SYMBOLS, "-G", "-F", "ip,sym", *words).stdout.split()[1::2])


def piped(*words):
    return run("sh", "-c", 'cat pipe.data | "$@"', "sh", REPERF, *words, "-i", "-").stdout


ON, OFF = ["--switch-on", "page-faults"], ["--switch-off", "context-switches"]


def test_events_switch_the_samples_on_and_off():
    events = Events()
    for name in "apbpcxdxepf":
        events.sample(name, {"p": "page-faults", "x": "context-switches"}.get(name, "cpu-clock"))
    events.save()
    assert shown(*ON) == "bpcxdxepf"
    assert shown(*OFF) == "apbpc"
    assert shown(*ON, *OFF) == "bpcf"
    assert shown(*ON, *OFF, "--show-on-off-events") == "pbpcxpf"
    assert shown(*ON, "--switch-off", "page-faults") == "bf"
    assert samples_by("sym", *SYMBOLS, *ON, *OFF) == dict.fromkeys("bpcf", 1)
    assert "task-clock, page-faults" in refusal("report", "--switch-on", "cycles")
    assert "--switch-on" in refusal("script", "--show-on-off-events")
    assert "'task-clock' has no sample" in reperf("report", "--switch-on", "task-clock").stderr
    assert samples_by("sym", *SYMBOLS, *ON, *OFF, tool=perf) == dict.fromkeys("bpcf", 1)


def test_a_switch_goes_by_time_for_all_workers_and_in_a_pipe():
    events = Events()
    # Each round has one CPU's samples, and then the earlier switches that another CPU saw.
    for turn in range(12):
        events.time = turn * 10**6
        for _ in range(900):
            events.sample("a")
        events.time = turn * 10**6 + 100_500
        events.sample("p", "page-faults", cpu=1)
        events.time += 49_000
        events.sample("x", "context-switches", cpu=1)
        events.add(68, b"")
    events.save()
    for jobs in 1, 3:
        assert samples_by("sym", *SYMBOLS, *ON, *OFF, "--jobs", jobs) == {"a": 600}
    run("sh", "-c", '"$0" inject -i perf.data >pipe.data', REPERF)
    assert len(piped("script", "-G", "-F", "time", *ON, *OFF, "--jobs", 2).split()) == 600


def test_sockets_and_the_machines_layout():
    events = Events()
    for cpu, name in enumerate("abcd"):
        events.sample(name, cpu=cpu)
    events.save()
    assert shown("--socket-filter", 1) == "cd"
    report = reperf("report", *SYMBOLS, "--socket-filter", 0, "-g", "none", "--no-children").stdout
    assert re.findall(r"(\S+%).* (\w)$", report, re.M) == [("25.00%", "a"), ("25.00%", "b")]
    assert "no CPU in socket 2" in refusal("report", "--socket-filter", 2)

    brief = reperf("report", "--header-only").stdout.splitlines()
    added = [line for line in reperf("script", "-I").stdout.splitlines() if line not in brief]
    layout = [line for line in added if line.startswith("#")]
    assert len(layout) == 18
    assert {
        "# sibling sockets : 2-3",
        "# CPU 3: Core ID 1, Die ID 0, Socket ID 1",
        "# node0 meminfo  : total = 4096 kB, free = 1024 kB",
        "#  L2 Unified             512K [0-1]",
        "#    0 [4G]: 0-2,4",
    } < set(layout)
    theirs = perf("report", "--header-only", "-I").stdout.splitlines()
    assert [line for line in theirs if line in layout] == layout


def test_callees_can_count_as_their_callers():
    events = Events()
    for chain in "a r r m", "b r m", "a m", "r b m":
        events.sample(chain)
    events.save()
    ignoring = [*SYMBOLS, "--ignore-callees", "^[rx]$"]
    assert samples_by("sym", *ignoring) == {"r": 3, "a": 1}
    folded = reperf("report", *ignoring, "-q", "--no-children", "-g", "folded,count").stdout
    assert re.findall(r"^\d.*", folded, re.M) == ["2 r;m", "1 r;b;m", "1 a;m"]
    assert "not a regular expression" in refusal("report", "--ignore-callees", "(")


PROGRAM = """
namespace n {
__attribute__((always_inline)) inline int inner(int x) { asm volatile("nop"); return x; }
int outer(int x) { return inner(x); }
}
int main() { return n::outer(0); }
"""


def test_how_names_are_spelt_and_where_they_came_from():
    needs_program("g++")
    source = pathlib.Path("names.cpp").resolve()
    source.write_text(PROGRAM)
    run("g++", "-g", "-pie", "-fpie", "-nostdlib", "-Wl,-emain", source, "-o", "names")
    program = source.with_suffix("")
    outer = int(re.search(r"(\w+) T _ZN1n5outerEi", run("nm", program).stdout)[1], 16)
    inner = 0x10000 + program.read_bytes().index(b"\x90", outer)
    records = details.loaded(program, 0x10000) + c.mapping(0x90000, 4096, "/no/such/library")
    records += c.kernel_mapping(TEXT, 0x10000) + c.sample(1, inner, (c.USER, inner))
    records += c.sample(2, address("a"), (c.KERNEL, address("a")), kernel=True)
    pathlib.Path("perf.data").write_bytes(c.file(records + c.sample(3, 0x90000, (c.USER, 0x90000))))
    write_kallsyms(a="_ZN6driver4pollEv")

    def names(*words):
        text = reperf("script", *SYMBOLS, "--symfs", "/", "--inline", "-F", "ip,sym", *words).stdout
        return re.findall(r"^\s+\w+ (\S+)", text, re.M)[:3]

    assert names() == names("--demangle", "--demangle-kernel", "-m")
    assert names() == ["n::inner", "n::outer", "driver::poll"]
    assert names("--no-demangle") == ["_ZN1n5innerEi", "_ZN1n5outerEi", "_ZN6driver4pollEv"]
    assert names("--no-demangle-kernel") == ["n::inner", "n::outer", "_ZN6driver4pollEv"]
    assert names("--unwind-style", "libdw", "--addr2line-style", "llvm,libdw") == names()
    assert "libunwind" in refusal("script", "--unwind-style", "libunwnd")

    for words in ["report", "-s", "srcline"], ["script", "-F", "ip,srcline"]:
        assert " names.cpp:3" in reperf(*words, "--symfs", "/").stdout
        assert f" {source}:3" in reperf(*words, "--symfs", "/", "--full-source-path").stdout

    said = reperf("report", "-v", *SYMBOLS, "--symfs", "/").stderr
    assert "with 3 samples" in said
    assert re.search(rf"{program}: \d+ symbols from {program}\n", said)
    assert "[kernel.kallsyms]: 27 symbols from kallsyms\n" in said
    assert "/no/such/library: no symbols. " in said
    assert "symbols from" not in reperf("report", *SYMBOLS, "--symfs", "/").stderr
    assert "is not" in refusal("report", "-k", "kallsyms")
    assert "driver::poll" in reperf("report", *SYMBOLS, "-k", "kallsyms", "--ignore-vmlinux").stdout


def test_lbr_stacks_are_stitched():
    def sample(time, slot, calls):
        body = struct.pack("<QiiQQQQQ", 0xF0, c.PID, c.PID, time, 1, 2, c.USER, 0xF0)
        body += struct.pack("<QQ", len(calls), slot)
        return c.record(9, body + b"".join(struct.pack("<3Q", at, at + 1, 0) for at in calls), 2)

    call_stack, with_slots = 1 << 11, 1 << 17
    ring = c.record(80, struct.pack("<QI", 28, 1) + sized("branches", "4") + bytes(4))
    # The last has another call in the slot of its outermost.
    records = sample(2, 1, [6, 5, 4, 3]) + sample(1, 3, [4, 3, 2, 1]) + sample(3, 2, [7, 6, 5, 4])
    records += sample(4, 2, [7, 6, 5, 9])
    attribute = details.attr(c.SAMPLE_TYPE | 0x800, call_stack | with_slots)
    pathlib.Path("perf.data").write_bytes(c.stream(ring + records, attribute))

    def chains(*words):
        text = reperf("script", "-F", "ip", *words).stdout
        return ["".join(chain.split()[1:]) for chain in text.strip().split("\n\n")]

    assert chains() == ["4321", "6543", "7654", "7659"]
    assert chains("--stitch-lbr") == ["4321", "654321", "7654321", "7659"]
    assert chains("--stitch-lbr", "--max-stack", 6)[2] == "76543"
    pathlib.Path("perf.data").write_bytes(c.stream(records, attribute))
    assert "--call-graph lbr" in refusal("report", "--stitch-lbr")


@pytest.mark.parametrize("rounds", [0, 4])
def test_a_chain_that_was_deferred_over_an_exec_is_in_the_new_program(rounds):
    def mapped(time, path):
        return c.mapping(0x1000, 0x1000, path)[:-8] + struct.pack("<Q", time)

    chain = (c.KERNEL, 0xA, c.DEFERRED, 9)
    filler = (c.sample(2, 0x1000, (c.USER, *[0x1000] * 8000)) * 20 + c.ROUND) * rounds
    records = mapped(0, "/old") + c.sample(1, 0xA, chain, kernel=True) + filler
    records += (
        c.deferred_chain(4, 9, 0x1010) + c.ROUND + filler.replace(c.ROUND, b"") + mapped(3, "/new")
    )
    pathlib.Path("pipe.data").write_bytes(c.stream(records, c.attr(flags=c.DEFER_CALLCHAIN)))
    script = piped("script", "-F", "ip,dso", "--max-stack", 2, "--jobs", 1)
    assert re.findall(r"\(/\w+\)", script)[:2] == ["(/new)", "(/old)"][: 2 if rounds else 1]
    rows = piped("report", "-s", "dso", "-g", "none", "--max-stack", 2, "--time", "0,0.000000001")
    assert " new" in rows and " old" not in rows


def test_own_recordings_know_their_cpus():
    reperf("record", "-q", "--sample-cpu", "-e", "page-faults:u", "-c", 1, "true")
    topology = pathlib.Path(f"/sys/devices/system/cpu/cpu{CPUS[0]}/topology")
    socket = max(0, int((topology / "physical_package_id").read_text()))
    header = reperf("report", "--header-only", "-I").stdout
    assert re.search(
        rf"^# CPU {CPUS[0]}: Core ID \d+, Die ID \d+, Socket ID {socket}$", header, re.M
    )
    assert "# sibling threads : " in header and " cpu list : " in header
    reperf("report", "--socket-filter", socket)
