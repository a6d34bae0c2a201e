"""What `inject` changes in a copy, and the commands for build ids."""

import functools
import http.server
import struct
import threading

import construct
import construct_kcore
import construct_sched
import construct_traces
import pytest
from harness import *

CLOCK = ["-e", "cpu-clock:u"]
CODE, UNUSED = 0x7F12_3456_0000, 0x7F65_4321_0000


def write(data, name="perf.data"):
    pathlib.Path(name).write_bytes(data)


def inject(*options):
    return reperf("inject", "-i", "perf.data", "-o", "out.data", *options).stderr


def id_of(binary):
    return reperf("buildid-list", "-i", binary).stdout.strip()


def mappings(tool=reperf):
    text = tool("script", "-i", "out.data", "--show-mmap-events").stdout
    return [line for line in text.splitlines() if "RECORD_MMAP" in line]


def notes_with(build_id):
    return struct.pack("=III4s20s", 4, 20, 3, b"GNU", build_id)


@needs_events
def test_mappings_get_build_ids_and_unused_ones_can_go():
    script = f"/bin/true; exec {WORKLOAD} spin 30"
    perf("record", "-B", "-g", *CLOCK, "sh", "-c", script)
    wanted = reperf("script").stdout
    inject("--mmap2-buildid-all")
    every = mappings(perf)
    assert all(re.search(r" <\w{16,}>", line) for line in every if " /" in line)
    inject("-B")
    used = mappings(perf)
    assert set(used) < set(every) and any(id_of(WORKLOAD) in line for line in used)
    assert assert_same_script("-i", "out.data") == wanted


def test_a_mapping_stays_for_a_caller_and_goes_when_replaced_before_any_sample():
    records = construct.mapping(CODE, 0x1000, "/replaced") + construct.mapping(
        CODE, 0x1000, "/leaf"
    )
    records += construct.mapping(0x1000, 0x1000, "/caller") + construct.mapping(UNUSED, 9, "/idle")
    write(construct.file(records + construct.sample(5, CODE, (construct.USER, CODE, 0x2000))))
    inject("-B")
    assert [line.split()[-1] for line in mappings()] == ["/leaf", "/caller"]


def test_known_build_ids_replace_those_of_the_recording():
    records = construct.mapping(CODE, 9, "/with space") + construct.mapping(9, 9, "/b", b"old")
    write(construct.file(records + construct.sample(1, CODE)))
    write("\ufeffabcd /b \r\n      /no/id\r\n1234 /not/mapped\r\n".encode(), "list")
    notes = inject("-v", "--known-build-ids", "0123456789abcdef /with space,file://list")
    assert "Added 0123456789abcdef /with space" in notes
    listed = reperf("buildid-list", "-v", "-i", "out.data")
    assert sorted(line.split(None, 1) for line in listed.stdout.splitlines()) == [
        ["0123456789abcdef", "/with space"],
        ["abcd", "/b"],
    ]
    assert "/b is neither at its path nor in the cache" in listed.stderr
    assert "<abcd>" in mappings()[1]
    for bad in ("abc /b", "abcd", "xyzw /b", "ab" * 21 + " /b"):
        assert "is not a build id and a path" in refusal("inject", "--known-build-ids", bad)


@needs_events
def test_stack_copies_become_chains_and_compression_goes():
    reperf("record", "-z", "--call-graph", "dwarf", "-F", 999, *CLOCK, SPLIT, 60)
    wanted = reperf("script").stdout
    inject()
    assert "COMPRESSED" not in reperf("report", "--stats", "-i", "out.data").stdout
    assert reperf("script", "-i", "out.data").stdout == wanted
    inject("--convert-callchain", "--unwind-style=libdw", "-B")
    assert "STACK_USER" not in perf("evlist", "-v", "-i", "out.data").stdout
    assert reperf("script", "-i", "out.data").stdout == wanted
    assert " main" in perf("script", "-i", "out.data").stdout


