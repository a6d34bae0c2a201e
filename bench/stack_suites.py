"""What unwinding while recording gives, and what it costs."""

import os
import pathlib
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile

from measuring import Command, run
from setting import ONE_COMPILE, Bench

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
STARTED = re.compile(r";(main|__libc_start_main|_dl_start)\b")


def record_compile(bench: Bench, prefix: Command) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        reperf = shutil.copy(bench.reperf, folder)
        *compiler, source, _, _ = shlex.split(ONE_COMPILE)
        compile_copy = [*compiler, shutil.copy(source, folder), "-o", os.devnull]
        timed = ["bash", "-c", 'TIMEFORMAT="%3U %3S"; time "$@"', "bash", *compile_copy]
        home = ["env", f"HOME={folder}"]
        path = pathlib.Path(folder, "perf.data")
        # The first run fills the build-id cache.
        for command in (["g++", "-E", "-xc++", os.devnull, "-o", os.devnull], timed):
            record = [*prefix, *home, reperf, "record", "-q", "-g", "-o", str(path), *command]
            with subprocess.Popen(record, stderr=subprocess.PIPE) as process:
                assert process.stderr
                times = process.stderr.read().split()[-2:]
                usage = os.wait4(process.pid, 0)[2]
        busy = sum(map(float, times))
        os.chown(path, 0, 0)
        folded = run([*home, reperf, "export", "-i", str(path), "--format", "folded", "-o", "-"])
        rows = [line.rsplit(" ", 1) for line in folded.splitlines()]
        # An ordinary user's samples of the kernel have no stacks at all.
        weights = {stack: int(count) for stack, count in rows if "not sampled" not in stack}
        whole = sum(count for stack, count in weights.items() if STARTED.search(stack))
        samples = bench.samples(path)
        table = bench.table
        table.require("whole stacks, percent", 100 * whole / sum(weights.values()), least=98)
        table.require("samples lost, percent", 100 * bench.lost(path) / samples, most=0.1)
        table.require("bytes for a sample", path.stat().st_size / samples, most=500)
        own = usage.ru_utime + usage.ru_stime - busy
        table.require(
            "the recorder's CPU time, percent of the compiler's", 100 * own / busy, most=5
        )


def stacks(bench: Bench) -> None:
    users: dict[str, Command] = {"root": [], "an ordinary user": NOBODY}
    for user, prefix in users.items():
        bench.table.start(f"`record -g` on g++, as {user}")
        record_compile(bench, prefix)

    def interruption(*options: str) -> float:
        path = str(bench.directory / "interruptions.data")
        program = str(bench.build / "bench/interruptions")
        return float(run([bench.reperf, "record", "-q", "-o", path, *options, program])) / 1e9

    bench.table.start("The time for which a sample interrupts", "`--call-graph fp`")
    turns = [(interruption("--call-graph", "fp"), interruption("-g")) for _ in range(7)]
    by_frame_pointers, unwound = (statistics.median(own) for own in zip(*turns))
    bench.table.compare("`-g`", by_frame_pointers, unwound, "s", 1 / 1.3)
