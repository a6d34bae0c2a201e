"""With no option asked, nothing is missed, misnamed or shown as a false zero."""

import csv
import ctypes
import os
import re
import resource
import struct
import sys
import time

import pytest
from harness import *

pytestmark = needs_events
needs_level_2 = pytest.mark.skipif(paranoid() != 2, reason="kernel.perf_event_paranoid is not 2")
UNSAMPLED = "[kernel, not sampled]"
COPY = "dd if=/dev/zero of=/dev/null bs=1M count=8000"


@needs_tracepoints
@pytest.mark.parametrize("idle", [0, 1000])
def test_threads_born_while_attaching_are_counted_exactly_once(idle):
    words = ["-x,", "-e", f"{CALL},task-clock,{CALL}", "--filter", 'comm == "workload"']
    with waiting("growing", idle) as target, attached("stat", *words, "-p", target.pid) as (
        process,
        _,
    ):
        # A thread born just as the events went on gets them with the repeated switch.
        time.sleep(0.5)
        threads = int(finish(target).stdout)
        rows = csv_rows(finish(process).stderr)
    assert [int(row[0]) for row in rows if row[2] == CALL] == [10 * threads] * 2


def bpf(command, request):
    number = {"x86_64": 321, "aarch64": 280, "s390x": 351}[os.uname().machine]
    buffer = ctypes.create_string_buffer(request, 128)
    return ctypes.CDLL(None).syscall(number, command, buffer, len(buffer))


