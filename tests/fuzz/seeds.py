"""Makes starting inputs for the fuzzers."""

import argparse
import hashlib
import lzma
import pathlib
import re
import struct
import subprocess
import sys
import tarfile

TESTS = pathlib.Path(__file__).parents[1]
sys.path.append(str(TESTS / "cli"))

LARGEST = 64 * 1024
TRACEPOINTS = (
    "sched:sched_switch,kmem:kmalloc,kmem:mm_page_alloc,sock:inet_sock_set_state,raw_syscalls:*"
)
PERF_OPTIONS = [
    "record -g",
    "record -z -g -c 100000",
    "record --call-graph dwarf,512 -c 100000",
    "record -d -W -I --user-regs --switch-events -e faults -c 20",
    "record -e {cpu-clock,faults}:S -c 100000",
    f"record -c 20 -e {TRACEPOINTS}",
    "stat record -e task-clock,cs",
    "trace record",
    "lock record",
]
DWARF_FLAGS = ["-g -c", "-gdwarf-4", "-gdwarf-5 -fno-asynchronous-unwind-tables"]
TEXTS = {
    "syntax": [
        "g{cycles:upp,cs/period=3,name='a'/k}:SW,msr/tsc/,mem:0x10/8:rw,LLC-loads,r1a",
        "0-3,7",
        "1.5,2 3,",
        "10%/2,0%-5%",
        "sw:+pid,-tid",
        "+{comm,dso},sym,overhead_sys,weight",
        '[report]\n\tchildren = "a;b" # c\n[x "Y.z"]\nk = v\\\n\\tw\n',
        "1000-2000 r-xp 0 fe:00 12 /a",
        r"max(a\-b / 1e-6, d_ratio(cpu@c\,cmask\=1@, source_count(u))) if a > 1 | #smt_on else -a % 3",
        "GenuineIntel-6-(8F|55)-[0-8]",
        '[{"MetricName":"m","MetricExpr":"n+a","MetricThreshold":"m>1","ScaleUnit":"100%"},'
        '{"MetricName":"n","MetricExpr":"#slots"},{"EventName":"a","EventCode":"0x1,2","UMask":3}]',
        '{"Metrics":[{"MetricName":"M","LegacyName":"l","Category":"TMA","Formula":"a/b","Events":'
        '[{"Name":"E:c1:SUP","Alias":"a"}],"Constants":[{"Name":"20","Alias":"b"}],"Threshold":'
        '{"Formula":"a>1","ThresholdMetrics":[{"Alias":"a","Value":"l"}]}}]}',
        '{"events":{"E":{"code":"0x1"}},"metrics":{"m":{"formula":"E*2","units":"percent"}},'
        '"groups":{"metrics":{"G":{"metrics":["m"]}}}}',
    ],
    "symbols": [
        "ffffffff81000000 T _text\nffffffff81000100 t _ZN1a1bEv\nffffffffc0001000 t poll\t[kvm]\n",
        "_ZN1AIJicEE1fITk1CiQ1CIT_EEEvDpT_",
    ],
}


def released_recordings() -> list[bytes]:
    with tarfile.open(TESTS / "released/0.1.0/stored.tar.xz") as archive:
        members = [archive.extractfile(each) for each in archive if each.name.endswith(".data")]
        return [member.read() for member in members if member]


def constructed_recordings() -> list[bytes]:
    from construct import file, kernel_mapping
    from construct_details import ANY_BRANCH, BRANCH_STACK, HEAD, Branch, attr, branch_sample
    from construct_exits import Exits, every_phase
    from construct_locks import Lockdep
    from construct_sched import Schedule, four_threads
    from construct_sharing import L1_STORE, LOCAL_HITM, Accesses

    locks = Lockdep()
    for time, step in enumerate(("acquire", "contended", "acquired", "release")):
        locks.step(step, 100 * time, 11, "inode", 0x10)
    accesses = Accesses(chains=True)
    accesses.mapping(100, 0x1000, 0x1000, "/data")
    for tid, source in enumerate((LOCAL_HITM, L1_STORE)):
        accesses.access(source, 0x1000 + 8 * tid, 0x2000, 100 + tid, cpu=2 * tid, physical=64)
    text = 0xFFFFFFFF81000000
    branches = branch_sample(1, text, [Branch(text + 9, text, cycles=3)] * 3)
    return [
        four_threads(Schedule()).file(),
        locks.file(),
        every_phase(Exits()).file(),
        accesses.file(),
        file(kernel_mapping(text, 0x1000) + branches, attr(HEAD | BRANCH_STACK, ANY_BRANCH)),
    ]


