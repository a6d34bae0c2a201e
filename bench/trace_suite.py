"""`trace` beside the newest perf, on a recording and live."""

import json

from measuring import medians_in_turns, run
from setting import Bench

# perf mounts tracefs by itself, which nothing else should see.
PRIVATE_MOUNTS = ["unshare", "--mount"]
CALLS = 2_000_000


def trace(bench: Bench) -> None:
    perf = [*PRIVATE_MOUNTS, bench.perf, "trace"]
    path = bench.recording(
        "syscalls",
        ["-R", "-m", "64M", "-c", "1", "-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"],
        ["perf", "bench", "sched", "pipe", "-T", "-l", "125000"],
        PRIVATE_MOUNTS,
    )
    bench.table.start(f"System calls of two threads: {bench.describe(path)}")
    # The release has no `trace`, so a plain string keeps it out of the race.
    ours = [str(bench.build / "reperf"), "trace"]
    for work, words, target, perf_runs in (
        ("`trace -i -s`", ["-s", "-i", str(path)], 6, 5),
        ("`trace -i`", ["-i", str(path)], 25, 2),
    ):
        times = medians_in_turns(([*perf, *words], perf_runs), ([*ours, *words], 20))
        bench.table.compare(work, times[0], times[1], "s", target)

    command = ["--", bench.workload, "calls", str(CALLS)]
    times = medians_in_turns(([*perf, "-s", *command], 1), ([*ours, "-s", *command], 5))
    bench.table.compare("live `trace -s` on two million calls", times[0], times[1], "s", 3)
    rows = json.loads(run([*ours, "--json", *command]))["rows"]
    counted = sum(row["calls"] for row in rows if row["name"] == "getpgid")
    bench.table.require("calls that it missed", abs(CALLS - counted), most=0)