def load_bpf_program(with_types):
    """A socket filter that calls a second function. With types, both have long names."""
    call_register = 0x10 if sys.byteorder == "little" else 0x01
    call, leave = struct.pack("BBhi", 0x85, call_register, 0, 1), struct.pack("BBhi", 0x95, 0, 0, 0)
    zero = struct.pack("BBhi", 0xB7, 0, 0, 0)
    code = ctypes.create_string_buffer(call + leave + zero + leave if with_types else zero + leave)
    licence = ctypes.create_string_buffer(b"MIT")
    at = ctypes.addressof
    request = struct.pack("IIQQ24x16s8x", 1, len(code) // 8, at(code), at(licence), b"tiny")
    if not with_types:
        return bpf(5, request)
    names = b"\0int\0a_name_of_more_than_15_bytes\0callee\0"
    # int, int(void), and two static functions of that type.
    types = struct.pack("13I", 1, 1 << 24, 4, 32, 0, 13 << 24, 1, 5, 12 << 24, 2, 34, 12 << 24, 2)
    header = struct.pack("HBB5I", 0xEB9F, 1, 0, 24, 0, len(types), len(types), len(names))
    blob = ctypes.create_string_buffer(header + types + names)
    btf = bpf(18, struct.pack("QQI", at(blob), 0, len(blob) - 1))
    functions = ctypes.create_string_buffer(struct.pack("4I", 0, 3, 2, 4))
    program = bpf(5, request + struct.pack("iIQI", btf, 8, at(functions), 2))
    if btf >= 0:
        os.close(btf)
    return program


@needs_root
@pytest.mark.parametrize("with_types", [False, True])
def test_bpf_programs_that_were_loaded_earlier_have_the_kernels_names(with_types):
    program = load_bpf_program(with_types)
    if program < 0:
        pytest.skip("this kernel runs no BPF programs")
    try:
        pattern = r"(\w+) t (bpf_prog_\w+_(?:tiny|callee|a_name_of_more_than_15_bytes))\t"
        listed = re.findall(pattern, pathlib.Path("/proc/kallsyms").read_text())
        if not listed:
            pytest.skip("this kernel runs no BPF programs")
        # BPF_PROG_TEST_RUN, in a process that is recorded.
        runner = (
            "import ctypes, struct, test_whole_counts as t; data = ctypes.create_string_buffer(64);"
            f"t.bpf(10, struct.pack('4IQQI', {program}, 0, 64, 0, ctypes.addressof(data), 0, 10**7))"
        )
        environment = os.environ | {"PYTHONPATH": os.path.dirname(__file__)}
        words = ["-e", "cpu-clock:k", sys.executable, "-B", "-c", runner]
        reperf("record", *words, pass_fds=[program], env=environment)
    finally:
        os.close(program)
    dump = perf("script", "-D").stdout
    for address, name in listed:
        assert re.search(rf"KSYMBOL addr {address} len \d+ type 1 flags 0x0 name {name}\n", dump)
    names = {name for _, name in listed}
    assert names & set(samples_by("sym")) and names & set(samples_by("sym", tool=perf))


def watermark(*words, runner=run):
    result = runner("./reperf", "record", *words, "true")
    assert "buffers" not in result.stderr
    return int(re.search(r"wakeup_watermark }: (\d+)", reperf("evlist", "-f", "-v").stdout)[1])


@needs_tracepoints
def test_default_rings_hold_a_burst_while_the_recorder_stands_still():
    # Many CPUs share the memory for rings.
    calls = 50_000 if os.cpu_count() <= 16 else 5000
    script = f"kill -STOP $PPID; {WORKLOAD} calls {calls}; kill -CONT $PPID"
    assert "lost" not in reperf("record", "-e", CALL, "sh", "-c", script).stderr
    assert samples_by("comm")["workload"] == calls


@needs_root
@needs_level_2
def test_default_rings_fit_the_locked_memory_without_a_word(public):
    def with_little(*words):
        limit = lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
        return as_nobody(*words, preexec_fn=limit)

    every_fault = ["-e", "page-faults", "-c", "1"]
    # A clock wakes the recorder at half of its ring, and faults at a quarter.
    assert watermark(runner=as_nobody) == 256 * 1024
    assert watermark(*every_fault, runner=with_little) <= 128 * 1024
    assert watermark(*every_fault) > 128 * 1024


@needs_root
@needs_level_2
@pytest.mark.parametrize(
    "options",
    ["", "-g", "-c 1000000", "--call-graph dwarf -z -F 1000", "--threads", "--per-thread", "-D 1"],
)
def test_kernel_time_that_could_not_be_sampled_has_its_share(public, options):
    as_nobody("./reperf", "record", "-e", "cpu-clock", *options.split(), *COPY.split())
    found = samples_by("comm,sym", "-f")
    assert found["dd", UNSAMPLED] > 0.9 * found.total() > 20
    assert samples_by("comm,sym", "-f", tool=perf)["dd", UNSAMPLED] == found["dd", UNSAMPLED]
    assert "out of order" not in perf("script", "-f").stderr


@needs_root
@needs_level_2
def test_unsampled_kernel_time_goes_to_the_program_that_spent_it(public):
    script = f'TIMEFORMAT="%3U %3S"; ./split 300; time {COPY} 2>/dev/null; ./split 300'
    result = as_nobody("./reperf", "record", "-q", "-e", "cpu-clock", "bash", "-c", script)
    seconds = sum(map(float, result.stderr.split()))
    found = samples_by("comm,sym", "-f")
    assert found["dd", UNSAMPLED] / 4000 == pytest.approx(seconds, rel=0.25)
    assert found["split", UNSAMPLED] < 0.1 * samples_by("comm", "-f")["split"]


@needs_root
@needs_level_2
def test_whoever_asks_for_user_code_gets_only_that(public):
    for words in (["-e", "cpu-clock:u"], ["-e", "cpu-clock", "--all-user"]):
        as_nobody("./reperf", "record", *words, "sh", "-c", f"./split 20; {COPY}")
        found = samples_by("sym", "-f")
        assert found.total() > 0 and UNSAMPLED not in found


@needs_root
@needs_level_2
def test_an_ordinary_user_gets_a_commands_true_switches_and_no_false_zero(public):
    sleeper = [sys.executable, "-c", "import time\nfor _ in range(200): time.sleep(0.001)"]
    text = as_nobody("./reperf", "stat", "-e", "cs,migrations", *sleeper).stderr
    assert 200 <= int(re.search(r"(\d+) +cs:u", text)[1]) < 1000
    assert re.search(r"<not supported> +migrations:u", text)
    assert "only in the kernel" in text and "kernel.perf_event_paranoid=1" in text
    text = as_nobody("./reperf", "stat", "-x,", "-I", 50, "-e", "cs", "sleep", 0.2).stderr
    assert {row[1] for row in csv_rows(text)} == {"<not supported>"}


@needs_tracepoints
def test_what_fires_only_in_the_kernel_is_not_counted_in_user_code():
    events = f"cs:u,sched:sched_switch:u,{CALL}:u"
    rows = csv_rows(reperf("stat", "-x,", "-e", events, WORKLOAD, "calls", 5).stderr)
    assert [row[0] for row in rows] == ["<not supported>", "<not supported>", "5"]


def test_times_are_on_the_clock_that_jits_use():
    before = time.monotonic()
    reperf("record", SPLIT, 20)
    assert before < float(reperf("script", "-F", "time").stdout.split(":")[0]) < time.monotonic()
    assert re.search(r"use_clockid: 1.*clockid: 1", perf("evlist", "-v").stdout)


REUSING_JIT = """
import ctypes, mmap, os, struct, time
pid = os.getpid()
dump = open(f"jit-{pid}.dump", "w+b", buffering=0)
dump.write(struct.pack("6IQQ", 0x4A695444, 1, 40, 62, 0, pid, time.monotonic_ns(), 0))
marker = mmap.mmap(dump.fileno(), 40, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code = bytes.fromhex("ffcf75fcc3")  # Counts its argument down.
memory.write(code)
at = ctypes.addressof(ctypes.c_char.from_buffer(memory))
for index, name in enumerate([b"first", b"second"]):
    body = struct.pack("II4Q", pid, pid, at, at, len(code), index) + name + bytes(1) + code
    dump.write(struct.pack("IIQ", 0, 16 + len(body), time.monotonic_ns()) + body)
    end = time.process_time() + 0.15
    while time.process_time() < end:
        ctypes.CFUNCTYPE(None, ctypes.c_int)(at)(10**6)
"""


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 only")
def test_a_jit_that_reuses_an_address_gets_both_names():
    reperf("record", "-e", "cpu-clock", sys.executable, "-c", REUSING_JIT)
    found = samples_by("sym")
    assert found["first"] == pytest.approx(found["second"], rel=0.3) and found["first"] > 100


@pytest.mark.parametrize(
    "name, shown", [("a,b", "a,b"), ('"a', '"a'), ("=1+1", "'=1+1"), ("@f(1,2)", "'@f(1,2)")]
)
def test_names_stay_text_in_the_csv_of_stat(name, shown):
    script = 'printf %s "$0" >/proc/$$/comm; echo ready; read line'
    with started("sh", "-c", script, name) as target:
        assert target.stdout.readline() == "ready\n"
        event = f"task-clock/name='{name}'/u"
        text = reperf("stat", "-x,", "--per-thread", "-e", event, "-p", target.pid, "true").stderr
    (row,) = csv.reader(text.splitlines())
    assert (row[0], row[3], len(row)) == (f"{shown}-{target.pid}", shown, 8)