@pytest.mark.parametrize("order", "<>")
def test_switches_are_weighed_by_the_waits_that_follow(order):
    Tracepoint = construct_traces.Tracepoint
    trace = construct_traces.Trace(
        [
            Tracepoint("sched:sched_switch", {"prev_pid": 4}),
            Tracepoint("sched:sched_stat_sleep", {"pid": 4, "delay": 8}),
            Tracepoint("sched:sched_process_exit", {"pid": 4}),
        ],
        order,
    )
    for time, thread in ((100, 11), (200, 12), (800, 11), (900, 13)):
        trace.hit("sched_switch", time, tid=thread, prev_pid=thread)
    # Another CPU's records can come first in the file.
    trace.records[:0] = wait(trace, 700, 11, 600) + wait(trace, 750, 12, 550)
    trace.records += wait(trace, 950, 13, 0, 3) + wait(trace, 990, 13, 90)
    write(trace.file())
    inject("-s")
    text = reperf("script", "-i", "out.data", "-F", "tid,period,event").stdout
    assert text.split() == "11 600 sched:sched_switch: 12 550 sched:sched_switch:".split()
    write(construct_sched.four_threads(construct_sched.Schedule()).file())
    assert "sched_stat_sleep" in refusal("inject", "-s", "-i", "perf.data", "-o", "out.data")
    assert "cannot be found" in refusal("inject", "--aslr", "-i", "perf.data", "-o", "out.data")


def wait(trace, time, thread, delay, event=2):
    """A sample of the waker, on another CPU."""
    data = trace.pack("H6xIQ", event, thread, delay)
    body = trace.pack("QQiiQIII", event, 0, 99, 99, time, 1, 0, len(data)) + data
    return trace.pack("IHH", 9, 1, 8 + len(body)) + body


def test_hidden_addresses_leave_no_trace_and_keep_their_names():
    kernel, program = 0xFFFFFFFF_9A20_0000, 0xFFFFFFFF_C123_4560
    records = construct.kernel_mapping(kernel, 2**64 - 0x10000 - kernel)
    records += construct.ksymbol(1, program, "bpf_prog") + construct.mapping(CODE, 0x2000, "/code")
    chain = (construct.KERNEL, kernel + 0x1010, program + 8, construct.DEFERRED, 5)
    records += construct.sample(2, kernel + 0x1010, chain, kernel=True)
    records += construct.deferred_chain(3, 5, CODE + 0x1234, UNUSED)
    write(construct.file(records, construct.attr(flags=construct.DEFER_CALLCHAIN)))
    write(construct_kcore.KALLSYMS.encode(), "kallsyms")
    inject("--aslr", "--kallsyms", "kallsyms")
    copy = pathlib.Path("out.data").read_bytes()
    for secret in (kernel, program, CODE, UNUSED, 2**64 - 0x10000 - kernel):
        assert struct.pack("<Q", secret)[2:6] not in copy
    words = ["script", "--kallsyms", "kallsyms", "-F", "ip,sym,symoff,dso"]
    before, after = (reperf(*words, "-i", name).stdout for name in ("perf.data", "out.data"))
    assert "constructed_function+0x10" in after and "bpf_prog+0x8" in after and " 1234 " in after
    assert re.sub(r"\t *\w+", "", before) == re.sub(r"\t *\w+", "", after)


@needs_events
def test_a_real_recording_reads_the_same_with_hidden_addresses():
    reperf("record", "--user-regs", "-d", "-e", "cpu-clock", WORKLOAD, "spin", 30)
    inject("--aslr")
    assert "REGS" not in reperf("evlist", "-v", "-i", "out.data").stdout
    assert assert_same_samples("dso,sym", "-i", "out.data") == assert_same_samples("dso,sym")
    before, after = (
        reperf("script", "-F", "ip", "-i", name).stdout.split()
        for name in ("perf.data", "out.data")
    )
    assert len(before) == len(after) and not set(before) & set(after)


def test_kernels_names_and_guests_build_ids_are_added():
    kernel = construct_kcore.TEXT + 0x200000
    records = construct.kernel_mapping(kernel, 0x2000)
    write(construct.file(records + construct.sample(1, kernel + 0x1000, kernel=True)))
    guest = pathlib.Path("guests/4242")
    construct_kcore.write_proc(guest / "proc")
    (guest / "sys/kernel").mkdir(parents=True)
    (guest / "sys/kernel/notes").write_bytes(notes_with(b"\x11" * 20))
    inject("--kallsyms", guest / "proc/kallsyms", "--guestmount", "guests")
    assert samples_by("sym", "-i", "out.data") == {"constructed_function": 1}
    listed = reperf("buildid-list", "-i", "out.data").stdout
    assert listed == "11" * 20 + " [guest.kernel.kallsyms.4242]\n"
    inject("-b", "-k", WORKLOAD)
    assert f"{id_of(WORKLOAD)} [kernel.kallsyms]" in reperf("buildid-list", "-i", "out.data").stdout
    inject("-b", "-k", WORKLOAD, "--ignore-vmlinux")
    assert reperf("buildid-list", "-i", "out.data").stdout == ""


