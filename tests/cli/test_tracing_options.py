"""What trace, sched, lock and c2c show beside their usual views."""

import json
import pathlib
import re

import construct_locks
import construct_sched
import construct_sharing
from construct_traces import Tracepoint
from harness import *
from test_trace import Calls

GETPID, GETUID, GETGID = 39, 102, 104


def test_trace_heeds_switches_and_the_options_of_its_lines_and_summary():
    calls = Calls("x86_64")
    calls.tracepoints += [
        Tracepoint("my:mark", {"n": 4}, '"mark %x", REC->n'),
        Tracepoint("sched:sched_stat_runtime", {"pid": 4, "runtime": 8}),
    ]
    calls.call(1000, 10, GETPID)
    calls.hit("mark", 2000, 10, 10, 3, n=255)
    calls.call(3000, 500, GETUID)
    calls.hit("sched_stat_runtime", 3600, 10, 10, runtime=2_500_000)
    calls.hit("mark", 4000, 10, 10, 3, n=1)
    calls.call(5000, 10, GETGID)
    calls.save()

    def traced(*words):
        return reperf("trace", "-i", "perf.data", *words).stderr

    between = traced("--switch-on", "my:mark", "--switch-off", "my:mark")
    assert re.findall(r"get\w+|mark", between) == ["getuid"]
    assert re.search(r" \[003\] \( +\): .* my:mark\(n: 255\)", traced("--show-cpu"))
    assert " my:mark(mark ff)" in traced("--libtraceevent_print")
    summary = traced("-s", "--sched", "--max-summary", 1, "--no-bpf-summary")
    assert "6 events, 100.0%, 2.500 msec\n" in summary
    assert re.findall(r"get\w+", summary) == ["getuid"]
    assert "sched_stat_runtime" not in traced("-S", "--sched")
    assert "-s" in refusal("trace", "-i", "perf.data", "--sched")
    assert "minor-faults" in refusal("trace", "-i", "perf.data", "-F", "min")
    assert "-i reads" in refusal("trace", "-i", "perf.data", "--proc-map-timeout", 5)


def test_calls_on_both_sides_of_a_pause_are_not_paired():
    calls = Calls("x86_64")
    calls.tracepoints += [Tracepoint("my:on", {}), Tracepoint("my:off", {})]
    calls.call(1_000_000, 2_000_000, GETPID)
    calls.hit("off", 2_000_000)
    calls.call(7_000_000, 2_000_000, GETPID)
    calls.hit("on", 8_000_000)
    calls.hit("on", 500_000)
    calls.save()
    words = ["-i", "perf.data", "-S", "--switch-on", "my:on", "--switch-off", "my:off"]
    text = reperf("trace", *words).stderr
    assert "[continued]: getpid" in text and "8.000" not in text


@needs_tracepoints
def test_trace_shows_and_counts_page_faults():
    words = ["trace", "-F", "all", "-e", "exit_group", "-S", "--json", "--", "true"]
    result = reperf(*words)
    faults = re.findall(r"\d (?:maj|min)fault \[\S+\] => (.+) \([d?][.k]\)$", result.stderr, re.M)
    (thread,) = json.loads(result.stdout)["threads"]
    assert thread["major_faults"] + thread["minor_faults"] == len(faults) > 10
    assert any("libc" in place for place in faults)


def test_the_bins_of_delays():
    trace = construct_sched.Schedule()
    trace.task(10, "web")
    trace.switch(0, 0, "R", 10)
    for turn, delay in enumerate([50, 150, 199, 5000], 1):
        start = turn * 10_000
        trace.switch(start - 1, 0, "S", 0)
        trace.wake(start, 0, 10)
        trace.switch(start + delay, 0, "R", 10)
    pathlib.Path("perf.data").write_bytes(trace.file())
    report = json.loads(reperf("sched", "latency", "--json", "--hist-mode", "linear").stdout)
    counts = {bin["from_ns"]: bin["count"] for bin in report["histogram"] if bin["count"]}
    assert counts == {0: 1, 100_000: 2, 2_100_000: 1}
    result = reperf("sched", "-v", "latency", "-H", "--hist-mode", "log")
    assert "Histogram" in result.stdout and "samples, on" in result.stderr


def test_lock_dumps_records_and_c2c_says_what_it_read():
    locks = construct_locks.Lockdep()
    locks.step("acquire", 1, 10, "one", 0x10)
    pathlib.Path("perf.data").write_bytes(locks.file())
    for words in ["-D", "report"], ["contention", "-D"], ["info", "-D"]:
        assert reperf("lock", *words).stdout.count("PERF_RECORD_SAMPLE") == 1
    assert "with 1 sample" in reperf("lock", "report", "-v").stderr
    assert "-i" in refusal("lock", "contention", "-D", "true")

    accesses = construct_sharing.Accesses()
    accesses.access(0, 0x1000, 0x2000, 100)
    pathlib.Path("perf.data").write_bytes(accesses.file())
    assert "with 1 sample" in reperf("c2c", "-v", "report").stderr
