import os
import pathlib
import re
import struct
import subprocess

import construct as c
import pytest
from harness import *

FAST = ["-e", "cpu-clock", "-F", "20000", "--no-bpf-event"]
PAIR = ["sh", "-c", f"{SPLIT} 200 & {SPLIT} 200; wait"]
TEXT = 0xFFFFFFFF81000000


def script_of(data, *words, **options):
    pathlib.Path("perf.data").write_bytes(data)
    return reperf("script", *words, **options)


def piped(*words, source="perf.data"):
    return run("sh", "-c", f'cat {source} | "$@"', "sh", REPERF, *words)


@needs_root
@pytest.mark.parametrize(
    "options", ["-z", "--threads", "--threads -z", "--buildid-mmap", "-z -m 8"]
)
def test_perfs_ways_of_writing(options):
    perf("record", *FAST, "-g", *options.split(), *PAIR)
    # perf does not always keep time order between the files of a directory.
    same = assert_same_script(
        "-i", "perf.data", "--show-task-events", any_order="--threads" in options
    )
    assert "example::sixty" in same
    assert samples_by("comm,dso", "-i", "perf.data") == samples_by(
        "comm,dso", "-i", "perf.data", tool=perf
    )
    assert sorted(reperf("buildid-list", "-H").stdout.split()).count(str(SPLIT)) == 1


@needs_root
@pytest.mark.parametrize("options", ["", "-z"])
def test_a_stream_reads_the_same_from_a_pipe_and_from_a_file(options):
    words = [*PERF, "record", *FAST, "-g", *options.split(), "-o", "-", *PAIR]
    run("sh", "-c", '"$@" >perf.data', "sh", *words)
    expected = assert_same_script("-i", "perf.data")
    assert "example::sixty" in expected
    assert piped("script", "-i", "-", "--jobs", 1).stdout == piped("script").stdout == expected
    assert piped("report", "-i", "-").stdout == reperf("report").stdout
    assert piped("evlist", "-i", "-").stdout == "cpu-clock\n"


@needs_events
def test_a_file_can_be_piped_too():
    reperf("record", SPLIT, 20)
    assert piped("script", "-i", "-").stdout == reperf("script").stdout != ""


