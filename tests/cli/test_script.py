"""The fields and options of `script`, on constructed recordings."""

import json
import os
import pathlib
import re
import struct

import construct as c
import construct_details as d
import construct_guest
import pytest
from construct_details import Branch
from harness import *

SECOND = 10**9
# No kernel has a name for it.
KERNEL_TEXT = 0xFFFFFFFFF1000000
PROGRAM = """\
.globl _start; .type _start, @function; .type leaf, @function
_start: xor %ebx, %ebx
again:  call leaf
back:\tinc %ebx
        cmp $9, %ebx
loop:   jne again
        hlt
.size _start, .-_start
leaf:   nop
done:   ret
.size leaf, .-leaf
"""
START, AGAIN, BACK, LOOP, LEAF, DONE = (0x401000 + at for at in (0, 2, 7, 12, 15, 16))
BRANCHES = [Branch(LOOP, AGAIN, 1, 3), Branch(DONE, BACK, 2, 4), Branch(AGAIN, LEAF, 6, 5)]


def save(data):
    pathlib.Path("perf.data").write_bytes(data)


def script(*words):
    return reperf("script", *words).stdout


def rows(*words):
    return [" ".join(line.split()) for line in script(*words).splitlines() if line]


def feature(number, body):
    return c.record(80, struct.pack("<Q", number) + body)


def text(value):
    return struct.pack("<I64s", 64, value.encode())


def named_event(attribute, number, name):
    update = c.record(78, struct.pack("<QQ", 2, number) + c.padded(name))
    return c.record(64, attribute + struct.pack("<Q", number)) + update


def stream_of(*records):
    return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records)


@pytest.fixture
def loaded():
    """The records that start the program."""
    needs_program("gcc")
    pathlib.Path("p.s").write_text(re.sub(r"\b(again|back|loop|done)\b", r".L\1", PROGRAM))
    run("gcc", "-g", "-nostdlib", "-static", "-Wl,-Ttext=0x401000", "p.s", "-o", "p")
    return feature(6, text("x86_64")) + d.loaded(pathlib.Path("p").resolve(), 0)


def test_instructions_and_source_text(loaded):
    places = [BACK, BACK, AGAIN, KERNEL_TEXT]
    samples = b"".join(
        c.sample(time + 1, ip, kernel=ip > 2**63) for time, ip in enumerate(places)
    )
    save(c.stream(loaded + samples))
    assert script("-G", "-F", "ip,dsoff,insn,insnlen").splitlines()[1:] == [
        f"           401007 ({os.getcwd()}/p+0x1007) ilen: 2 insn: ff c3",
        f"           401002 ({os.getcwd()}/p+0x1002) ilen: 5 insn: e8 08 00 00 00",
        " fffffffff1000000 ([unknown])",
    ]
    assert rows("-F", "disasm") == ["incl %ebx", "incl %ebx", "callq leaf+0x0"]
    assert script("-F", "misc,srccode").splitlines() == [
        "U     ",
        "|4        .Lback:\tinc %ebx",
        "U     ",
        "U     ",
        "|3        .Lagain:  call leaf",
        "K     ",
    ]
    os.remove("p.s")
    assert "p.s is not shown" in reperf("script", "-F", "srccode").stderr
    os.remove("p")
    assert "instructions of p are not shown" in reperf("script", "-F", "insn").stderr


def test_the_path_between_branches(loaded):
    samples = d.branch_sample(1, AGAIN, BRANCHES) + d.branch_sample(2, START, BRANCHES[:1])
    save(c.stream(loaded + samples, d.attr(d.HEAD | d.BRANCH_STACK, d.ANY_BRANCH, 0, 0)))
    path = [
        "_start+2:",
        "0000000000401002 insn: e8 08 00 00 00 # PRED INTX 5 cycles [5]",
        "leaf:",
        "000000000040100f insn: 90",
        "0000000000401010 insn: c3 # PRED 4 cycles [9] 0.50 IPC",
        "_start+7:",
        "0000000000401007 insn: ff c3",
        "0000000000401009 insn: 83 fb 09",
        "000000000040100c insn: 75 f4 # MISPRED 3 cycles [12] 1.00 IPC",
        "0000000000401002 insn: e8 08 00 00 00",
    ]
    found = rows("-F", "brstackinsn")
    assert found[:10] == path and found[-1] == "... not reaching sample ..."
    assert rows("-F", "brstackinsn", "--max-blocks", 1)[:2] == [
        "leaf+1:",
        "0000000000401010 insn: c3 # PRED 4 cycles [4]",
    ]
    assert "0000000000401002 callq leaf+0x0 [0x40100f]" in rows("-F", "brstackdisasm")
    assert "Add -F +brstackinsn" in refusal("script", "--max-blocks", 1)
    assert "record again with -j any,counter" in refusal("script", "-F", "brcntr")
    fields = "time,ip,sym,srcline,srccode,brstackinsnlen,insn,flags,misc"
    assert_same_script("-F", fields, "--time", ",0.000000001")
    save(c.stream(loaded + samples, d.attr(d.HEAD | d.BRANCH_STACK, 16)))
    assert "only some kinds of branch" in refusal("script", "-F", "brstackinsn")


