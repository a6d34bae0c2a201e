"""Measures reperf beside perf. Run it through ./dev bench; docs/performance.md has the method."""

import argparse
import os
import pathlib
import re
import shlex
import struct
import subprocess
import sys
from typing import Callable

from measuring import Command, Table, median_seconds, peak_megabytes, run

FLAT = ["report", "--stdio", "--no-children", "-g", "none"]
GRAPH = ["report", "--stdio"]


class Bench:
    def __init__(self, build: pathlib.Path) -> None:
        self.reperf = str(build / "reperf")
        self.workload = str(build / "tests/workload")
        self.directory = build / "bench"
        self.directory.mkdir(exist_ok=True)
        self.table = Table()

    def recording(
        self, name: str, perf_options: Command, command: Command, wrapper: Command | None = None
    ) -> pathlib.Path:
        """A file recorded by perf, and kept for later runs on the same boot."""
        boot = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        path = self.directory / f"{name}-{boot}.data"
        if not path.exists():
            for stale in self.directory.glob(f"{name}-????????.data"):
                stale.unlink()
            run(
                [
                    *(wrapper or []),
                    "perf",
                    "record",
                    "-q",
                    *perf_options,
                    "-o",
                    f"{path}.part",
                    "--",
                    *command,
                ]
            )
            os.rename(f"{path}.part", path)
        return path

    def compile_recording(self, name: str = "compile", *extra: str) -> pathlib.Path:
        source = shlex.quote(str(pathlib.Path(__file__).with_name("template_heavy.cpp")))
        one = f"g++ -std=c++20 -O2 -c {source} -o /dev/null"
        return self.recording(
            name,
            ["-e", "cpu-clock", "-F", "40000", "-g", *extra],
            ["sh", "-c", f"{one} & {one}; wait"],
        )

    def describe(self, path: pathlib.Path) -> str:
        samples = re.findall(
            r"SAMPLE events: +(\d+)", run([self.reperf, "report", "--stats", "-i", str(path)])
        )
        return f"{int(samples[0]):,} samples, {path.stat().st_size / 2**20:.0f} MB"

    def race(
        self, work: str, words: Command, target: float | None, perf_runs: int, our_runs: int = 20
    ) -> None:
        theirs = median_seconds(["perf", *words], perf_runs, warmups=int(perf_runs > 1))
        self.table.compare(
            work, theirs, median_seconds([self.reperf, *words], our_runs), "s", target
        )


def analysis(bench: Bench) -> None:
    path = bench.compile_recording()
    source = ["-i", str(path)]
    bench.table.start(f"Two parallel compiles: {bench.describe(path)}")
    bench.race("`report --stdio --no-children -g none`", FLAT + source, 8, perf_runs=5)
    bench.race("`report --stdio`", GRAPH + source, 20, perf_runs=1, our_runs=10)
    theirs, ours = (peak_megabytes([tool, *GRAPH, *source]) for tool in ("perf", bench.reperf))
    bench.table.compare("`report --stdio`, peak RSS", theirs, ours, "MB", 4)
    bench.race("`script`", ["script", *source], 8, perf_runs=3)
    uncached = ["env", "XDG_CACHE_HOME=/dev/null", bench.reperf, *FLAT, *source]
    flat = median_seconds(["perf", *FLAT, *source], 3)
    bench.table.compare(
        "flat report, kernel symbols not yet cached", flat, median_seconds(uncached, 10), "s"
    )


def startup(bench: Bench) -> None:
    record = ["record", "-o", str(bench.directory / "true.data")]
    bench.table.start("Start-up, back to back")
    bench.race("`record true`", [*record, "true"], 40, perf_runs=5, our_runs=200)
    theirs = median_seconds(["perf", *record, "--no-bpf-event", "true"], 10)
    bench.table.compare(
        "`record true`, perf with `--no-bpf-event`",
        theirs,
        median_seconds([bench.reperf, *record, "true"], 200),
        "s",
    )
    bench.race("`stat true`", ["stat", "true"], 3, perf_runs=100, our_runs=200)


