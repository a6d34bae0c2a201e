"""Suites that read recordings."""

import pathlib
import random
import re
import struct
import sys
from typing import Iterable

from measuring import Peer, median_seconds, medians_in_turns, peak_megabytes, run
from released import measure_both
from setting import CALLS, COMPILES, FLAT, GRAPH, WITH_TRACEFS, Bench

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/cli"))
import browser  # noqa: E402
import construct  # noqa: E402
import construct_details as details  # noqa: E402


def analysis(bench: Bench) -> None:
    path = bench.compile_recording()
    source = ["-i", str(path)]
    bench.table.start(f"Two parallel compiles: {bench.describe(path)}")
    race = bench.race
    race("`report --stdio --no-children -g none`", FLAT + source, 25, 8, perf_runs=5)
    race("`report --stdio`", GRAPH + source, 60, 20, perf_runs=1, our_runs=10)
    bench.race_others(path, median_seconds([bench.reperf, *GRAPH, *source], 3))
    theirs, debians, ours = (
        peak_megabytes([tool, *GRAPH, *source])
        for tool in (bench.perf, bench.debian_perf, bench.reperf)
    )
    bench.table.compare("`report --stdio`, peak RSS", theirs, ours, "MB", debian=Peer(debians, 4))
    race("`script`", ["script", *source], 35, 8, perf_runs=5)
    uncached = ["env", "XDG_CACHE_HOME=/dev/null", bench.reperf, *FLAT, *source]
    theirs, ours = medians_in_turns(([bench.perf, *FLAT, *source], 3), (uncached, 10))
    bench.table.compare("flat report, kernel symbols not yet cached", theirs, ours, "s")
    for work, words in [
        ("flat report", FLAT),
        ("call-graph report", GRAPH),
        ("`script`", ["script"]),
    ]:
        bench.race_cold(work, words + source, path)


def formats(bench: Bench) -> None:
    compressed = bench.compile_recording("compressed", "-z")
    bench.table.start(f"The compiles recorded with -z: {bench.describe(compressed)}")
    bench.race("flat report", [*FLAT, "-i", str(compressed)], None, 5, perf_runs=5)

    calls = bench.recording(
        "calls", ["-m", "64M", *CALLS], [bench.workload, "calls", "455000"], WITH_TRACEFS
    )
    bench.table.start(f"System-call tracepoints: {bench.describe(calls)}")
    bench.race("`script`", ["script", "-i", str(calls)], None, 4, perf_runs=3)


def kvm(bench: Bench) -> None:
    generator, path = bench.program("bench/kvm_events"), bench.directory / "kvm.data"
    run([generator, str(path)])
    words = ["kvm", "-i", str(path), "stat", "report"]
    bench.table.start(f"Constructed KVM exits and entries: {bench.describe(path)}")
    bench.race("`kvm stat report`", words, None, 12, perf_runs=5)
    bench.race("`kvm stat report --vcpu 1`", [*words, "--vcpu", "1"], None, 5, perf_runs=5)
    bench.race_cold("`kvm stat report`", words, path, bench.debian_perf)
    rate = measure_both(
        lambda program: float(run(["taskset", "-c", "0", program])) / 1e6, generator, 3
    )
    bench.table.require("live path on one core, million events a second", rate, least=5)
    path.unlink()


def breakdown(bench: Bench) -> None:
    path = bench.directory / "schedule.data"
    report = [str(bench.reperf), "kvm", "-i", str(path), "stat", "report"]
    for millions, runs in [(4, 20), (40, 5)]:
        run([str(bench.program("bench/kvm_schedule")), str(path), str(millions)])
        bench.table.start(f"Constructed exits on an overcommitted host: {bench.describe(path)}")
        for words in (["--breakdown"], ["--breakdown", "--by", "vcpu,device", "--percentiles"]):
            rate = millions / median_seconds([*report, *words], runs)
            bench.table.require(f"`{' '.join(words)}`, million events a second", rate, least=10)
        bench.table.require("its peak RSS, MB", peak_megabytes([*report, "--breakdown"]), most=200)
        for first in (list[str](), ["--breakdown"]):
            for choice in (["--vcpu", "1"], ["--vm", "101"]):
                whole, part = medians_in_turns(
                    ([*report, *first], runs), ([*report, *first, *choice], runs)
                )
                work = f"`{' '.join(first + choice)}`, time beside that of all VMs"
                bench.table.require(work, part / whole, most=0.85)
    path.unlink()


