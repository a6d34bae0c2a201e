"""Measures reperf beside perf. Run it through ./dev bench; docs/performance.md has the method."""

import argparse
import os
import pathlib
import sys

from agent_suite import agent
from compare_suite import compare
from counters_suite import counters
from fleet_suite import fleet
from measuring import run
from reading_suites import (
    accesses,
    analysis,
    breakdown,
    dwarf,
    exports,
    formats,
    inlines,
    kvm,
    names,
)
from running_suites import attaching, endurance, latency, recorder, startup, top
from scale_suites import scaling, server
from sched_suite import sched
from setting import Bench
from stack_suites import stacks
from trace_suite import trace
from wall_suite import wall

SUITES = [
    analysis,
    startup,
    scaling,
    server,
    formats,
    accesses,
    attaching,
    kvm,
    counters,
    breakdown,
    latency,
    recorder,
    stacks,
    dwarf,
    inlines,
    names,
    exports,
    sched,
    trace,
    wall,
    top,
    compare,
    endurance,
    agent,
    # Last, since a smaller machine kills DuckDB in its last row.
    fleet,
]


def main() -> int:
    known = [suite.__name__ for suite in SUITES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, required=True)
    parser.add_argument("--perf", required=True, help="the newest perf")
    parser.add_argument(
        "--released", type=pathlib.Path, help="a release's build, to run beside ours"
    )
    parser.add_argument("suites", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"no benchmark is called {unknown.pop()}; there are {', '.join(known)}")
    if os.geteuid() != 0:
        parser.error("perf needs root for these recordings: run sudo ./dev bench")

    # The targets are stated for two cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    bench = Bench(arguments.build, arguments.released, arguments.perf)
    tools = (bench.perf, bench.debian_perf, bench.reperf)
    print(", ".join(run([tool, "--version"]).strip() for tool in tools))
    for suite in SUITES:
        if suite.__name__ in (arguments.suites or known):
            suite(bench)
    if bench.table.missed:
        print(f"\nMissed: {'; '.join(bench.table.missed)}")
    return 1 if bench.table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