def test_a_long_stream_takes_bounded_memory_and_stays_in_order():
    if SANITIZERS:
        pytest.skip("the sanitizer keeps freed memory")
    # Each round holds two CPUs' records, and the second CPU's lag a round behind.
    chain = tuple(range(1, 500))
    with subprocess.Popen(
        [REPERF, "script", "-i", "-", "-F", "time", "--ns", "--jobs", "2"],
        stdin=subprocess.PIPE,
        stdout=open("out", "w"),
    ) as process:
        process.stdin.write(c.stream(b""))
        for start in range(100, 40_100, 100):
            times = [*range(start, start + 100, 2), *range(start - 99, start, 2)]
            process.stdin.write(b"".join(c.sample(time, 1, chain) for time in times) + c.ROUND)
        process.stdin.flush()
        peak = int(
            re.search(r"VmHWM:\s+(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[1]
        )
    times = pathlib.Path("out").read_text().split()
    assert len(times) == 40_000 and times == sorted(times) and peak < 40_000


def test_a_live_stream_is_shown_as_it_comes():
    with subprocess.Popen(
        [REPERF, "script", "-i", "-", "-F", "ip"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(c.stream(c.sample(1, 0, (0xABC,)) + c.sample(2, 0) + c.ROUND + c.ROUND))
        process.stdin.flush()
        assert process.stdout.readline() + process.stdout.readline() == b"\n\t             abc\n"


@pytest.mark.parametrize("size", [64, 72, 136, 144, 400])
@pytest.mark.parametrize("form", [c.file, c.stream])
def test_attributes_of_any_size(form, size):
    assert script_of(form(c.sample(5000, 1), c.attr(size)), "-F", "tid,time").stdout.split() == [
        "77",
        "0.000005:",
    ]


def test_a_record_split_between_compressed_records_of_either_type():
    inner = c.sample(1, 1) + c.sample(2, 2)
    rest = c.zstd_raw(inner[70:], first=False)
    data = (
        c.record(81, c.zstd_raw(inner[:70]))
        + c.ROUND
        + c.record(83, struct.pack("<Q", len(rest)) + rest + bytes(-len(rest) % 8))
    )
    assert script_of(c.file(data), "-F", "ip", "-G").stdout.split() == ["1", "2"]


def test_unknown_records_are_counted_and_skipped():
    result = script_of(c.file(c.record(40, bytes(8)) + c.record(999) + c.sample(1, 1)), "-F", "tid")
    assert result.stdout.split() == ["77"] and "Skipped 2 records" in result.stderr
    assert re.search(r"UNKNOWN events: +2 ", reperf("report", "--stats").stdout)


@pytest.mark.parametrize("rounds", [0, 5])
def test_a_deferred_chain_joins_its_samples(rounds):
    samples = b"".join(
        c.sample(time, 0xA, (c.KERNEL, 0xA, c.DEFERRED, 9), kernel=True) for time in (1, 2)
    )
    filler = (c.sample(3, 0, tuple(range(8000))) * 40 + c.ROUND) * rounds
    pathlib.Path("perf.data").write_bytes(
        c.stream(
            samples + filler + c.deferred_chain(4, 9, 0xB, 0xC), c.attr(flags=c.DEFER_CALLCHAIN)
        )
    )
    assert piped("script", "-F", "ip", "--jobs", 1).stdout.split()[:6] == ["a", "b", "c"] * 2


def test_generated_kernel_code_is_named_while_it_exists():
    records = c.ksymbol(2, 0xC000, "bpf_prog_x") + c.ksymbol(4, 0xC000, "bpf_prog_x", removed=True)
    records += b"".join(c.sample(time, 0xC010, kernel=True) for time in (1, 3, 5))
    assert script_of(c.file(records), "-G", "-F", "ip,sym,symoff").stdout.split()[1::2] == [
        "[unknown]",
        "bpf_prog_x+0x10",
        "[unknown]",
    ]


def test_a_build_id_in_a_mapping_decides_whether_the_file_is_used():
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", SPLIT).stdout)[1])
    main = int(re.search(r"(\w+) T main", run("nm", SPLIT).stdout)[1], 16)
    for recorded, name in [(build_id, "main"), (b"other", "[unknown]"), (b"", "[unknown]")]:
        data = c.file(
            c.mapping(0x10000, 0x10000, str(SPLIT), recorded) + c.sample(1, 0x10000 + main)
        )
        assert script_of(data, "-G", "-F", "ip,sym").stdout.split()[1] == name
    # The user vouches for what lies under --symfs.
    assert reperf("script", "-G", "-F", "ip,sym", "--symfs", "/").stdout.split()[1] == "main"


@pytest.fixture
def foreign_kernel():
    """A recording with one sample in the kernel and one in a module."""
    records = c.kernel_mapping(TEXT + 0x200000, 0x1000) + c.kernel_mapping(
        TEXT + 0x900000, 0x1000, "/lib/modules/kvm-amd.ko.xz"
    )
    records += c.sample(1, TEXT + 0x200110, kernel=True) + c.sample(2, TEXT + 0x900020, kernel=True)
    pathlib.Path("perf.data").write_bytes(c.file(records))
    return f"{TEXT:x} T _text\n{TEXT + 0x100:x} t idle\n{TEXT + 0x900000:x} t enter\t[kvm_amd]\n"


def test_our_kernels_symbols_are_not_applied_to_another(foreign_kernel):
    assert {name[:2] for name in samples_by("sym")} == {"0x"}
    assert reperf("report").stderr.count("--kallsyms") == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n \n" + text.replace("\n", "\n\n").rstrip(),
        lambda text: re.sub(r"^\w+", lambda address: address[0].upper(), text, flags=re.M),
    ],
)
def test_a_saved_symbol_list_reads_the_same_however_it_was_saved(foreign_kernel, save):
    pathlib.Path("list").write_bytes(save(foreign_kernel).encode())
    assert samples_by("dso,sym", "--kallsyms", "list") == {
        ("[kernel.kallsyms]", "idle"): 1,
        ("[kvm_amd]", "enter"): 1,
    }


def test_a_useless_symbol_source_is_explained(foreign_kernel):
    pathlib.Path("zeros").write_text(re.sub(r"^\w+", "0" * 16, foreign_kernel, flags=re.M))
    assert "every address in 'zeros' is zero" in refusal("report", "--kallsyms", "zeros")
    assert "sudo cat /proc/kallsyms" in refusal("report", "--kallsyms", "absent")
    assert "not an ELF file" in refusal("report", "--vmlinux", "zeros")
    assert "not a directory" in refusal("report", "--symfs", "zeros")


def test_a_kernel_image_gives_names(foreign_kernel):
    run(
        "as", "-o", "kernel.o", input=".text\n.globl _text\n_text: .skip 0x100\nidle: .skip 0x100\n"
    )
    run("ld", f"-Ttext={TEXT:#x}", "-e", "_text", "-o", "vmlinux", "kernel.o")
    assert samples_by("sym", "-k", "vmlinux")["idle"] == 1


@needs_tracepoints
def test_tracepoints_print_as_in_perf():
    events = "sched:sched_switch,sched:sched_process_exec,kmem:kmalloc,kmem:kfree,raw_syscalls:*,syscalls:sys_enter_openat"
    reperf("record", "-e", events, "sleep", "0.01")
    ours, theirs = (
        reperf("script").stdout,
        run("env", "TRACEEVENT_PLUGIN_DIR=/", *PERF, "script").stdout,
    )
    if "prev_comm=" not in theirs:
        pytest.skip("perf has plugins that replace the kernel's formats")
    assert ours == theirs and all(
        word in ours for word in ("prev_state=S", "GFP_KERNEL", "NR ", "dfd: 0x")
    )
    for options in ([], ["-v"], ["-F"], ["--trace-fields"]):
        assert (
            reperf("evlist", *options).stdout == perf("evlist", *options).stdout.split("# Tip")[0]
        )


@needs_root
@pytest.mark.parametrize(
    "recorded, shown",
    [
        ("-d -W -e faults -c 1", "-F tid,addr,data_src,weight"),
        ("-I --user-regs -e cpu-clock -c 20000", "-F ip,iregs,uregs"),
        ("--switch-events -e cpu-clock", "--show-switch-events"),
        ("-e {cpu-clock,faults}:S -c 20000", ""),
    ],
)
def test_further_fields_print_as_in_perf(recorded, shown):
    perf("record", "--no-bpf-event", *recorded.split(), "sleep", "0.01")
    assert assert_same_script(*shown.split())


@needs_events
@pytest.mark.parametrize(
    "events, option",
    [
        ("{cpu-clock,faults}", "-n"),
        ("{cpu-clock,faults}", "--no-group"),
        ("cpu-clock,faults", "--group"),
    ],
)
def test_groups_share_a_table_as_in_perf(events, option):
    reperf("record", "-F", "10000", "-e", events, SPLIT, 20)
    ours, theirs = (
        re.sub(
            r" +|(?<=of event)s ", " ", tool("report", "--stdio", "--sort", "dso", option).stdout
        ).splitlines()[1:]
        for tool in (reperf, perf)
    )
    assert sorted(ours) == sorted(theirs[: len(ours)]) and any("split" in line for line in ours)
    assert reperf("evlist", "-g").stdout == perf("evlist", "-g").stdout
    assert sorted(reperf("buildid-list").stdout.splitlines()) == sorted(
        perf("buildid-list").stdout.splitlines()
    )


@needs_events
def test_the_dump_shows_every_sample_as_perfs_does():
    reperf("record", "-g", SPLIT, 10)
    ours, theirs = (
        sorted(
            re.findall(
                r"^(?:\d+ 0x.*RECORD_SAMPLE|\.\.\.\.\. | \.\.\. thread).*",
                tool("report", "-D").stdout,
                re.M,
            )
        )
        for tool in (reperf, perf)
    )
    assert ours == theirs != []


def test_losses_are_stated_once_and_not_counted_twice():
    lost = c.record(2, struct.pack("<QQ", 0, 30) + c.trailer(2))
    final_total = c.record(13, struct.pack("<Q", 35) + c.trailer(0))
    throttle = c.record(5, bytes(24) + c.trailer(3))
    script = script_of(c.file(c.sample(1, 1) + lost + throttle + final_total), "--show-lost-events")
    assert (
        "PERF_RECORD_LOST lost 30" in script.stdout and script.stderr.count("lost 35 samples") == 1
    )
    report = reperf("report")
    assert re.findall(r"Lost.*|throttled.*", report.stdout + report.stderr) == [
        "Lost Samples: 35",
        "throttled 1 time",
    ]


@needs_cpus
@pytest.mark.parametrize("writer", [reperf, perf])
@pytest.mark.parametrize("options", ["", "-a -A", "-a --per-socket", "-a -I 50"])
def test_kept_counts_read_the_same_in_both_tools(writer, options):
    def figures(result):
        # The derived columns depend on the elapsed time, which perf does not keep for intervals.
        return [row[:-2] for row in csv_rows(result.stderr)]

    live = writer(
        "stat",
        "-x,",
        *options.split(),
        "-e",
        "cpu-clock,cs",
        "record",
        "-o",
        "counts",
        "sleep",
        "0.12",
    )
    ours = reperf("stat", "-x,", "report", "-i", "counts")
    assert figures(ours) == figures(live) != []
    assert figures(ours) == figures(perf("stat", "-x,", "report", "-i", "counts"))
    assert "reperf stat report" in reperf("report", "-i", "counts").stderr