def dwarf(bench: Bench) -> None:
    options = ["-e", "cpu-clock", "--call-graph", "dwarf"]
    path = bench.copies_recording()
    words = [*GRAPH, "--no-inline", "-i", str(path)]
    bench.table.start(f"The compiles with stack copies: {bench.describe(path)}")
    bench.race("`report --stdio --no-inline`", words, 45, 20, perf_runs=2, our_runs=10)
    bench.race_others(path, median_seconds([bench.reperf, *words], 10), samply_target=7)
    bench.race_cold("the report", words, path)
    bench.table.require("its peak RSS, MB", peak_megabytes([bench.reperf, *words]), most=200)
    theirs, ours = (
        run([tool, "script", "--no-inline", "-F", "ip,sym", "-i", str(path)]).count(" main\n")
        for tool in (bench.debian_perf, bench.reperf)
    )
    bench.table.require("stacks that reach main, beyond perf's", ours - theirs, least=0)

    small = bench.directory / "small.data"

    def bytes_per_sample(program: str) -> float:
        run([program, "record", "-q", "-z", *options, "-F", "1000", "-o", str(small), *COMPILES])
        lost[program] = bench.lost(small)
        return small.stat().st_size / bench.samples(small)

    lost: dict[str, int] = {}
    plain, size = path.stat().st_size / bench.samples(path), measure_both(
        bytes_per_sample, bench.reperf
    )
    bench.table.compare("bytes per sample with `-z`, beside plain perf", plain, size, "B", 30)
    bench.table.require("samples lost at 1 kHz", lost[bench.reperf], most=0)


def inlines(bench: Bench) -> None:
    subject = [
        str(bench.build.parent / "profiling/reperf"),
        *GRAPH,
        "-i",
        str(bench.compile_recording()),
    ]
    for stale in bench.directory.glob("inlines-*.data"):
        stale.unlink()
    path = bench.recording(
        "inlines",
        ["-e", "cpu-clock", "-F", "3000", "-m", "16M", "--call-graph", "dwarf"],
        ["sh", "-c", '"$@" >/dev/null', "sh", *subject],
    )
    bench.table.start(f"reperf itself, with full debug information: {bench.describe(path)}")
    bench.race("`report --stdio`", [*GRAPH, "-i", str(path)], None, 20, perf_runs=1, our_runs=5)


