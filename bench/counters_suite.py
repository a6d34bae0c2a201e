"""What `kvm stat live --counters` costs. docs/performance.md has the method."""

import contextlib
import json
import os
import pathlib
import subprocess
import sys
import time
from typing import Iterator

from measuring import Command, run
from setting import Bench

VMS = 100
READINGS = 20
# Every vCPU exits between any two readings, so that none can be skipped.
TICK_MS = 200


@contextlib.contextmanager
def ticking_vms(program: pathlib.Path, kind_of_vcpu: str) -> Iterator[list[int]]:
    steps = ["vm", kind_of_vcpu, kind_of_vcpu, f"tick 0 {TICK_MS}", f"tick 1 {TICK_MS}"]
    with contextlib.ExitStack() as stack:
        pids = []
        for number in range(VMS):
            command = [str(program), "-name", f"guest-{number}"]
            pipe = subprocess.PIPE
            monitor = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            assert monitor.stdin and monitor.stdout
            for step in steps:
                os.write(monitor.stdin.fileno(), f"{step}\n".encode())
                assert monitor.stdout.readline() == b"done\n"
            pids.append(monitor.pid)
        yield pids


def cpu_nanos(pid: int) -> int:
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def percent_of_a_core(command: Command) -> float:
    """From the first table on, which leaves out the start."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as watch:
        assert watch.stdout and watch.stdout.readline()
        start, before = time.monotonic_ns(), cpu_nanos(watch.pid)
        while time.monotonic_ns() - start < (READINGS - 0.5) * 1e9:
            assert watch.stdout.readline()
        share = (cpu_nanos(watch.pid) - before) / (time.monotonic_ns() - start)
        watch.terminate()
        watch.stdout.read()
    return 100 * share


def counters(bench: Bench) -> None:
    if not os.access("/dev/kvm", os.W_OK) or os.uname().machine != "x86_64":
        print("bench: counters needs /dev/kvm on x86-64, and is left out", file=sys.stderr)
        return
    program = bench.directory / "stepped_vm"
    source = pathlib.Path(__file__).resolve().parents[1] / "tests/workloads/stepped_vm.c"
    run(["gcc", "-O1", "-pthread", str(source), "-o", str(program)])
    metrics = ["--prometheus", str(bench.directory / "counters.prom")]
    outputs: dict[str, Command] = {
        "each VM, as JSON": [],
        "each vCPU, as JSON and metrics": ["--by", "vcpu", *metrics],
    }

    bench.table.start(f"% of a core to read {VMS} VMs of 2 vCPUs once a second")
    for kind_of_vcpu, source_name in (("vcpu", "descriptors"), ("bare-vcpu", "debugfs")):
        with ticking_vms(program, kind_of_vcpu) as pids:
            live = [bench.reperf, "kvm", "stat", "live", "--counters", "--json"]
            live += ["-p", ",".join(map(str, pids))]
            rows = json.loads(run([*live, "-d", "9", "sleep", str(2 * TICK_MS / 1000)]))["rows"]
            assert len(rows) == VMS
            if any(row["exits"] is None for row in rows):
                print(f"bench: {source_name} cannot be read here, and is left out", file=sys.stderr)
                continue
            assert all(row["exits"] > 0 for row in rows)
            for work, options in outputs.items():
                cost = percent_of_a_core([*live, *options])
                bench.table.require(f"{work}, from {source_name}", cost, most=1)
