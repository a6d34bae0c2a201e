"""The suite for `sched`."""

import pathlib

from measuring import medians_in_turns, run
from setting import WITH_TRACEFS, Bench

TURNS = pathlib.Path(__file__).parents[1] / "tests/workloads/turns.c"
EVENTS = "switch stat_runtime process_fork wakeup_new migrate_task waking"


def sched(bench: Bench) -> None:
    program = str(bench.directory / "turns")
    run(["cc", "-O2", "-pthread", str(TURNS), "-o", program])
    events = ",".join(f"sched:sched_{name}" for name in EVENTS.split())
    options = ["-a", "-R", "-c", "1", "-m", "8192", "-e", events]
    path = bench.recording("sched", options, [program, "pipe", "200000"], WITH_TRACEFS)
    bench.table.start(f"Two threads that wake each other: {bench.describe(path)}")
    for view in ("latency", "timehist"):
        words = ["sched", "-i", str(path), view]
        theirs, ours = medians_in_turns(([bench.perf, *words], 5), ([bench.reperf, *words], 15))
        bench.table.compare(f"`sched {view}`", theirs, ours, "s", 6)
