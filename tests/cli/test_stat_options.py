"""stat's rows, summaries and ready-made figures, and the options of list and test."""

import json
import xml.etree.ElementTree

import pytest
from harness import *
from simulated import Simulated

pytestmark = needs_events
CYCLES = 40_000_000
INTERVALS = ["-I", "10", "--interval-count", "2", "-e", "cycles"]


def table(result):
    return [[cell.strip() for cell in row] for row in csv_rows(result.stderr)]


@pytest.fixture
def xeon():
    """Each package has one core of two threads, which share a cluster and an L3."""
    machine = Simulated("sapphire-rapids")
    files = {}
    for cpu in range(4):
        files[f"cpu{cpu}/topology/cluster_id"] = str(cpu // 2 * 8)
        files[f"cpu{cpu}/topology/core_id"] = "0"
        for level, cpus in ((1, cpu), (3, "0-1" if cpu < 2 else "2-3")):
            files[f"cpu{cpu}/cache/index{level}/level"] = str(level)
            files[f"cpu{cpu}/cache/index{level}/shared_cpu_list"] = str(cpus)
    machine.write(machine.sysfs / "devices/system/cpu", files)
    return machine


@needs_cpus
def test_rows_for_caches_and_clusters_are_also_those_of_a_recording(xeon):
    pair = str(2 * CYCLES)
    expected = {
        "--per-cache": [["S0-D0-L3-ID0", "2", pair], ["S1-D0-L3-ID2", "2", pair]],
        "--per-cache=l1": [[f"S{n // 2}-D0-L1-ID{n}", "1", str(CYCLES)] for n in range(4)],
        "--per-cluster": [["S0-D0-CLS0", "2", pair], ["S1-D0-CLS8", "2", pair]],
    }
    for option, rows in expected.items():
        live = xeon.reperf("stat", "record", "-a", "-x,", option, "-e", "cycles", "true")
        assert [row[:3] for row in table(live)] == rows
        assert table(reperf("stat", "report", "-x,")) == table(live)
    first = json.loads(reperf("stat", "report", "-j", "--per-cache").stderr.splitlines()[0])
    assert (first["cache"], first["counters"]) == ("S0-D0-L3-ID0", 2)
    assert "The last is L3" in refusal("stat", "report", "--per-cache=L4")
    assert "Write L1" in refusal("stat", "--per-cache=big", "true")


def test_a_recording_has_each_cpus_place_and_with_accesses_the_caches(xeon):
    def header(*options):
        xeon.reperf("record", "-e", "page-faults", *options, "true")
        return reperf("report", "--header-only", "-I").stdout

    plain = header()
    assert all(f"CPU {n}: Core ID 0, Die ID 0, Socket ID {n // 2}" in plain for n in range(4))
    assert "node1 cpu list : 2-3" in plain and "cache info" not in plain
    caches = [line.split()[1:] for line in header("-d").splitlines() if line.startswith("#  L")]
    assert sorted(caches) == [["L1", f"[{n}]"] for n in range(4)] + [
        ["L3", "[0-1]"],
        ["L3", "[2-3]"],
    ]


@needs_cpus
def test_percore_sums_a_cores_threads(xeon):
    words = ["-a", "-A", "-x,", "-e", "cpu/event=0x3c,percore/,instructions", "true"]
    rows = table(xeon.reperf("stat", "record", *words))
    cores = [[f"S{n}-D0-C0", str(2 * CYCLES)] for n in range(2)]
    others = [[f"CPU{n}", str(2 * CYCLES)] for n in range(4)]
    assert [row[:2] for row in rows] == cores + others
    rows = table(reperf("stat", "report", "-x,", "--percore-show-thread"))
    assert [row[:2] for row in rows] == others + others


@needs_cpus
def test_a_summary_adds_up_the_intervals(xeon):
    rows = table(xeon.reperf("stat", "record", "-x,", "--summary", *INTERVALS))
    assert rows[2][:2] == ["summary", str(int(rows[0][1]) + int(rows[1][1]))] and len(rows) == 3
    assert table(reperf("stat", "report", "-x,", "--summary", "--no-csv-summary"))[2] == rows[2][1:]
    text = reperf("stat", "report", "--summary", "--interval-clear").stderr
    assert text.count("\x1b[H\x1b[2J#           time") == 2
    assert re.search(rf"Performance counter stats .*\n\n +{rows[2][1]} +cycles", text)
    assert "Add -I" in refusal("stat", "--interval-clear", "true")
    assert "one of them" in refusal("stat", "-x,", "-j", "true")


def test_quiet_hidden_zeros_groups_and_a_pipe():
    machine = Simulated("zen4", {0x11: 0})
    events = ["-e", "r11,cycles,r12"]
    assert machine.reperf("stat", "record", "--quiet", "-g", *events, "true").stderr == ""
    leader, *members = machine.opened()[-3:]
    assert leader.group_fd == -1 and all(member.group_fd != -1 for member in members)
    assert list(counts(reperf("stat", "report", "-x,").stderr)) == ["r11", "cycles", "r12"]
    shown = counts(reperf("stat", "report", "-x,", "--hide-zero-events").stderr)
    assert list(shown) == ["cycles", "r12"]
    line = f"{REPERF} stat record -o - -e cycles true | {REPERF} stat report -i -"
    text = machine.run("sh", "-c", line).stderr
    assert text.count("stats for") == 1 and re.search(rf"'pipe':\n\n +{CYCLES} +cycles", text)


@needs_cpus
def test_uncore_boxes_apart_and_filtered(xeon):
    def megabytes(*words):
        rows = table(xeon.reperf("stat", "-a", "-x,", *words, "true"))
        return {row[2]: float(row[0]) for row in rows}

    assert megabytes("--no-merge", "-e", "imc/cas_count_read/") == {
        f"uncore_imc_{n}/cas_count_read/": 200 * (n + 1) for n in range(3)
    }
    assert megabytes("--pmu-filter=uncore_imc_[12]", "-e", "cycles,cas_count_read") == {
        "cas_count_read": 1000
    }
    assert "none of the events" in xeon.refusal("stat", "--pmu-filter=x", "-e", "cycles", "true")


@needs_tracepoints
def test_sync_and_affinity_are_system_calls():
    def calls(*words):
        events = "syscalls:sys_enter_sync,syscalls:sys_enter_sched_setaffinity"
        inner = [REPERF, "stat", "--quiet", "-a", "-e", "cs,cs,cs,cs", *words, "true"]
        return list(counts(reperf("stat", "-x,", "-e", events, "--", *inner).stderr).values())

    assert calls("--sync", "--no-affinity") == [1, 0]
    syncs, moves = calls()
    assert syncs == 0 and moves > 0


def test_transactions_and_the_cost_of_smis():
    codes = {0x1A0: CYCLES // 2, 0x2A0: CYCLES // 4, 0x1C9: 1000, 0x1C8: 500}
    machine = Simulated("sapphire-rapids", codes | {("msr", 1): CYCLES * 5 // 4, ("msr", 4): 3})
    assert "cycles-t" in machine.refusal("stat", "-T", "true")
    assert "Intel" in machine.refusal("stat", "--smi-cost", "true")
    names = ["cycles-t", "cycles-ct", "tx-start", "el-start"]
    cpu = machine.sysfs / "devices/cpu"
    machine.write(cpu, {f"events/{name}": f"config={code}" for name, code in zip(names, codes)})
    machine.write(cpu, {"freeze_on_smi": "0"})
    shown = json.loads(machine.reperf("stat", "-T", "-j", "--metric-only", "true").stderr)
    assert [float(shown[key]) for key in shown if "tsx_" in key] == [50, 25, 20000, 40000]

    result = machine.reperf("stat", "--smi-cost", "-j", "cat", cpu / "freeze_on_smi")
    assert json.loads(result.stderr) == {"%  smi_cycles": "20.0", "SMI#  smi_num": "3.0"}
    assert (result.stdout, (cpu / "freeze_on_smi").read_text()) == ("1\n", "0\n")


@needs_cpus
def test_iostat_has_a_row_for_each_root_port():
    quarter = 1 << 18
    flows = {0x0483: 5 * quarter, 0x0183: 6 * quarter, 0x04C0: 7 * quarter, 0x01C0: 8 * quarter}
    masks = 0xFF << 36 | 7 << 48
    machine = Simulated(
        "sapphire-rapids", {("uncore_cha_0", code | masks): n for code, n in flows.items()}
    )
    assert "no counters for its PCIe" in machine.refusal("stat", "--iostat", "true")
    links = machine.sysfs / "bus/event_source/devices"
    (links / "uncore_cha_0").rename(links / "uncore_iio_0")
    fields = {"umask": "config:8-15", "ch_mask": "config:36-47", "fc_mask": "config:48-50"}
    files = {f"format/{name}": bits for name, bits in fields.items()}
    machine.write(links / "uncore_iio_0", files | {"die0": "0000:17", "die1": "0000:85"})
    listed = machine.reperf("stat", "--iostat=list").stdout
    assert listed == "S0-uncore_iio_0<0000:17>\nS1-uncore_iio_0<0000:85>\n"
    lines = machine.reperf("stat", "--iostat=0:85", "-x,", "true").stderr.splitlines()
    assert lines[0].startswith("port,Inbound Read(MB),") and lines[1:] == ["0000:85,5,6,7,8,"]
    assert {event.cpu for event in machine.opened()} == {2}
    assert "0000:17" in machine.refusal("stat", "--iostat=0:18", "true")


def test_list_by_unit_in_full_and_as_names(xeon, monkeypatch):
    entry = {"Unit": "CHA", "EventCode": "1", "BriefDescription": "Short"}
    entries = [{"EventName": "unc_new", "PublicDescription": "At length"}]
    entries += [{"EventName": "unc_old", "Deprecated": "1"}]
    xeon.write(pathlib.Path("events"), {"own.json": json.dumps([entry | own for own in entries])})
    monkeypatch.setenv("REPERF_EVENTS", "events")

    def names(*words):
        return xeon.reperf("list", "--raw-dump", *words).stdout.split()

    assert names("--unit", "cha") == ["unc_new"]
    assert names("--deprecated", "--unit", "uncore_cha_1") == ["unc_new", "unc_old"]
    assert names("-v", "unc_*new*", "*/unc_*") == ["uncore_cha_0/unc_new/", "uncore_cha_1/unc_new/"]
    assert "smi" in names("metricgroups") and "ipc" not in names("metric", "--unit=msr")
    result = xeon.reperf("list", "-v", "--debug", "-o", "out", "unc_new", "cache")
    assert "[At length]" in pathlib.Path("out").read_text() and result.stdout == ""
    assert "unc_old is deprecated" in result.stderr and "LLC-loads:u does not open" in result.stderr
    assert "there is no PMU 'chb'" in xeon.refusal("list", "--unit", "chb")
    small = Simulated("alder-lake").reperf("list", "--raw-dump", "--cputype=atom", "pmu").stdout
    assert "cpu_atom/mem-loads/" in small and "cpu_core" not in small


def test_checks_are_skipped_repeated_and_reported():
    text = reperf("test", "-F", "-S", "-v", "-r2", "--junit", "--skip", "2,ring", "2", "4").stdout
    assert text.count(": Skip (by --skip)\n     It took 0.") == 4 and "What limits" not in text
    cases = xml.etree.ElementTree.parse("test.xml").findall("*/testcase/skipped")
    assert len(cases) == 4
