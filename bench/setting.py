"""What all suites share: the programs, the recordings and the table."""

import os
import pathlib
import re
import shlex
import shutil
import statistics

from measuring import Command, Peer, Table, median_seconds, medians_in_turns, run, time_runs
from released import Program

FLAT = ["report", "--stdio", "--no-children", "-g", "none"]
GRAPH = ["report", "--stdio"]
CALLS = ["-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"]
# perf needs tracefs mounted, and nothing else should see that.
WITH_TRACEFS = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"',
    "sh",
]
ONE_COMPILE = f"g++ -std=c++20 -O2 -c {shlex.quote(str(pathlib.Path(__file__).with_name('template_heavy.cpp')))} -o /dev/null"
COMPILES = ["sh", "-c", f"{ONE_COMPILE} & {ONE_COMPILE}; wait"]


class Bench:
    def __init__(self, build: pathlib.Path, released: pathlib.Path | None, perf: str) -> None:
        # The peer is the newest perf. Earlier targets were set beside Debian's, which also records.
        self.perf = perf
        self.debian_perf = "perf"
        self.build = build
        self.released = released
        self.reperf = self.program("reperf")
        self.workload = str(build / "tests/workload")
        self.directory = build / "bench"
        self.directory.mkdir(exist_ok=True)
        self.table = Table(with_release=released is not None)

    def program(self, name: str) -> Program:
        program = Program(self.build / name)
        program.released = str(self.released / name) if self.released else None
        return program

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
                    self.debian_perf,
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
        return self.recording(name, ["-e", "cpu-clock", "-F", "40000", "-g", *extra], COMPILES)

    def copies_recording(self) -> pathlib.Path:
        options = ["-e", "cpu-clock", "--call-graph", "dwarf", "-F", "3000", "-m", "16M"]
        return self.recording("dwarf", options, COMPILES)

    def samples(self, path: pathlib.Path) -> int:
        text = run([self.reperf, "report", "--stats", "-i", str(path)])
        return int(re.findall(r"SAMPLE events: +(\d+)", text)[0])

    def lost(self, path: pathlib.Path) -> int:
        text = run([self.reperf, *FLAT, "--sort", "comm", "-i", str(path)])
        return int(re.findall(r"Total Lost Samples: (\d+)", text)[0])

    def describe(self, path: pathlib.Path) -> str:
        return f"{self.samples(path):,} samples, {path.stat().st_size / 2**20:.0f} MB"

    def race(
        self,
        work: str,
        words: Command,
        target: float | None,
        debian_target: float,
        perf_runs: int,
        our_runs: int = 20,
    ) -> None:
        theirs, debians, ours = medians_in_turns(
            ([self.perf, *words], perf_runs),
            ([self.debian_perf, *words], perf_runs),
            ([self.reperf, *words], our_runs),
        )
        self.table.compare(work, theirs, ours, "s", target, Peer(debians, debian_target))

    def race_cold(
        self, work: str, words: Command, path: pathlib.Path, peer: str | None = None
    ) -> None:
        """With neither the recording nor its binaries in the page cache, and no cache of ours."""
        listing = run([self.reperf, "buildid-list", "-i", str(path)])
        files = [name for name in re.findall(r" (/.*)", listing) if os.path.exists(name)]
        evict = 'for file; do dd "if=$file" iflag=nocache count=0 status=none; done'
        run(["sync", str(path)])
        theirs, ours = (
            statistics.median(
                time_runs([*tool, *words], runs, 0, ["sh", "-c", evict, "sh", str(path), *files])
            )
            for tool, runs in [
                ([peer or self.perf], 1),
                (["env", "XDG_CACHE_HOME=/dev/null", self.reperf], 5),
            ]
        )
        self.table.compare(f"{work}, from cold caches", theirs, ours, "s")

    def race_others(
        self, path: pathlib.Path, ours: float, samply_target: float | None = None
    ) -> None:
        """Times the other readers that are installed. They name fewer frames, or none."""
        perfparser = next(pathlib.Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None)
        if shutil.which("samply"):
            command = [
                "samply",
                "import",
                "--save-only",
                "-o",
                str(self.directory / "samply.json"),
                str(path),
            ]
            theirs = median_seconds(command, 3)
            self.table.compare("beside `samply import`", theirs, ours, "s", samply_target)
        if perfparser:
            command = [str(perfparser), "--input", str(path), "--output", "/dev/null"]
            self.table.compare("beside hotspot's perfparser", median_seconds(command, 1), ours, "s")
