"""`agent`: what it costs on a busy machine, and whether it grows.

It copies stacks, so it observes only a cgroup that holds the load, which fills both cores. The
records of tasks and mappings come from the whole machine all the same.
"""

import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import time
from typing import Iterator

from duckdb_tools import provide_duckdb
from measuring import run
from setting import ONE_COMPILE, Bench

BUSY_SECONDS = 120
# Of $1 processes, each $4th is a copy of $2 in the folder $3, which is deleted afterwards.
PROCESSES = """
i=0
while [ $i -lt $1 ]; do
  i=$((i + 1))
  [ $((i % $4)) -ne 0 ] && /bin/true && continue
  cp "$2" "$3/$$-$i"; "$3/$$-$i" spin 5; rm "$3/$$-$i"
done"""


@contextlib.contextmanager
def own_cgroup() -> Iterator[pathlib.Path]:
    mounts = [line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines()]
    roots = [each[1] for each in mounts if each[2] == "cgroup" and "perf_event" in each[3]]
    roots += [each[1] for each in mounts if each[2] == "cgroup2"]
    folder = pathlib.Path(roots[0], f"reperf-bench-{os.getpid()}")
    folder.mkdir()
    try:
        yield folder
    finally:
        while (folder / "cgroup.procs").read_text():
            time.sleep(0.1)
        folder.rmdir()


def within(cgroup: pathlib.Path, *command: str) -> list[str]:
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec "$@"', str(cgroup), *command]


@contextlib.contextmanager
def running_agent(bench: Bench, cgroup: pathlib.Path, *options: str) -> Iterator[int]:
    """Its process id, once it has started."""
    folder = bench.directory / "agent"
    shutil.rmtree(folder, ignore_errors=True)
    words = ["--to", f"{folder}/store", "--spool", f"{folder}/spool", "--cgroup", cgroup.name]
    command = [str(bench.build / "reperf"), "agent", *words, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            greeting = process.stderr.readline()
            assert "Making a profile" in greeting, greeting
            yield process.pid
        finally:
            process.terminate()
    assert process.returncode == 0 and list(folder.glob("store/*/*.parquet"))


def megabytes(pid: int, field: str) -> float:
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def descriptors(pid: int, own_programs: pathlib.Path) -> int:
    """Without the files of the machine's other programs, which it holds while those run."""
    targets = []
    for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    own = (str(own_programs.resolve()), "/proc/", "/sys/", "/memfd:")
    return sum(target.startswith(own) or not target.startswith("/") for target in targets)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, even those that have ended. This is what clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def agent(bench: Bench) -> None:
    def processes(count: int, per_new_program: int) -> list[str]:
        words = (count, bench.workload, bench.directory, per_new_program)
        return ["sh", "-c", PROCESSES, "sh", *map(str, words)]

    if not provide_duckdb("agent"):
        return
    bench.table.start("The agent, with its defaults and a directory as the store", "")
    with own_cgroup() as cgroup, running_agent(bench, cgroup) as pid:
        before, start = cpu_seconds(pid), time.monotonic()
        loads = [["sh", "-c", f"while {ONE_COMPILE}; do :; done"], processes(10**9, 1000)]
        limit = ["timeout", str(BUSY_SECONDS + 1)]
        for load in [subprocess.Popen(within(cgroup, *limit, *each)) for each in loads]:
            load.wait()
        share = (cpu_seconds(pid) - before) / (time.monotonic() - start)
        work = "beside compiles and a storm of processes"
        bench.table.require(f"% of one core {work}", 100 * share, most=1)
        bench.table.require("its peak RSS in MB", megabytes(pid, "VmHWM"), most=150)

    with own_cgroup() as cgroup, running_agent(bench, cgroup, "--interval", "2") as pid:

        def size_after(count: int) -> tuple[float, int]:
            run(within(cgroup, *processes(count, 100)))
            # Ended programs are forgotten once a minute, by the clock of the samples.
            for _ in range(70):
                run(within(cgroup, bench.workload, "spin", "100"))
                time.sleep(0.9)
            return megabytes(pid, "VmRSS"), descriptors(pid, bench.directory)

        early, late = size_after(10_000), size_after(90_000)
        bench.table.require("RSS in MB after 10,000 processes", early[0], most=150)
        # The allocator's own state varies by a few percent.
        bench.table.require("after 100,000", late[0], most=round(1.03 * early[0], 1))
        bench.table.require("descriptors that it gained", late[1] - early[1], most=10)
