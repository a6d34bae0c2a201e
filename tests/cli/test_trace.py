"""trace: on programs whose calls are known, beside perf and strace, and for other machines."""

import collections
import csv
import json
import os
import pathlib
import platform
import re

import pytest
from construct_traces import Trace, Tracepoint
from harness import (
    REPERF,
    ROOT,
    WORKLOAD,
    attached,
    finish,
    needs_program,
    needs_tracepoints,
    perf,
    refusal,
    reperf,
    run,
    waiting,
)

ENTRY = Tracepoint("raw_syscalls:sys_enter", {"id": 8} | {f"a{index}": 8 for index in range(6)})
EXIT = Tracepoint("raw_syscalls:sys_exit", {"id": 8, "ret": 8})
BY_NUMBER = ["--begin", ENTRY.name, "--end", EXIT.name, "--field", "id"]


class Calls(Trace):
    """A recording of system calls on another machine."""

    def __init__(self, machine: str) -> None:
        super().__init__([ENTRY, EXIT], ">" if machine == "s390x" else "<")
        self.machine = machine

    def features(self) -> dict[int, bytes]:
        features = super().features()
        single = b"u64 a0;\toffset:16;\tsize:8;\tsigned:0;"
        whole = b"u64 args[6];\toffset:16;\tsize:48;".ljust(len(single))
        name = self.pack("I64s", 64, self.machine.encode())
        return features | {1: features[1].replace(single, whole), 6: name}

    def map_vdso(self, pid: int, start: int) -> None:
        self.add(1, self.pack("iiQQQ8s", pid, pid, start, 4096, 0, b"[vdso]") + self.trailer(1), 2)

    def call(
        self, time: int, nanos: int, number: int, *values: int, result: int = 0, pid: int = 10
    ) -> None:
        arguments = {f"a{index}": value % 2**64 for index, value in enumerate(values)}
        self.hit("sys_enter", time, pid, pid, id=number, **arguments)
        self.hit("sys_exit", time + nanos, pid, pid, id=number, ret=result % 2**64)

    def save(self) -> None:
        pathlib.Path("perf.data").write_bytes(self.file())


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    needs_program("gcc")
    path = tmp_path_factory.mktemp("trace") / "syscalls"
    run("gcc", "-w", "-pthread", ROOT / "tests/workloads/syscalls.c", "-o", path)
    return path


def calls_in(text):
    """Each line from the call's name on, without its padding."""
    return [re.sub(r"  +", " ", call) for call in re.findall(r"^.{21,}?\): \S+ +(.*)", text, re.M)]


def rows_of(*words):
    return json.loads(reperf("trace", "--json", *words).stdout.splitlines()[-1])["rows"]


def calls_by_name(*words):
    found = collections.Counter()
    for row in rows_of(*words):
        found[row["name"]] += row["calls"]
    return found


def has_paths():
    return '"/etc/ld.so.cache"' in reperf("trace", "-e", "openat", "true").stderr


@pytest.mark.parametrize(
    "machine, openat, directory",
    [("x86_64", 257, 0x10000), ("aarch64", 56, 0x4000), ("s390x", 288, 0x10000)],
)
def test_names_are_those_of_the_recording_and_of_each_task(machine, openat, directory):
    calls = Calls(machine)
    calls.map_vdso(10, 0x3FF00000000)
    calls.map_vdso(20, 0x7FF00000)
    calls.call(1000, 2000, openat, -100, 0x1000, directory, result=-2)
    calls.call(5000, 1000, 6, 0xFFFFFFFF, result=0xFFFFFFF7, pid=20)
    calls.call(7000, 1000, 199, pid=20)
    calls.call(8200, 100, 438, 3, 4)
    calls.call(9000, 1000, 9999, 5, result=-999)
    calls.save()
    assert calls_in(reperf("trace", "-i", "perf.data").stderr) == [
        "openat(dfd: CWD, filename: 0x1000, flags: RDONLY|DIRECTORY) = -1 ENOENT (No such file or directory)",
        "close(fd: -1) = -1 EBADF (Bad file descriptor)",
        "getuid32() = 0",
        "pidfd_getfd(pidfd: 3, fd: 4) = 0",
        "syscall_9999(arg0: 0x5) = -1 E999 (Unknown error 999)",
    ]
    assert calls_by_name("-i", "perf.data", "-e", "!open*,close,pidfd*") == {
        "getuid32": 1,
        "syscall_9999": 1,
    }


