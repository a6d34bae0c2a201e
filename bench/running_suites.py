"""Suites that open events."""

import json
import os
import pathlib
import re
import signal
import statistics
import subprocess
import time
import typing

from measuring import Command, medians_in_turns, run
from released import beside, measure_both
from setting import CALLS, WITH_TRACEFS, Bench
from time_taken import nanoseconds_per_sample


def startup(bench: Bench) -> None:
    record = ["record", "-o", str(bench.directory / "true.data")]
    bench.table.start("Start-up, back to back")
    theirs, debians, without_bpf, ours = medians_in_turns(
        ([bench.perf, *record, "true"], 5),
        ([bench.debian_perf, *record, "true"], 5),
        ([bench.perf, *record, "--no-bpf-event", "true"], 10),
        ([bench.reperf, *record, "true"], 200),
    )
    bench.table.compare("`record true`", theirs, ours, "s", 150)
    bench.table.compare("`record true`, Debian's perf", debians, ours, "s", 150)
    bench.table.compare("`record true`, perf with `--no-bpf-event`", without_bpf, ours, "s")
    # A newest perf that starts through a script is slower for that, so Debian's has the target too.
    theirs, debians, ours = medians_in_turns(
        ([bench.perf, "stat", "true"], 100),
        ([bench.debian_perf, "stat", "true"], 100),
        ([bench.reperf, "stat", "true"], 200),
    )
    bench.table.compare("`stat true`", theirs, ours, "s", 3)
    bench.table.compare("`stat true`, Debian's perf", debians, ours, "s", 3)


