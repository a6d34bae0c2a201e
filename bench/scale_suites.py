"""Suites on how reading scales: with cores, with the input, and to a large server's recording."""

import fcntl
import os
import pathlib
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from typing import Iterator

from measuring import Command, median_seconds, medians_in_turns, peak_megabytes, run
from setting import FLAT, GRAPH, Bench

SERVER_BINARIES = 2000
SERVER_MEGABYTES = 5120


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


def settle(path: pathlib.Path) -> None:
    """Writing it back would otherwise take a core during the measurement."""
    run(["sync", str(path)])


def percent_on_one_thread(command: Command, runs: int) -> float:
    """On two cores, the time in which one idles is twice the elapsed time less the CPU time."""
    shares = []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as own:
            usage = os.wait4(own.pid, 0)[2]
        shares.append(2 - (usage.ru_utime + usage.ru_stime) / (time.perf_counter() - start))
    return 100 * float(statistics.median(shares))


def scaling(bench: Bench) -> None:
    def measure(work: str, once: Command, tenfold: Command) -> None:
        table = bench.table
        table.start(work, "One job; ten times the original")
        one, two = medians_in_turns(([*once, "--jobs", "1"], 25), ([*once, "--jobs", "2"], 25))
        table.compare(f"{work}: two jobs", one, two, "s", 1.8)
        short, long = medians_in_turns((once, 10), (tenfold, 5))
        table.compare(f"{work}: ten times the input", 10 * short, long, "s", 1)
        table.compare(
            f"{work}: its peak RSS", 10 * peak_megabytes(once), peak_megabytes(tenfold), "MB", 5
        )
        share = percent_on_one_thread(tenfold, 5)
        table.require(f"{work}: its time on one thread, percent", share, most=5)

    large = bench.directory / "tenfold.data"
    with_chains = {"Flat report": FLAT, "Call-graph report": GRAPH, "`script`": ["script"]}
    with_copies = {"Report on stack copies": [*GRAPH, "--no-inline"]}
    for small, works in [
        (bench.compile_recording(), with_chains),
        (bench.copies_recording(), with_copies),
    ]:
        repeat_samples(small, large, 10)
        settle(large)
        for work, words in works.items():
            measure(work, *([bench.reperf, *words, "-i", str(path)] for path in (small, large)))

    small = bench.directory / "kvm.data"
    for path, millions in [(small, 4), (large, 40)]:
        run([str(bench.program("bench/kvm_events")), str(path), str(millions)])
    measure(
        "`kvm stat report`",
        *([bench.reperf, "kvm", "-i", str(path), "stat", "report"] for path in (small, large)),
    )
    small.unlink()
    large.unlink()


def installed_binaries() -> Iterator[str]:
    """This machine's programs and libraries, each once, with the most common libraries first."""
    seen = set()
    libraries = f"/usr/lib/{os.uname().machine}-linux-gnu"
    own_kind = pathlib.Path(sys.executable).read_bytes()[:20]
    for top in (libraries, "/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/lib"):
        for path in sorted(pathlib.Path(top).rglob("*")):
            if path.is_symlink() or not path.is_file() or "debug" in path.parts:
                continue
            with path.open("rb") as file:
                head = file.read(20)
            is_loadable = len(head) == 20 and struct.unpack_from("H", head, 16)[0] in (2, 3)
            is_native = (head[:6], head[18:]) == (own_kind[:6], own_kind[18:])
            if is_loadable and is_native and path.stat().st_ino not in seen:
                seen.add(path.stat().st_ino)
                yield str(path)


def watch_browser(command: Command) -> tuple[float, float, int, float]:
    """Seconds to the first rows and to the last, the pictures with rows, and the peak megabytes."""
    leader, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
    pictures: list[float] = []
    start = time.perf_counter()
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command],
        stdin=terminal,
        stdout=terminal,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "TERM": "xterm"},
    ) as browser:
        status = pathlib.Path(f"/proc/{browser.pid}/status")
        first = b""
        while True:
            if select.select([leader], [], [], 1)[0]:
                pictures.append(time.perf_counter() - start)
                while select.select([leader], [], [], 0.02)[0]:
                    drawn = os.read(leader, 1 << 16)
                    first += drawn if len(pictures) == 1 else b""
            # Only for keys does it sleep with no other thread.
            elif re.search(r"State:\s+[SZ].*Threads:\s+1\n", status.read_text(), re.S):
                break
        os.write(leader, b"q")
        peak = os.wait4(browser.pid, 0)[2].ru_maxrss / 1024
    os.close(leader)
    os.close(terminal)
    assert b"[.]" in first, "the first picture has no rows"
    return pictures[0], pictures[-1], len(pictures), peak


def server(bench: Bench) -> None:
    binaries = [path for path, _ in zip(installed_binaries(), range(SERVER_BINARIES))]
    small, large = (bench.directory / f"server-{name}.data" for name in ("small", "large"))
    for path, megabytes in [(small, SERVER_MEGABYTES // 10), (large, SERVER_MEGABYTES)]:
        run([str(bench.build / "bench/server_recording"), str(path), str(megabytes), *binaries])
    table = bench.table
    table.start(
        f"256 CPUs, 20,000 threads, {len(binaries):,} binaries: {bench.describe(large)}",
        "A tenth of it, times ten",
    )
    growth = large.stat().st_size / small.stat().st_size
    # The release would take more memory than many machines have.
    ours = str(bench.reperf)
    for work, words in [
        ("flat report", FLAT),
        ("call-graph report", GRAPH),
        ("`script`", ["script"]),
    ]:
        tenth, whole = ([ours, *words, "-i", str(path)] for path in (small, large))
        table.compare(work, growth * median_seconds(tenth, 3), median_seconds(whole, 1), "s", 1)
        table.require(f"{work}, peak RSS, MB", peak_megabytes(whole), most=1024)
    first, last, pictures, peak = watch_browser([ours, "report", "-i", str(large)])
    table.require("the browser's first rows, seconds", first, most=1)
    table.require("its pictures until all is read", pictures, least=3)
    table.require("its last, seconds", last)
    table.require("its peak RSS, MB", peak, most=1024)
    small.unlink()
    large.unlink()