def test_counters_of_branches(loaded):
    counted = d.attr(d.HEAD | d.BRANCH_STACK, d.ANY_BRANCH | 1 << 19)
    sample = d.branch_sample(1, LOOP, BRANCHES)[8:] + struct.pack("<3Q", 0, 3 | 1 << 2, 2)
    group = feature(17, struct.pack("<I", 1) + text("g") + struct.pack("<II", 0, 2))
    events = named_event(counted, 1, "taken") + named_event(counted, 2, "missed")
    save(stream_of(events, group, loaded, c.record(9, sample, 2)))
    listing = script("-F", "brcntr")
    assert "# taken = A\n# missed = B\n" in listing
    assert re.findall(r"# br_cntr: (\S+)", listing) == ["AA", "AAA+B", "-"]
    assert json.loads(script("--json"))["branches"][1]["counters"] == {"taken": 3, "missed": 1}


def test_addresses_choose_samples_and_functions_end_chains(loaded):
    chains = [(DONE, BACK), (BACK,), (LOOP,)]
    samples = (c.sample(n + 1, chain[0], (c.USER, *chain)) for n, chain in enumerate(chains))
    save(c.stream(loaded + b"".join(samples)))
    chosen = lambda *words: rows("-G", "-F", "ip", "-S", *words)
    assert chosen("0x401007") == ["401007"] and chosen("401007,leaf") == ["401010", "401007"]
    assert chosen("0x401007", "--addr-range", 6) == ["401007", "40100c"]
    assert chosen("0x401007", "--addr-range", 5) == ["401007"]
    assert chosen(hex(LEAF)) == ["401010"]
    assert json.loads(script("--json", "-S", "0x40100c"))["ip"] == "0x40100c"
    assert "needs an address" in refusal("script", "-S", "leaf", "--addr-range", 5)
    assert rows("-F", "ip,sym", "--stop-bt", "leaf") == ["1010 leaf", "1007 _start", "100c _start"]
    assert len(rows("-G", "-d", "p")) == 3 and rows("-G", "-d", "other") == []


def test_deferred_chains_can_stay_apart(loaded):
    sample = c.sample(SECOND, KERNEL_TEXT, (c.KERNEL, KERNEL_TEXT, c.DEFERRED, 0x1A), True)
    records = loaded + sample + c.deferred_chain(2 * SECOND, 0x1A, DONE, BACK)
    save(c.stream(records, c.attr(flags=c.DEFER_CALLCHAIN)))
    kernel, user = ["1.000000:", "fffffffff1000000 [unknown]"], ["1010 leaf", "1007 _start"]
    assert rows("-F", "time,ip,sym", "--merge-callchains") == kernel + user
    between = ["1a (cookie)", "2.000000: DEFERRED CALLCHAIN [cookie: 1a]"]
    assert rows("-F", "time,ip,sym", "--no-merge-callchains") == kernel + between + user