def names(bench: Bench) -> None:
    options = ["-e", "cpu-clock", "-F", "3000", "-m", "16M", "--call-graph", "dwarf"]
    many = bench.recording(
        "many", options, ["sh", "-c", f"for run in $(seq 500); do {bench.workload} spin 4; done"]
    )
    one = bench.recording("one", options, [bench.workload, "spin", str(bench.samples(many) // 3)])
    bench.table.start(f"Many processes and functions: {bench.describe(many)}", "One long run")
    long, short = medians_in_turns(
        *(([bench.reperf, *GRAPH, "--no-inline", "-i", str(path)], 10) for path in (one, many))
    )
    bench.table.compare("report on 500 short runs", long, short, "s")

    dump = bench.directory / "jit-77.dump"
    with dump.open("wb") as out:
        out.write(struct.pack("IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 77, 0, 0))
        for index in range(175_000):
            body = struct.pack(
                "IIQQQQ", 77, 77, 0, 0x10000 + 512 * (index * 7919 % 150_000), 400, index
            )
            body += f"JS:*function{index} /srv/app/module{index % 900}.js:1:1".encode() + bytes(401)
            out.write(struct.pack("IIQ", 0, 16 + len(body), index) + body)
    records = construct.mapping(0x1000, 0x1000, "/jit-77.dump") + construct.sample(10**6, 0x10004)
    (bench.directory / "jit.data").write_bytes(construct.file(records))
    command = [
        bench.reperf,
        *FLAT,
        "--symfs",
        str(bench.directory),
        "-i",
        str(bench.directory / "jit.data"),
    ]
    assert "JS:*function" in run(command)
    bench.table.require("jitdump of 175,000 functions, seconds", median_seconds(command, 5), most=1)
    dump.unlink()


def exports(bench: Bench) -> None:
    source = ["-i", str(bench.compile_recording())]
    bench.table.start("Exports of the compiles", "`perf script`")
    export = [bench.reperf, "export", *source, "-o"]
    theirs, debians, folded, html = medians_in_turns(
        ([bench.perf, "script", *source], 3),
        ([bench.debian_perf, "script", *source], 3),
        ([*export, str(bench.directory / "profile.folded")], 10),
        ([*export, str(bench.directory / "profile.html")], 10),
    )
    bench.table.compare("`export --format folded`", theirs, folded, "s", debian=Peer(debians, 8))
    bench.table.compare("`export --format html`", theirs, html, "s", debian=Peer(debians, 8))
    pages: dict[str, pathlib.Path] = {}

    def megabytes(program: str) -> float:
        pages[program] = bench.directory / f"profile-{len(pages)}.html"
        run([program, "export", *source, "-o", str(pages[program])])
        return pages[program].stat().st_size / 1e6

    def seconds_to_picture(program: str) -> float:
        with browser.page(pages[program]) as page:
            return float(page.evaluate("document.body.dataset.ready / 1000"))

    bench.table.require("the page, MB", measure_both(megabytes, bench.reperf), most=10)
    seconds = measure_both(seconds_to_picture, bench.reperf, 5)
    bench.table.require("the page's first picture, seconds", seconds, most=2)


def accesses(bench: Bench) -> None:
    """Constructed samples in the functions and variables of reperf's own binary."""
    program, base = pathlib.Path(bench.reperf).resolve(), 0x5000_0000_0000
    if struct.unpack_from("H", program.read_bytes(), 16)[0] == 2:  # ET_EXEC
        base = 0
    # The longest names would make every row thousands of columns wide.
    listing = run(["nm", "--print-size", "--demangle", str(program)])
    symbols = re.findall(r"^(\w+) (\w+) (\w) .{1,60}$", listing, re.M)
    code, data = (
        [(base + int(start, 16), int(size, 16)) for start, size, kind in symbols if kind in kinds]
        for kinds in ("tT", "dDbB")
    )
    choose = random.Random(1)

    def addresses(among: list[tuple[int, int]], count: int) -> list[int]:
        return [
            start + choose.randrange(size or 1) for start, size in choose.choices(among, k=count)
        ]

    path, heap = bench.directory / "accesses.data", 0x6000_0000_0000
    start = details.loaded(program, base)
    start += details.mapping(heap, 1 << 30, "[heap]", heap)

    def write(attribute: bytes, samples: Iterable[bytes]) -> list[str]:
        records = (sample + construct.ROUND * (n % 1000 == 0) for n, sample in enumerate(samples))
        path.write_bytes(construct.file(start + b"".join(records), attribute))
        return ["-i", str(path)]

    sites = addresses(choose.sample(code, 500), 5000)
    touched = addresses(data, 2000) + addresses([(heap, 1 << 30)], 20_000)
    levels = [
        details.source(lvl=2 | bit, lvl_num=number, snoop=2, tlb=0x1A)
        for bit, number in [(0x8, 1), (0x10, 12), (0x20, 2), (0x40, 3), (0x80, 13)]
    ]
    loads = (
        details.Access(
            choose.choice(sites),
            choose.choice(touched),
            choose.choice(levels),
            (30 + int(choose.expovariate(0.01)), 0, 0),
        ).sample(time)
        for time in range(1, 500_001)
    )
    source = write(details.attr(details.ACCESS), loads)
    bench.table.start(f"Constructed loads, nearly all distinct: {bench.describe(path)}")
    bench.race(
        "`mem report`", ["mem", "report", "--stdio", *source], None, 3, perf_runs=1, our_runs=3
    )
    by_level = [*GRAPH, "--mem-mode", "--sort", "mem,sym,dso_daddr", *source]
    bench.race("`mem report --sort mem,sym,dso_daddr`", by_level, None, 5, perf_runs=3)

    branches = [
        details.Branch(site, choose.choice(sites), 2, choose.randrange(9)) for site in sites * 4
    ]
    starts = (choose.randrange(len(branches) - 32) for _ in range(100_000))
    source = write(
        details.attr(details.HEAD | details.BRANCH_STACK, details.ANY_BRANCH),
        (
            details.branch_sample(time, branches[at].target, branches[at : at + 32])
            for time, at in enumerate(starts, 1)
        ),
    )
    bench.table.start(f"Constructed stacks of 32 branches: {bench.describe(path)}")
    bench.race("`report -b`", [*GRAPH, "-b", *source], None, 5, perf_runs=3, our_runs=10)
    words = ["script", "-F", "brstacksym", *source]
    bench.race("`script -F brstacksym`", words, None, 5, perf_runs=1, our_runs=5)
    path.unlink()