def attaching(bench: Bench) -> None:
    limited = ["prlimit", "--nofile=1024:"]
    with subprocess.Popen(
        [bench.workload, "idle", "2000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as idle:
        assert idle.stdout and idle.stdout.readline()
        stat = [
            "stat",
            "-e",
            "task-clock,context-switches,cpu-migrations,page-faults",
            "-p",
            str(idle.pid),
        ]
        record = ["record", "-o", str(bench.directory / "attach.data"), "-p", str(idle.pid)]

        def entrant(tool: str, words: Command, runs: int = 30) -> tuple[Command, int]:
            return [*limited, tool, *words, "--", "true"], runs

        bench.table.start("Attaching to 2,000 idle threads under a soft limit of 1,024 descriptors")
        theirs, ours = medians_in_turns(entrant(bench.perf, stat), entrant(bench.reperf, stat))
        bench.table.compare("`stat`, four software events", theirs, ours, "s", 1.3)
        theirs, without_bpf, ours = medians_in_turns(
            entrant(bench.perf, record, 5),
            entrant(bench.perf, [*record, "--no-bpf-event"], 10),
            entrant(bench.reperf, record),
        )
        bench.table.compare("`record`", theirs, ours, "s", 6)
        bench.table.compare("`record`, perf with `--no-bpf-event`", without_bpf, ours, "s")

        bench.table.start("Serial against parallel opening", "reperf --jobs 1")
        single = ["stat", "-e", "task-clock", "-t", str(idle.pid)]
        for work, words, runs in [
            ("`stat`, 2,000 threads", stat, 30),
            ("`record`, 2,000 threads", record, 30),
            ("one event on one thread", single, 500),
        ]:
            serial, parallel = medians_in_turns(
                entrant(bench.reperf, [*words, "--jobs", "1"], runs),
                entrant(bench.reperf, words, runs),
            )
            bench.table.compare(work, serial, parallel, "s")


def latency(bench: Bench) -> None:
    calls = [bench.workload, "calls", "1818182"]
    pair = ["--begin", "raw_syscalls:sys_enter", "--end", "raw_syscalls:sys_exit", "--field", "id"]
    ours = [*WITH_TRACEFS, bench.reperf, "latency", *pair, "--json", *calls]
    theirs = [*WITH_TRACEFS, bench.perf, "record", "-o", "/dev/null", *CALLS, *calls]
    bench.table.start("Two million system calls", "`perf record -o /dev/null`")
    plain, without_bpf, own = medians_in_turns(
        (theirs, 5), ([*theirs[:-3], "--no-bpf-event", *calls], 5), (ours, 5)
    )
    bench.table.compare("`latency`", plain, own, "s", 1 / 1.2)
    bench.table.compare("`latency`, perf with `--no-bpf-event`", without_bpf, own, "s")
    paired = sum(row["count"] for row in json.loads(run(ours))["rows"])
    bench.table.require("calls paired, percent", min(100, paired / 2e4), least=99.9)


class Overhead(typing.NamedTuple):
    recorder_cpu_seconds: float
    lost: float


def overhead(bench: Bench, tool: str, options: Command, workload: Command) -> Overhead:
    path = bench.directory / "overhead.data"
    path.unlink(missing_ok=True)
    timed = ["bash", "-c", 'TIMEFORMAT="%3U %3S"; time "$@"', "bash", *workload]
    with subprocess.Popen(
        [*WITH_TRACEFS, tool, "record", "-q", "-o", path, *options, "--", *timed],
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr
        busy = sum(map(float, process.stderr.read().split()[-2:]))
        usage = os.wait4(process.pid, 0)[2]
    return Overhead(usage.ru_utime + usage.ru_stime - busy, bench.lost(path))


def peer_and_ours(bench: Bench) -> list[str]:
    return [bench.perf, bench.reperf, *filter(None, [bench.reperf.released])]


def compare_time_taken(bench: Bench, options: Command, window: Command) -> None:
    theirs, ours, *released = nanoseconds_per_sample(bench, peer_and_ours(bench), options, window)
    ours = beside(ours, released[0] if released else None)
    bench.table.compare("the time taken from the program, for a sample", theirs, ours, "ns", 1)


def compare_overheads(bench: Bench, options: Command, workload: Command) -> None:
    # Equal rings show the recorders' own costs.
    equal = ["-m", "512K", *options]
    tools = peer_and_ours(bench)
    turns = [[overhead(bench, tool, equal, workload) for tool in tools] for _ in range(3)]
    theirs, ours, *released = (
        Overhead(*(statistics.median(figures) for figures in zip(*tool))) for tool in zip(*turns)
    )
    if released:
        ours = Overhead(*(beside(own, other) for own, other in zip(ours, released[0])))
    table = bench.table
    table.compare(
        "the recorder's CPU time", theirs.recorder_cpu_seconds, ours.recorder_cpu_seconds, "s", 2
    )
    table.require("samples lost beyond perf's", ours.lost - theirs.lost, most=0)
    lost = sum(overhead(bench, bench.reperf, options, workload).lost for _ in range(5))
    table.require("samples lost in five runs with the default rings", lost, most=0)


def recorder(bench: Bench) -> None:
    sampled = ["-e", "cpu-clock", "-F", "20000", "--call-graph", "fp"]
    bench.table.start("Recording at 20 kHz with frame pointers")
    compare_time_taken(bench, ["-m", "512K", *sampled], ["spin", "250"])
    compare_overheads(bench, sampled, [bench.workload, "steps", "6000000000"])

    bench.table.start("Recording a storm of two million tracepoints")
    # A lost sample costs the program less, so these rings are large enough to lose none.
    compare_time_taken(bench, ["-m", "4M", *CALLS], ["call", "50000"])
    compare_overheads(bench, CALLS, [bench.workload, "calls", "909091"])

    path = bench.directory / "overhead.data"
    with subprocess.Popen(
        [bench.reperf, "record", "-q", "-o", "-", *sampled, bench.workload, "family", "3000"],
        stdout=subprocess.PIPE,
    ) as process, path.open("wb") as out:
        assert process.stdout
        while out.write(process.stdout.read(2**20)):
            time.sleep(0.5)
    bench.table.require("samples lost at 20 kHz behind stalls of 500 ms", bench.lost(path), most=0)
    path.unlink()


def top(bench: Bench) -> None:
    def cpu_seconds(tool: str) -> float:
        leader, terminal = os.openpty()
        with subprocess.Popen(
            [tool, "top", "--stdio", "-e", "cpu-clock", "-F", "4000"],
            stdin=terminal,
            stdout=subprocess.DEVNULL,
        ) as process:
            run([bench.workload, "family", "10000"])
            process.send_signal(signal.SIGINT)
            usage = os.wait4(process.pid, 0)[2]
        os.close(leader)
        os.close(terminal)
        return float(usage.ru_utime + usage.ru_stime)

    bench.table.start("Ten seconds of two busy CPUs at 4 kHz")
    ours = measure_both(cpu_seconds, bench.reperf, 3 if bench.released else 1)
    bench.table.compare("CPU time of `top`", cpu_seconds(bench.perf), ours, "s", 2)


def endurance(bench: Bench) -> None:
    def resident_megabytes(process: subprocess.Popen[bytes]) -> float:
        status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024

    def start(program: str, number: int) -> dict[str, subprocess.Popen[bytes]]:
        path = bench.directory / f"endurance.data-{number}"
        output = ["--switch-output=10s", "--switch-max-files=2", "-o", str(path)]
        everywhere = ["-a", "--call-graph", "fp", "-F", "20000"]
        processes = ["sh", "-c", 'while "$0" spin 1; do sleep 0.005; done', str(bench.workload)]
        commands = {
            "record --switch-output": ["record", "-q", *everywhere, *output],
            # It copies stacks, so it observes only the load, which it starts.
            "top -g": ["top", "--stdio", "-g", "--", "timeout", "660", *processes],
        }
        quiet = subprocess.DEVNULL
        return {
            name: subprocess.Popen([program, *words], stdin=quiet, stdout=quiet)
            for name, words in commands.items()
        }

    ours = start(bench.reperf, 0)
    released = start(bench.reperf.released, 1) if bench.reperf.released else {}
    processes = [*ours.values(), *released.values()]
    readings = []
    for _ in range(10):
        time.sleep(60)
        readings.append({process: resident_megabytes(process) for process in processes})
    bench.table.start("Peak RSS over ten minutes while processes come and go", "Minutes 1-5")
    for process in processes:
        process.terminate()
        process.wait()
    for name, process in ours.items():
        early, late = (max(each[process] for each in half) for half in (readings[:5], readings[5:]))
        if released:
            late = beside(late, max(each[released[name]] for each in readings[5:]))
        bench.table.compare(f"`{name}`, minutes 6-10", early, late, "MB", 0.9)
    for path in bench.directory.glob("endurance.data*"):
        path.unlink()