def test_relative_times_are_the_same_for_any_jobs():
    times = [5 * SECOND + 1000 * n * n for n in range(12_000)]
    samples = b"".join(c.sample(time, 1) for time in times)
    clock = feature(29, struct.pack("<IIQQ", 1, 1, 86400 * SECOND + 7, 5 * SECOND))
    save(c.stream(clock + c.comm(0, "a-long-name") + samples))
    shown = lambda *words: [int(re.sub(r"\D", "", row)) for row in rows("-Ftime", "--ns", *words)]
    assert shown("--reltime", "--jobs", 3) == [time - times[0] for time in times]
    assert shown("--deltatime", "--jobs", 3) == [b - a for a, b in zip(times[:1] + times, times)]
    assert "either --reltime or --deltatime" in refusal("script", "--reltime", "--deltatime")
    first = ["--time", ",5.000001"]
    dates = reperf("script", "-F", "tod", "--ns", *first, env=os.environ | {"TZ": "EAST-2"}).stdout
    assert dates == "1970-01-02 02:00:00.000000007 \n1970-01-02 02:00:00.000001007 \n"
    assert script("-L", "-F", "comm", "--all-cp", *first) == "a-long-n \n" * 2
    save(c.stream(c.sample(1, 1)))
    assert "record again with -k" in refusal("script", "-F", "tod")


def test_other_records_and_the_order_of_the_file():
    code = 0xFFFFFFFFC0000000
    bpf = c.record(18, struct.pack("<HHI8x", 1, 0, 42) + c.trailer(2 * SECOND))
    poke = c.record(20, struct.pack("<QHH4s", code + 4, 1, 3, b"\x90abc") + c.trailer(3 * SECOND))
    rounds = (c.sample(time * SECOND, 1) + c.ROUND for time in (7, 6, 8, 4))
    save(c.file(c.ksymbol(SECOND, code, "prog") + bpf + poke + b"".join(rounds)))
    listing = assert_same_script(
        "-F", "tid,time", "--show-bpf-events", "--show-text-poke-events", "--show-round-events"
    )
    assert "BPF_EVENT type 1, flags 0, id 42" in listing and "New bytes: 61 62 63" in listing
    assert "TEXT_POKE ffffffffc0000004 prog+0x4 old len 1 new len 3" in listing
    assert "TEXT_POKE" not in script("--show-bpf-events")
    assert rows("-F", "time", "--show-round-events", "--deltatime")[:4] == [
        "0.000000:",
        "PERF_RECORD_FINISHED_ROUND",
        "-1.000000:",
        "PERF_RECORD_FINISHED_ROUND",
    ]
    for option in ("-d", "--debug-mode"):
        result = reperf("script", option)
        assert result.stdout == "" and "sample at 4000000000 ns" in result.stderr
        assert result.stderr.endswith("Misordered timestamps: 1\n")
    assert script("--dump-unsorted-raw-trace") == script("-D") != ""
    assert script("--list").startswith("gecko ")


def test_each_event_gets_a_file_that_its_name_cannot_move():
    identified = d.attr(0x10000 | 0x2 | 0x4)
    names = ["../../up", "cpu/x/", "cpu_x_", "none"]
    events = (named_event(identified, n + 1, name) for n, name in enumerate(names))
    samples = (c.record(9, struct.pack("<QiiQ", n % 3 + 1, 7, n, n + 1), 2) for n in range(30_000))
    os.mkdir("d")
    pathlib.Path("d/r").write_bytes(stream_of(*events, *samples))
    pathlib.Path("kept").write_text("kept")
    os.symlink("../kept", "d/r.none.dump")
    result = reperf("script", "-i", "d/r", "--per-event-dump", "-F", "tid", "--jobs", 3)
    assert result.stdout == "" and "d/r.cpu_x_.dump (10000 samples)" in result.stderr
    found = {path.name: path.read_text().split() for path in pathlib.Path("d").glob("*.dump")}
    files = ["r..._.._up.dump", "r.cpu_x_.dump", "r.cpu_x_-3.dump"]
    expected = {name: [str(tid) for tid in range(n, 30_000, 3)] for n, name in enumerate(files)}
    assert found == expected | {"r.none.dump": []}
    assert pathlib.Path("kept").read_text() == "kept" and sorted(os.listdir()) == ["d", "kept"]


def test_metrics_of_a_sampled_group():
    def attribute(config):
        fields, read_format = 0x10000 | 0x2 | 0x4 | 0x10, 0x4 | 0x8
        return struct.pack("<IIQQQQQ80x", 0, 128, config, 1, fields, read_format, c.SAMPLE_ID_ALL)

    def sample(time, cycles, instructions):
        body = struct.pack("<QiiQQQQQQ", 1, 7, 7, time, 2, cycles, 1, instructions, 2)
        return c.record(9, body, 2)

    events = named_event(attribute(0), 1, "cycles") + named_event(attribute(1), 2, "instructions")
    save(stream_of(events, sample(1, 100, 50), sample(2, 300, 550)))
    expected = ["100", "50", "metric: 0.50 insn per cycle", "200", "500"]
    assert rows("-F", "period,metric") == expected + ["metric: 2.50 insn per cycle"]
    assert rows("-F", "period,metric", "--show-round-events")[:5] == expected
    save(c.stream(c.sample(1, 1)))
    assert ":S" in refusal("script", "-F", "+metric")