def constructed_dumps() -> list[bytes]:
    from construct_guest import ARM_TEXT, FORMS, core, few_symbols, ram

    dumps = [ram(few_symbols(), form) for form in FORMS]
    return [*dumps, core({1 << 30: ram(few_symbols(ARM_TEXT), base=1 << 30)})]


def constructed_jitdump() -> bytes:
    """A function is loaded at address 16, and then moved to 32."""
    header = struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    # Each record starts with its type, size, time, pid and tid.
    load = struct.pack("<IIQIIQQQQ8s", 0, 64, 1, 0, 0, 16, 16, 4, 1, b"one")
    move = struct.pack("<IIQIIQQQQQ", 1, 64, 2, 0, 0, 32, 16, 32, 4, 1)
    return header + load + move


def perfs_recordings(scratch: pathlib.Path) -> list[bytes]:
    """Whatever this user may not record is left out."""
    # As root, perf mounts tracefs by itself, which nothing else should see.
    may_mount = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    perf = ["unshare", "--mount", "perf"] if may_mount else ["perf"]
    files = []
    for options in PERF_OPTIONS:
        for output in (str(scratch), "-"):
            done = subprocess.run(
                [*perf, *options.split(), "-o", output, "true"], capture_output=True
            )
            files += [] if done.returncode else [done.stdout or scratch.read_bytes()]
    return files


def unusual_dwarf(source: pathlib.Path, program: pathlib.Path) -> list[bytes]:
    """A bare .eh_frame, zstd sections, and programs that hold their own .dwo or .dwp."""

    def run(*words: str | pathlib.Path) -> None:
        subprocess.run(words, check=True, cwd=program.parent)

    program = program.resolve()
    part = program.with_suffix(".part")
    run("objcopy", "--dump-section", f".eh_frame={part}", program)
    files = [part.read_bytes()]
    run("objcopy", "--compress-debug-sections=zstd", program)
    files.append(program.read_bytes())
    for version, suffix in ((5, ".dwo"), (4, ".dwp")):
        run("gcc", "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", source.resolve())
        run("gcc", program.with_suffix(".o"), "-o", program)
        split = program.with_suffix(suffix)
        if suffix == ".dwp":
            run("dwp", "-e", program, "-o", split)
        for name in set(re.findall(rb"\.debug_\w+\.dwo|\.debug_cu_index", split.read_bytes())):
            run("objcopy", "--dump-section", f"{name.decode()}={part}", split, "/dev/null")
            run("objcopy", "--add-section", f"{name.decode()}={part}", program)
        files.append(program.read_bytes())
    return files


def make_seeds(build: pathlib.Path, corpus: pathlib.Path, recordings: list[bytes]) -> None:
    def add(target: str, contents: bytes) -> None:
        (corpus / target).mkdir(parents=True, exist_ok=True)
        name = hashlib.sha1(contents).hexdigest()
        (corpus / target / f"seed-{name}").write_bytes(contents[:LARGEST])

    for target, texts in TEXTS.items():
        for text in texts:
            add(target, text.encode())
    add("symbols", (build / "examples/split").read_bytes())

    add("jit", b"1000 20 first\n0x1010 10 second one\n")
    add("jit", constructed_jitdump())
    source = TESTS / "workloads/stacks.c"
    program = corpus / "stacks"
    for flags in DWARF_FLAGS:
        subprocess.run(["gcc", "-O2", *flags.split(), source, "-o", program], check=True)
        add("symbols" if "-c" in flags.split() else "dwarf", program.read_bytes())
    for contents in unusual_dwarf(source, program):
        add("dwarf", contents)
    add("symbols", lzma.compress(program.read_bytes()))

    for contents in constructed_dumps():
        add("guest_ram", contents)

    for contents in recordings:
        add("recording", contents)
        for format_file in re.findall(
            rb"name: \w+\nID: \d+\nformat:\n.*?\nprint fmt: [^\n]*", contents, re.S
        ):
            add("tracepoint", format_file + b"\0" + bytes(range(128)))
    add("tracepoint", b'ID: 1\nfield:int a;offset:0;size:4;\nprint fmt: "%d", REC->a\0abcd')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--perf", action="store_true", help="add new recordings by perf")
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("corpus", type=pathlib.Path)
    parser.add_argument("recordings", type=pathlib.Path, nargs="*")
    arguments = parser.parse_args()
    arguments.corpus.mkdir(parents=True, exist_ok=True)
    recordings = released_recordings() + constructed_recordings()
    recordings += [path.read_bytes() for path in arguments.recordings]
    if arguments.perf:
        recordings += perfs_recordings(arguments.corpus / "perf.data")
    make_seeds(arguments.build, arguments.corpus, recordings)


if __name__ == "__main__":
    main()