@needs(kernel.shows_addresses, "kernel addresses are hidden from this user")
def test_the_kernels_maps_are_listed():
    first = reperf("buildid-list", "-m").stdout.splitlines()[0].split()
    assert first[0] == reperf("buildid-list", "-k").stdout.strip()
    assert 0 < int(first[1], 16) < int(first[2], 16) and first[3] == "[kernel.kallsyms]"


def test_the_cache_keeps_only_the_code_of_a_kcore_and_names_that_kernel(private_home):
    construct_kcore.write_proc(pathlib.Path("root/proc"))
    assert "sys/kernel/notes" in refusal("buildid-cache", "-k", "root/proc/kcore")
    pathlib.Path("root/sys/kernel").mkdir(parents=True)
    write(notes_with(b"\x22" * 20), "root/sys/kernel/notes")
    assert "is not the core" in refusal("buildid-cache", "-k", "root/proc/kallsyms")
    for said in ("Added", "Kept"):
        assert said in reperf("buildid-cache", "-v", "-k", "root/proc/kcore").stderr
    copies = private_home / ".debug/[kernel.kcore]"
    (copy,) = (copies / ("22" * 20)).iterdir()
    code = construct_kcore.read_code(copy / "kcore")
    assert code.pop(construct_kcore.MODULE) == b"modu" * 0x400
    assert code.pop(construct_kcore.TEXT).rstrip(b"\0") == b"code" * 0x800 and not code

    text = construct_kcore.TEXT
    records = construct.kernel_mapping(text, 0x2000)
    write(construct.file(records + construct.sample(1, text + 0x1000, kernel=True)))
    inject("--known-build-ids", "22" * 20 + " [kernel.kallsyms]")
    assert samples_by("sym", "-i", "out.data") == {"constructed_function": 1}
    assert f"insn: {b'cod'.hex(' ')}" in reperf("script", "-i", "out.data", "-F", "ip,insn").stdout
    reperf("buildid-cache", "-P")
    assert not copies.exists()


@needs_root
def test_the_cache_takes_files_from_another_namespace():
    os.mkdir("inside")
    script = f"mount -t tmpfs none inside && cp {WORKLOAD} inside && echo ready && exec cat"
    path = os.path.abspath("inside/workload")
    with started("unshare", "--mount", "sh", "-c", script) as container:
        assert container.stdout.readline() == "ready\n"
        assert "cannot read" in refusal("buildid-cache", "-a", path)
        reperf("buildid-cache", "-a", path, "--target-ns", container.pid)
    assert reperf("buildid-cache", "-l").stdout == f"{id_of(WORKLOAD)} {path}\n"
    assert "cannot see the files" in refusal("buildid-cache", "-l", "--target-ns", container.pid)


@needs_events
def test_debug_files_are_fetched_into_the_cache_on_request(private_home):
    write(b"int main() { for (volatile int i = 0; i < 20000000; ++i); }", "program.c")
    run("cc", "-g", "-Wl,--build-id", "program.c", "-o", "program")
    build = id_of("program")
    os.makedirs(f"served/buildid/{build}")
    run("objcopy", "--only-keep-debug", "program", f"served/buildid/{build}/debuginfo")
    run("strip", "program")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    cached = private_home / f".debug/.build-id/{build[:2]}/{build[2:]}/debug"
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        option = f"--debuginfod=http://127.0.0.1:{server.server_port}"
        # libdebuginfod leaks a buffer for each file that it is refused.
        quiet = {"env": os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "no_proxy": "127.0.0.1"}}
        reperf("record", option, *CLOCK, "./program", **quiet)
        assert cached.exists() and "main" in samples_by("sym")
        reperf("buildid-cache", "-P")
        assert "Fetched" in reperf("buildid-cache", "-v", option, "-a", "program", **quiet).stderr
        server.shutdown()
    assert cached.exists() and (cached.parent / "elf").stat().st_mode & 0o777 == 0o700