def test_output_of_bpf_programs_and_cgroups():
    def sample(time, data, cgroup):
        head = struct.pack("<QiiQQI", 1, 77, 77, time, 1, len(data))
        return c.record(9, head + data + struct.pack("<Q", cgroup), 2)

    cgroup = c.record(19, struct.pack("<Q", 5) + c.padded("/web") + c.trailer(0))
    samples = sample(1, b"hello world\0", 5) + sample(2, b"\x1b[m\0", 6)
    save(c.file(cgroup + samples, d.attr(d.HEAD | 0x400 | 1 << 21, 0, 1, 10)))
    assert script("-F", "cgroup,bpf-output").splitlines() == [
        " /web",
        "      BPF output: 0000: 68 65 6c 6c 6f 20 77 6f  hello wo",
        "                  0008: 72 6c 64 00              rld.    ",
        '      BPF string: "hello world"',
        "",
        " unknown",
        "      BPF output: 0000: 1b 5b 6d 00              .[m.    ",
        "",
    ]
    assert "BPF string" in script() and "BPF" not in script("-F", "sw:-bpf-output")
    first, second = map(json.loads, script("--json").splitlines())
    assert (first["cgroup"], second["cgroup"], second["bpf_output"]) == ("/web", None, "1b5b6d00")


def test_guests_samples_name_their_vm_and_vcpu():
    def sample(event, time, mode):
        return c.record(9, struct.pack("<QiiQ", event, 77, 77, time), mode)

    identified = d.attr(0x10000 | 0x2 | 0x4)
    name = c.record(3, c.comm(0, "CPU 3/KVM")[8:] + struct.pack("<Q", 1))
    injected = c.record(69, struct.pack("<7Q", 1, 2, 0, 0, 0, 900, 1))
    events = named_event(identified, 1, "host") + named_event(identified, 2, "guest")
    save(stream_of(events, name, injected, sample(1, 1, 2), sample(1, 2, 4), sample(2, 3, 4)))
    pathlib.Path("list").write_text(construct_guest.kallsyms(construct_guest.few_symbols()))
    guest = ["--guestkallsyms", "list"]
    assert script("-F", "machine_pid,vcpu,misc", *guest).splitlines() == [
        "U     ",
        "VM:   77 VCPU:003 G     ",
        "VM:  900 VCPU:001 G     ",
    ]
    samples = map(json.loads, script("--json", *guest).splitlines())
    found = [(sample.get("machine_pid"), sample.get("vcpu")) for sample in samples]
    assert found == [(None, None), (77, 3), (900, 1)]


def test_the_kernels_image_is_named_on_request():
    pathlib.Path("vmlinux").write_bytes(construct_guest.vmlinux(construct_guest.few_symbols(), 0))
    start = construct_guest.X86_TEXT
    save(c.file(c.kernel_mapping(start, 1 << 20) + c.sample(1, start + 1, kernel=True)))
    words = ["-G", "-F", "ip,dso", "-k", "vmlinux"]
    assert rows(*words)[0].endswith(" ([kernel.kallsyms])")
    assert rows(*words, "--show-kernel-path")[0].endswith(" (vmlinux)")


@needs_events
def test_counts_of_stat_record():
    counted = reperf("stat", "record", "-x,", "-e", "page-faults:u,task-clock:u", "true")
    heading, faults, clock = (line.split() for line in assert_same_script().splitlines())
    assert heading == "CPU THREAD VAL ENA RUN TIME EVENT".split() and clock[-1] == "task-clock:u"
    assert faults[2] == csv_rows(counted.stderr)[0][0]
    assert json.loads(script("--json").splitlines()[0])["value"] == int(faults[2])
    assert len(rows("--tid", faults[1])) == 3 and len(rows("--tid", 1)) == 1
    assert "fixed columns" in refusal("script", "-F", "comm")