def test_the_summary_has_percentiles_and_leaves_out_what_a_loss_touched():
    calls = Calls("x86_64")
    for index in range(1, 101):
        calls.call(index * 10**9, index * 10**6, 0, result=-11 if index <= 3 else 1)
    calls.call(200 * 10**9, 10, 2**30 + 39)
    calls.hit("sys_enter", 300 * 10**9, 10, 10)
    calls.lost(301 * 10**9, 2)
    calls.hit("sys_exit", 302 * 10**9, 10, 10)
    calls.save()
    result = reperf("trace", "-i", "perf.data", "-S", "--errno-summary").stderr
    row = re.findall(r"^   read .*", result, re.M)[0].split()
    assert row[1:7] == ["100", "3", "5050.000", "1.000", "50.500", "100.000"]
    assert [float(cell) for cell in row[8:]] == pytest.approx([50, 99, 100], rel=0.01)
    assert "\tEAGAIN: 3\n" in result and "   getpid " in result
    assert "LOST 2 events!\n         ? (         ): :10/10  ... [continued]: read())" in result
    assert "lost 2 events" in result and "leaves out 1 call " in result and "-m" in result
    os.symlink(REPERF, "perf")
    as_perf = run("./perf", "trace", "-i", "perf.data", "-s", "--bpf-summary").stderr
    assert re.search(r"^   read +100 .*%$", as_perf, re.M) and "p50" not in as_perf
    for words, count in ((["--failure"], 3), (["--duration", "98.5"], 2), (["--max-events", 7], 7)):
        assert reperf("trace", "-i", "perf.data", *words).stderr.count(" read(") == count


@needs_tracepoints
def test_perfs_file_gives_perfs_lines_and_sums():
    perf("trace", "record", "-o", "perf.data", "--", "sh", "-c", f"{WORKLOAD} calls 3000 | cat")
    ours = reperf("trace", "-i", "perf.data", "-S").stderr
    assert ours == reperf("trace", "-i", "perf.data", "-S", "--jobs", 1).stderr
    theirs = perf("trace", "-i", "perf.data", "-S").stderr
    # The two may round half a microsecond differently.
    line = r"^ +\d+\.\d{3} \(.{9}\): (\S+ (?:mprotect|munmap)\(.*\))"
    assert len(re.findall(line, ours, re.M)) > 5
    assert re.findall(line, ours, re.M) == re.findall(line, theirs, re.M)
    row = r"^   (?:getpgid|openat|close) +\d+ +\d+ +\d+\.\d"
    assert sorted(re.findall(row, ours, re.M)) == sorted(re.findall(row, theirs, re.M))
    assert re.search(r"getpgid +3000 ", ours)


@needs_tracepoints
def test_every_call_is_counted_as_strace_counts_it():
    needs_program("strace")
    command = ["sh", "-c", "ls / /missing >/dev/null 2>&1; true"]
    table = run("strace", "-f", "-c", "-U", "name,calls", *command).stderr
    theirs = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}
    assert calls_by_name("--", *command) == {k: v for k, v in theirs.items() if k != "total"}


@needs_tracepoints
def test_a_restart_and_the_calls_that_do_not_return(program):
    selected = ["-e", "read,write,rt_sigreturn,exit*"]
    last = calls_in(reperf("trace", *selected, program, "restart").stderr)[-5:]
    assert [
        call.split("(")[0] for call in last
    ] == "read write rt_sigreturn read exit_group".split()
    assert "= ? ERESTARTSYS" in last[0] and " = " in last[2]
    assert last[3].endswith("= 1") and last[4] == "exit_group() = ?"


@needs_tracepoints
@pytest.mark.parametrize("way", ["live", "recorded", "one thread"])
def test_paths_follow_descriptors_only_where_that_is_certain(program, way):
    selected = ["-e", "lseek,execve,openat"]
    if way == "recorded":
        reperf("trace", "record", "-o", "perf.data", program, "descriptors")
        text = reperf("trace", "-i", "perf.data", *selected).stderr
    else:
        alone = ["--no-inherit"] if way == "one thread" else []
        text = reperf("trace", *selected, *alone, program, "descriptors").stderr
    marks = re.findall(r"lseek\(fd: \d+(?:<(.*)>)?, offset: (\d)", text)
    paths = {int(offset): path for path, offset in marks if path}
    known = {1: "kept", 3: "/etc/passwd", 4: "kept", 5: "kept", 7: "kept"}
    assert len(marks) == (5 if way == "one thread" else 8)
    assert paths == (known if way != "one thread" and has_paths() else {})
    assert "filename: 0x8, " in text
    if way != "one thread":
        # The thread's execve returns under the leader's tid, and still has its duration.
        assert re.search(r"\d ms\): syscalls/\d+ .*execve\(.* = 0\n", text)


