import csv
import io
import json
import pathlib
import random
import re

import construct_s390
import pytest
from construct_traces import Trace, Tracepoint, symbolic
from harness import *

VMX = symbolic("exit_reason & 0xffff", {10: "CPUID", 12: "HLT", 33: "INVALID_STATE"})
SVM = symbolic("exit_reason", {0x72: "cpuid", 0x78: "hlt", -1: "invalid_guest_state"})
X86 = [
    Tracepoint("kvm:kvm_entry", {"vcpu_id": 4}),
    Tracepoint(
        "kvm:kvm_exit", {"exit_reason": 4, "isa": 4}, f'"%s", REC->isa == 1 ? {VMX} : {SVM}'
    ),
    Tracepoint("kvm:kvm_mmio", {"type": 4, "len": 4, "gpa": 8}),
    Tracepoint("kvm:kvm_pio", {"rw": 4, "port": 4}),
]
TWO_VMS = "x86-kvmstat-2vms-2vcpu-linux6.12-perf6.1.data"


def report(trace, *words):
    pathlib.Path("perf.data.guest").write_bytes(trace if isinstance(trace, bytes) else trace.file())
    return reperf("kvm", "stat", "report", *words)


def rows(trace, *words):
    return {row["name"]: row for row in json.loads(report(trace, "--json", *words).stdout)["rows"]}


def counts_of(trace, *words):
    return {name: row["count"] for name, row in rows(trace, *words).items()}


def exits(*pairs, isa=1):
    """An exit for each (reason, nanoseconds), a microsecond apart."""
    trace, time = Trace(X86), 1000
    for reason, nanos in pairs:
        trace.hit("kvm_exit", time, exit_reason=reason, isa=isa)
        trace.hit("kvm_entry", time + nanos)
        time += nanos + 1000
    return trace


def test_unknown_reasons_keep_their_numbers_and_failed_entries_are_marked():
    assert counts_of(exits((10, 1), (99, 1), (98, 1), (1 << 31 | 33, 1))) == dict.fromkeys(
        ["CPUID", "0x63", "0x62", "INVALID_STATE FAILED_VMENTRY"], 1
    )
    assert set(counts_of(exits((0x72, 1), (2**32 - 1, 1), isa=2))) == {
        "cpuid",
        "invalid_guest_state",
    }


def test_the_guests_time_is_the_other_half():
    row = rows(exits((10, 70), (12, 80), (12, 90)), "--guest-time")["HLT"]
    assert (row["count"], row["total_ns"]) == (2, 2000)


@pytest.mark.parametrize("isa, halt, work", [(1, 12, 10), (2, 0x78, 0x72)])
def test_halts_are_separable_and_never_slow(isa, halt, work):
    trace = exits((halt, 9000), (work, 5000), (work, 1000), isa=isa)
    text = report(trace, "--duration", "2", "--no-halts").stderr
    assert re.findall(
        r"VM 10, vcpu 0: (\w+) event took (\d+)usec", text.replace("CPUID", "cpuid")
    ) == [("cpuid", "5")]
    assert (
        "Total Samples:2, Total events handled time:6.00us." in text
        and "Left out: 1 halt, 9.00us" in text
    )


def test_percentiles_are_within_one_percent():
    generator = random.Random(1)
    nanos = sorted(int(generator.lognormvariate(9, 2)) for _ in range(2000))
    row = rows(exits(*[(10, each) for each in nanos]), "--percentiles", "--histogram")["CPUID"]
    assert [row["p50_ns"], row["p99_ns"], row["p999_ns"]] == pytest.approx(
        [nanos[999], nanos[1979], nanos[1997]], rel=0.01
    )
    assert (row["min_ns"], row["max_ns"], row["total_ns"]) == (nanos[0], nanos[-1], sum(nanos))
    for bin in row["histogram"]:
        assert bin["count"] == sum(bin["from_ns"] <= each < bin["until_ns"] for each in nanos)


@pytest.mark.parametrize(
    "key, first", [("sample", "CPUID"), ("time", "HLT"), ("min_t", "HLT"), ("ev_name", "0x63")]
)
def test_rows_are_ordered_by_the_key(key, first):
    assert next(iter(rows(exits((10, 5), (10, 5), (12, 50), (99, 1)), "-k", key))) == first


@pytest.mark.parametrize("entry_cpu, loss_time", [(0, 5000), (1, 20000)])
def test_no_pair_spans_a_loss_even_one_that_is_reported_late(entry_cpu, loss_time):
    trace = exits((10, 7))
    trace.hit("kvm_exit", 3000, exit_reason=10, isa=1)
    trace.lost(loss_time, 40)
    trace.hit("kvm_entry", 9000, cpu=entry_cpu)
    assert rows(trace)["CPUID"]["max_ns"] == 7
    assert "Lost events: 40" in report(trace).stderr


