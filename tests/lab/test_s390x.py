"""Big-endian, with native perf as the oracle. No emulator has this machine's PMU or its KVM."""

import pathlib
import re
import subprocess
import sys

import pytest
from guest import BUILD, ROOT, S390X, boot

sys.path.append(str(ROOT / "tests/cli"))
import construct_s390  # noqa: E402


@pytest.fixture(scope="module")
def machine():
    files = {
        "blocks.data": construct_s390.mixed_recording(),
        "exits.data": construct_s390.kvm_recording(),
    }
    with boot(S390X, "-smp 2", with_perf=True, files=files) as guest:
        yield guest


def shares(text):
    return {
        name: float(percent)
        for percent, name in re.findall(r"([\d.]+)% +\[\.\] example::(\w+)", text)
    }


def test_it_records_and_reports_as_perf_does(machine):
    machine.run("reperf record -z -F 500 split 2000")
    ours, theirs = (
        shares(machine.run(f"{tool} report --stdio --sort sym")) for tool in ("reperf", "perf")
    )
    assert ours == theirs and ours["sixty"] / sum(ours.values()) == pytest.approx(0.6, abs=0.08)


def test_stacks_unwind_there_and_here(machine, tmp_path):
    machine.run("reperf record -F 200 --call-graph dwarf -o dwarf.data split 1000")
    there = machine.run("reperf script -i dwarf.data -F ip,sym,dso --no-inline 2>/dev/null")
    assert there.count(" main ") > 0.9 * there.count("example::sixty") > 0
    machine.run("reperf archive -i dwarf.data -o packed")
    pathlib.Path(tmp_path, "packed").write_bytes(machine.fetch("packed"))
    here = subprocess.run(
        [BUILD / "reperf", "script", "-i", tmp_path / "packed", "-F", "ip,sym,dso", "--no-inline"],
        capture_output=True,
        text=True,
    )
    assert here.stdout.split() == there.split()


def test_constructed_blocks_mean_the_same_to_perf(machine):
    guests = "--guestkallsyms=/proc/kallsyms --guestmodules=/proc/modules"
    for tool in ("reperf", "perf"):
        report = "report --stdio --no-children --sort sym --show-cpu-utilization"
        text = machine.run(f"{tool} kvm --host --guest {guests} -i blocks.data {report}")
        rows = re.findall(r" +([\d.]+)%" * 4 + r" +\[", text)
        total = sum(construct_s390.MIXED_COUNTS.values())
        counts = [round(sum(map(float, column)) * total / 100) for column in zip(*rows)]
        assert dict(zip("k.gu", counts)) == construct_s390.MIXED_COUNTS, text


def test_constructed_exits_mean_the_same_to_perf(machine):
    for tool in ("reperf", "perf"):
        text = machine.run(f"{tool} kvm -i exits.data stat report")
        found = {
            name: int(count)
            for name, count in re.findall(r"^ *(\S.*?) +(\d+) +[\d.]+%", text, re.M)
        }
        assert sorted(found.values()) == sorted(construct_s390.KVM_COUNTS.values()), text