def repeat_samples(source: pathlib.Path, target: pathlib.Path, times: int) -> None:
    """Copies a one-event recording with each sample repeated: more samples, the same stacks."""
    data = source.read_bytes()
    start, size = struct.unpack_from("QQ", data, 40)
    features = int.from_bytes(data[72:104], sys.byteorder).bit_count()
    with target.open("wb") as out:
        out.write(data[:start])
        at = start
        while at < start + size:
            kind, _, length = struct.unpack_from("IHH", data, at)
            out.write(data[at : at + length] * (times if kind == 9 else 1))
            at += length
        growth = out.tell() - at
        for offset, length in struct.iter_unpack("QQ", data[at : at + 16 * features]):
            out.write(struct.pack("QQ", offset + growth, length))
        out.write(data[at + 16 * features :])
        out.seek(48)
        out.write(struct.pack("Q", size + growth))


def scaling(bench: Bench) -> None:
    small = bench.compile_recording()
    large = bench.directory / "tenfold.data"
    repeat_samples(small, large, 10)
    bench.table.start(
        f"Ten times the samples, the same stacks: {bench.describe(large)}", "Ten times the original"
    )
    for work, words in [
        ("flat report", FLAT),
        ("call-graph report", GRAPH),
        ("`script`", ["script"]),
    ]:
        once, tenfold = ([bench.reperf, *words, "-i", str(path)] for path in (small, large))
        bench.table.compare(work, 10 * median_seconds(once, 10), median_seconds(tenfold, 5), "s", 1)
        bench.table.compare(
            f"{work}, peak RSS", 10 * peak_megabytes(once), peak_megabytes(tenfold), "MB", 5
        )
    large.unlink()


def formats(bench: Bench) -> None:
    compressed = bench.compile_recording("compressed", "-z")
    bench.table.start(f"The compiles recorded with -z: {bench.describe(compressed)}")
    bench.race("flat report", [*FLAT, "-i", str(compressed)], 5, perf_runs=5)

    # perf needs tracefs mounted, and nothing else should see that.
    mounted = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tracefs none /sys/kernel/tracing; exec "$@"',
        "sh",
    ]
    options = ["-m", "64M", "-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"]
    calls = bench.recording("calls", options, [bench.workload, "calls", "455000"], mounted)
    bench.table.start(f"System-call tracepoints: {bench.describe(calls)}")
    bench.race("`script`", ["script", "-i", str(calls)], 4, perf_runs=3)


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

        def timed(tool: str, words: Command, runs: int = 30) -> float:
            return median_seconds([*limited, tool, *words, "--", "true"], runs)

        bench.table.start("Attaching to 2,000 idle threads under a soft limit of 1,024 descriptors")
        bench.table.compare(
            "`stat`, four software events", timed("perf", stat), timed(bench.reperf, stat), "s", 1.3
        )
        ours = timed(bench.reperf, record)
        bench.table.compare("`record`", timed("perf", record, 5), ours, "s", 6)
        bench.table.compare(
            "`record`, perf with `--no-bpf-event`",
            timed("perf", [*record, "--no-bpf-event"], 10),
            ours,
            "s",
        )

        bench.table.start("Serial against parallel opening", "reperf --jobs 1")
        single = ["stat", "-e", "task-clock", "-t", str(idle.pid)]
        for work, words, runs in [
            ("`stat`, 2,000 threads", stat, 30),
            ("`record`, 2,000 threads", record, 30),
            ("one event on one thread", single, 500),
        ]:
            bench.table.compare(
                work,
                timed(bench.reperf, [*words, "--jobs", "1"], runs),
                timed(bench.reperf, words, runs),
                "s",
            )


SUITES: list[Callable[[Bench], None]] = [analysis, startup, scaling, formats, attaching]


def main() -> int:
    names = [suite.__name__ for suite in SUITES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, required=True)
    parser.add_argument("suites", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(names):
        parser.error(f"no benchmark is called {unknown.pop()}; there are {', '.join(names)}")
    if os.geteuid() != 0:
        parser.error("perf needs root for these recordings: run sudo ./dev bench")

    # The targets are stated for two cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    bench = Bench(arguments.build)
    print(run(["perf", "--version"]).strip(), "and", run([bench.reperf, "--version"]).strip())
    for suite in SUITES:
        if suite.__name__ in (arguments.suites or names):
            suite(bench)
    if bench.table.missed:
        print(f"\nMissed: {'; '.join(bench.table.missed)}")
    return 1 if bench.table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
