"""Perfetto's trace format."""

import random

import construct
import pytest
from construct_exits import VCPU, WEB, Exits, every_phase
from construct_locks import CONTENTION
from construct_profiles import SYMFS, Profiles
from construct_sched import START, Schedule, four_threads
from construct_traces import RAW, SAMPLE_TYPE, Trace, Tracepoint
from harness import *
from perfetto_trace import Timeline

CALLS = [
    Tracepoint("raw_syscalls:sys_enter", {"id": 8}),
    Tracepoint("raw_syscalls:sys_exit", {"id": 8, "ret": 8}),
    Tracepoint("probe_app:outer", {}),
    Tracepoint("probe_app:outer__return", {}),
    Tracepoint("probe_app:inner", {}),
    Tracepoint("probe_app:inner__return", {}),
    Tracepoint("app:issue", {"id": 8}),
    Tracepoint("app:done", {"id": 8}),
]


def exported(*words):
    reperf("export", "-o", "x.pftrace", *words)
    return Timeline("x.pftrace")


def in_micros(slices):
    return [(name, start // 1000 - START, nanos // 1000) for name, start, nanos in slices]


def test_samples_have_their_times_stacks_and_threads():
    Profiles().write("perf.data", {"main|work|leaf": 2, "main|rest": 3000})
    timeline = exported(*SYMFS, "--jobs", "1")
    assert timeline.threads == {77: (77, "app")} and timeline.processes == {77: "app"}
    assert [(each.track, each.start, each.stack) for each in timeline.samples[1:3]] == [
        ("cpu-clock:HG", 2_000_000, ("main", "work", "leaf")),
        ("cpu-clock:HG", 3_000_000, ("main", "rest")),
    ]
    assert len(timeline.samples) == 3002
    with open("perf.data") as recording:
        reperf("export", *SYMFS, "-i-", "-o", "y.perfetto-trace", "--jobs", "4", stdin=recording)
    assert pathlib.Path("y.perfetto-trace").read_bytes() == pathlib.Path("x.pftrace").read_bytes()
    assert len(exported(*SYMFS, "-S", "leaf").samples) == 2
    assert len(exported("--time", "0.0105,0.0205").samples) == 10
    assert "Leave out --sort" in refusal("export", "--format", "perfetto", "-s", "dso")


def test_a_thread_has_its_last_name():
    records = construct.comm(0, "sh") + construct.sample(1, 1)
    records += construct.comm(2, "make") + construct.sample(3, 1)
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    timeline = exported()
    assert timeline.threads == {77: (77, "make")} and timeline.processes == {77: "make"}


def test_calls_nest_and_heed_the_filters():
    trace = Trace(CALLS)
    for tid, name in ((10, "app"), (11, "worker"), (12, "helper")):
        trace.comm(10, tid, name)
    for name, time in [("outer", 10), ("inner", 20), ("inner__return", 30), ("inner", 30)]:
        trace.hit(name, time)
    for name, time in [("inner__return", 50), ("outer__return", 50), ("issue", 60)]:
        trace.hit(name, time)
    trace.hit("sys_enter", 22, id=1)
    trace.hit("sys_exit", 25, id=1)
    trace.hit("sys_enter", 40, tid=12, cpu=1, id=0)
    trace.hit("sys_exit", 90, tid=12, cpu=0, id=0)
    trace.lost(100, 7, cpu=5)
    pathlib.Path("perf.data").write_bytes(trace.file())
    timeline = exported()
    assert timeline.threads == {11: (10, "worker"), 12: (10, "helper")}
    assert timeline.processes == {10: "app"} and timeline.lost == 7
    assert timeline.on(11, "calls") == [("outer", 10, 40), ("inner", 20, 10), ("inner", 30, 20)]
    assert [item.depth for item in timeline.slices if item.track == "calls"] == [0, 1, 1]
    assert timeline.on(11, "system calls") == [("write", 22, 3)]
    assert timeline.on(11, "app:issue") == [("app:issue", 60, None)] and len(timeline.slices) == 6
    for words in ["--tid", "12"], ["-c", "helper"], ["--cpu", "1"], ["--time", "0.00000007,"]:
        assert [item[:5] for item in exported(*words).slices] == [
            (12, "system calls", "read", 40, 50)
        ]
    switched = exported("--switch-on", "app:issue").slices
    assert [item[1:5] for item in switched] == [("raw_syscalls:sys_exit",) * 2 + (90, None)]
    pairs = ["--begin", "raw_syscalls:sys_enter", "--end", "raw_syscalls:sys_exit", "--field", "id"]
    reperf("latency", "-i", "perf.data", *pairs, "-o", "pairs.pftrace")
    assert [item.name for item in Timeline("pairs.pftrace").slices] == ["write", "read"]


def test_pairs_that_overlap_keep_their_own_ends():
    chance = random.Random(1)
    starts = [chance.randrange(1, 3000) for _ in range(600)]
    spans = [(start, chance.choice([0, 1, 2, 5, 30, 900])) for start in starts]
    hits = [(start, 0, "issue", index) for index, (start, _) in enumerate(spans)]
    hits += [(start + nanos, 1, "done", index) for index, (start, nanos) in enumerate(spans)]
    trace = Trace(CALLS)
    for time, _, name, index in sorted(hits):
        trace.hit(name, time, cpu=chance.randrange(3), id=index)
    pathlib.Path("perf.data").write_bytes(trace.file())
    pairs = ["--begin", "app:issue", "--end", "app:done", "--key", "id", "--field", "id"]
    reperf("latency", "-i", "perf.data", *pairs, "-o", "x.pftrace")
    found = Timeline("x.pftrace").on(11, "pairs")
    assert {int(name): (start, nanos) for name, start, nanos in found} == dict(enumerate(spans))


def test_the_schedule_gives_each_thread_its_states():
    pathlib.Path("perf.data").write_bytes(four_threads(Schedule()).file())
    timeline = exported()
    assert in_micros(timeline.on(11, "scheduler")) == [
        ("runnable", 1000, 3000),
        ("running", 4000, 1200),
        ("disk wait", 5200, 3800),
        ("runnable", 9000, 50),
        ("running", 9050, 950),
    ]
    assert timeline.threads[11] == (10, "web") and not timeline.on(0, "scheduler")
    assert {item.tid for item in exported("--pid", "10").slices} == {10, 11}
    assert {item.notes["cpu"] for item in exported("--cpu", "1").slices} == {1}


def test_exits_lie_beside_the_schedule_and_the_samples():
    host = Exits(samples=True)
    every_phase(host).sample(4400, 0xFFFFFFFF81000000)
    host.exit(5000, "HLT")
    host.enter(6000)
    pathlib.Path("perf.data").write_bytes(host.file())
    timeline = exported()
    exits = [("EPT_MISCONFIG", 0, 4340), ("HLT", 5000, 1000)]
    assert in_micros(timeline.on(VCPU, "KVM exits")) == exits
    assert timeline.slices[0].notes == {"detail": b"hpet"}
    assert ("runnable", 330, 4000) in in_micros(timeline.on(VCPU, "scheduler"))
    assert timeline.processes[WEB] == "web" and [each.tid for each in timeline.samples] == [VCPU]
    reperf("kvm", "-i", "perf.data", "stat", "report", "--no-halts", "--vcpu=0", "-o", "k.pftrace")
    assert in_micros(Timeline("k.pftrace").on(VCPU, "KVM exits")) == exits[:1]


@needs_kernel
def test_waits_have_their_stacks():
    reperf("record", "--wall", "--off-cpu", "--off-cpu-thresh", "20", "sleep", "0.05")
    waits = exported().slices
    for track in ("wall-clock", "offcpu-time"):
        longest = max((each for each in waits if each.track == track), key=lambda each: each.nanos)
        assert longest.nanos > 20_000_000 and longest.name.startswith("sleeping")
        assert any("nanosleep" in frame for frame in longest.stack)
    path = exported("--critical-path").slices
    assert {"sleeping", "running"} <= {each.name for each in path}
    reperf("record", "--off-cpu", "--off-cpu-thresh", "100000", "sleep", "0.01")
    assert {each.name for each in exported().slices} == {"sum of short waits"}


@needs_tracepoints
def test_a_live_run_writes_its_pairs_and_a_recording_its_calls():
    ends = [f"syscalls:sys_{end}_clock_nanosleep" for end in ("enter", "exit")]
    reperf("latency", "--begin", ends[0], "--end", ends[1], "-o", "live.pftrace", "sleep", "0.01")
    (pair,) = Timeline("live.pftrace").slices
    reperf("record", "-e", ",".join(ends), "sleep", "0.01")
    (call,) = exported().slices
    assert call.name == "clock_nanosleep" and min(call.nanos, pair.nanos) >= 10_000_000


def test_a_lock_wait_is_a_slice_with_its_stack():
    trace = Trace(CONTENTION)
    trace.attributes = lambda: [(2, number, SAMPLE_TYPE | RAW | 0x20) for number in (1, 2)]
    for number, time in ((1, 100), (2, 350)):
        head = trace.pack("QQiiQI4xQQQ", number, 0x1000, 10, 11, time, 0, 2, construct.USER, 0x1000)
        trace.add(9, head + trace.pack("IH6xQI", 20, number, 0x5000, 32), 2)
    pathlib.Path("perf.data").write_bytes(trace.file())
    reperf("lock", "contention", "-i", "perf.data", "-o", "x.pftrace")
    (wait,) = Timeline("x.pftrace").slices
    assert (wait.tid, wait.start, wait.nanos) == (11, 100, 250) and wait.stack