def test_every_access_of_an_exit_counts_and_port_reads_include_the_device():
    trace = Trace(X86)
    trace.hit("kvm_exit", 100)
    for time, kind in [(110, 0), (150, 1), (160, 2), (200, 2)]:
        trace.hit("kvm_mmio", time, type=kind, gpa=16)
    trace.hit("kvm_pio", 290, rw=0, port=32)
    trace.hit("kvm_entry", 300)
    times = lambda event: {
        name: (row["count"], row["total_ns"]) for name, row in rows(trace, "--event", event).items()
    }
    assert times("mmio") == {"0x10:R": (1, 50), "0x10:W": (2, 140)}
    assert times("ioport") == {"0x20:PIN": (1, 200)}


def test_names_stay_inert_in_csv():
    trace = exits((10, 5))
    trace.comm(10, 10, 'a,"b\x1b')
    (row,) = csv.DictReader(io.StringIO(report(trace, "--csv", "--by", "vm").stdout))
    assert (row["pid"], row["owner"], row["count"]) == ("10", 'a,"b\\x1b', "1")


def test_s390_details_replace_the_interception_code():
    assert counts_of(construct_s390.kvm_recording()) == construct_s390.KVM_COUNTS
    assert "KVM on s390 is untried" in report(construct_s390.kvm_recording()).stderr


@pytest.mark.parametrize(
    "entry, leave, field, code, name",
    [
        ("kvm_hv:kvm_guest_enter", "kvm_hv:kvm_guest_exit", "trap", 0x980, "HV_DECREMENTER"),
        ("kvm:kvm_entry", "kvm:kvm_exit", "scause", 22, "VIRTUAL_INST_FAULT"),
        ("kvm:kvm_entry", "kvm:kvm_exit", "scause", 1 << 63 | 5, "INTERRUPT 0x5"),
        ("kvm:kvm_enter", "kvm:kvm_exit", "reason", 7, "0x7"),
    ],
)
def test_other_architectures_are_marked_as_untried(entry, leave, field, code, name):
    trace = Trace(
        [
            Tracepoint(entry, {}),
            Tracepoint(leave, {field: 8}, '"%s", ' + symbolic(field, {0x980: "HV_DECREMENTER"})),
        ]
    )
    trace.hit(leave.split(":")[1], 10, **{field: code})
    trace.hit(entry.split(":")[1], 20)
    assert counts_of(trace) == {name: 1} and "untried" in report(trace).stderr


def test_what_cannot_be_reported_is_explained():
    trace = Trace(X86)
    trace.hit("kvm_pio", 10)
    assert "gave no exit events" in report(trace).stderr
    assert "kvm:kvm_msr" in refusal("kvm", "stat", "report", "--event=msr")
    assert "The events are vmexit" in refusal("kvm", "stat", "report", "--event=exits")
    pathlib.Path("other").write_bytes(Trace(X86[2:]).file())
    assert "kvm stat record" in refusal("kvm", "-i", "other", "stat", "report")


@pytest.mark.parametrize("event", ["vmexit", "mmio"])
@pytest.mark.parametrize("name", [TWO_VMS, "x86-kvmstat-1vm-3vcpu-linux6.1-perf6.1.data"])
def test_the_table_is_perfs(name, event):
    words = ["kvm", "-i", lab_recording(name), "stat", "report", "-f", f"--event={event}"]
    assert reperf(*words).stderr == perf(*words).stderr


@pytest.mark.parametrize(
    "name, reason, pids",
    [(TWO_VMS, "cpuid", (252, 253)), ("arm64-kvmstat-2vms-2vcpu.data", "HVC64", (224, 225))],
)
def test_known_counts_per_vm_and_vcpu_with_true_minima(name, reason, pids):
    def found(*words):
        text = reperf(
            "kvm", "-i", lab_recording(name), "stat", "report", "-f", "--json", *words
        ).stdout
        return [row for row in json.loads(text)["rows"] if row["name"] == reason]

    each = found("--by", "vcpu")
    assert [(row["pid"], row["vcpu"], row["count"]) for row in each] == [
        (pids[0], 0, 130),
        (pids[0], 1, 260),
        (pids[1], 0, 221),
        (pids[1], 1, 442),
    ]
    assert [row["count"] for row in found("--by", "vm")] == [390, 663]
    assert found("--vcpu", "1", "--pid", pids[1])[0]["count"] == 442
    assert found("--vcpu", "0")[0]["min_ns"] == min(each[0]["min_ns"], each[2]["min_ns"]) > 0
    assert found("--jobs", "8") == found("--jobs", "1")