@needs_tracepoints
def test_paths_are_escaped_and_marked_where_they_are_cut():
    text = reperf(
        "trace", "-e", "openat", "--failure", "-o", "-", "cat", "x" * 200, 'a"\x1b\n', status=1
    ).stdout
    assert "\x1b" not in text and all("ENOENT" in line for line in text.splitlines())
    assert not has_paths() or (f'"{"x" * 63}"..., ' in text and '"a\\"' in text)


@needs_tracepoints
@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
def test_a_real_32_bit_program():
    needs_program("gcc")
    source = (
        'void _start(void) { asm("int $0x80; mov $252, %%eax; int $0x80" :: "a"(20), "b"(3)); }'
    )
    run("gcc", "-m32", "-nostdlib", "-static", "-xc", "-", "-o", "narrow", input=source)
    text = reperf("trace", "-e", "execve,getpid,exit_group", "env", "./narrow", status=3).stderr
    assert [call.split("(")[0] for call in calls_in(text)[-3:]] == [
        "execve",
        "getpid",
        "exit_group",
    ]
    assert 'execve(filename: "./narrow"' in text
    table = reperf("latency", *BY_NUMBER, "./narrow", status=3).stdout
    assert re.search(r"^ +i386:20 +1 .* getpid$", table, re.M)


@needs_tracepoints
def test_stacks_files_and_an_early_end():
    pathlib.Path("out").write_text("earlier")
    reperf(
        "trace",
        "-g",
        "-e",
        "getpgid",
        "--max-events",
        2,
        "-o",
        "out",
        "sh",
        "-c",
        f"{WORKLOAD} calls 5; exec sleep 100",
    )
    text = pathlib.Path("out").read_text()
    assert text.count("getpgid(") == 2 and text.count(f" main ({WORKLOAD})") == 2
    assert pathlib.Path("out.old").read_text() == "earlier"
    reperf("trace", "record", "-g", "-o", "perf.data", WORKLOAD, "calls", 1)
    text = reperf("trace", "-i", "perf.data", "-e", "getpgid", "--max-stack", 2).stderr
    assert len(text.splitlines()) == 3 and "[kernel" not in text


@needs_tracepoints
def test_attaching_counts_each_thread():
    with waiting("calls-on-cue", 100) as target:
        with attached("trace", "--json", "-e", "getpgid", "-p", target.pid) as (tracer, _):
            finish(target)
            rows = json.loads(finish(tracer).stdout)["rows"]
    assert len(rows) == 2 and rows[0]["calls"] > rows[1]["calls"] >= 100
    assert rows[1]["tid"] == target.pid


@needs_tracepoints
def test_the_tracer_leaves_itself_out_of_a_target_that_holds_it():
    with waiting("calls-on-cue", 1) as target:
        script = f"exec {REPERF} trace -p $$,{target.pid} sh -c 'sleep 0.2; kill {target.pid}; sleep 0.2'"
        text = run("sh", "-c", script).stderr
    assert f"/{target.pid} " in text and "write(fd: 2" not in text and "poll(" not in text


@needs_tracepoints
def test_tracepoints_alone_have_perfs_lines():
    words = ["trace", "--no-comm", "-e", "syscalls:sys_enter_exit_group"]
    for program, fields in (("true", ""), ("false", "error_code: 1")):
        line = reperf(*words, program, status=None).stderr
        assert re.fullmatch(rf"     0\.000 \d+ syscalls:sys_enter_exit_group\({fields}\)\n", line)


def test_latency_keeps_its_numbers_and_adds_names():
    calls = Calls("aarch64")
    calls.call(1000, 2000, 63)
    calls.save()
    words = ["latency", *BY_NUMBER, "-i", "perf.data"]
    assert re.search(r"^ +63 +1 .* read$", reperf(*words).stdout, re.M)
    (row,) = json.loads(reperf(*words, "--json").stdout)["rows"]
    assert (row["name"], row["syscall"]) == ("63", "read")
    _, cells = csv.reader(reperf(*words, "--csv").stdout.splitlines())
    assert (cells[4], cells[-1]) == ("63", "read")


def test_refusals_name_the_fix():
    Calls("x86_64").save()
    assert "Did you mean 'openat'" in refusal("trace", "-i", "perf.data", "-e", "opneat")
    assert "trace record -g" in refusal("trace", "-i", "perf.data", "-g")
    refusal("trace", "-i", "perf.data", "-o", "perf.data")
    pathlib.Path("other.data").write_bytes(Trace([EXIT]).file())
    assert "reperf trace record" in refusal("trace", "-i", "other.data")
