import json
import os
import platform
import re
import signal

import kernel
import pytest
from harness import *

pytestmark = needs_events


def shape(text):
    """The layout without the figures, and without our notes."""
    lines = [line for line in text.splitlines() if not line.startswith("# Cannot")]
    return [
        re.sub(r" *\d[\d.]*", " 9", re.sub(r"[ KMG]?/sec *|\(null\)", "", line)).rstrip()
        for line in lines
    ]


@pytest.mark.parametrize("options", ["", "-x,", "-j", "-n", "-dd", "-r3 -e major-faults -x;"])
def test_text_has_perfs_shape(options):
    if kernel.counts_cycles() and "-e" not in options:
        pytest.skip("with a PMU, perf's default events vary by processor")
    ours, theirs = (shape(tool("stat", *options.split(), "true").stderr) for tool in (reperf, perf))
    assert ours and ours == theirs


@needs_cpus
@pytest.mark.parametrize(
    "mode", ["-a", "-A", "--per-core", "--per-die", "--per-socket", "--per-node"]
)
@pytest.mark.parametrize("style", ["", "-x,", "-j", "-I 50 --interval-count 2"])
def test_rows_for_cpus_have_perfs_shape(mode, style):
    words = [
        "stat",
        "-a",
        mode,
        *style.split(),
        "-e",
        "cpu-clock,cs",
        *([] if "-I" in style else ["true"]),
    ]
    assert shape(reperf(*words).stderr) == shape(perf(*words).stderr) != shape("")


def test_it_exits_with_the_commands_status_and_leaves_its_output_alone():
    assert reperf("stat", "sh", "-c", "echo out; exit 3", status=3).stdout == "out\n"


def test_a_missing_event_is_not_supported_and_one_line_says_why():
    text = reperf("stat", "-e", "software/config=9999/,task-clock", "true").stderr
    assert re.search(r"<not supported> +software/config=9999/", text)
    assert (
        len(
            re.findall(
                "^# Cannot count software/config=9999/u?: this machine does not have", text, re.M
            )
        )
        == 1
    )


def test_clocks_agree_with_the_commands_cpu_time():
    rows = csv_rows(
        reperf(
            "stat", "-x,", "-e", "task-clock,duration_time,user_time,system_time", SPLIT, 200
        ).stderr
    )
    clock, duration, user, system = (float(row[0]) for row in rows)
    assert 195 < clock < duration / 1e6 + 1 and 195e6 < user + system < duration + 1e6


def test_output_goes_where_it_is_told(tmp_path):
    (tmp_path / "out").write_text("old\n" * 1000)
    assert reperf("stat", "-o", "out", "-e", "cs", "true").stderr == ""
    reperf("stat", "-o", "out", "--append", "-e", "cs", "true")
    text = (tmp_path / "out").read_text()
    assert text.count("# started on") == 2 and "old" not in text
    assert len(csv_rows(reperf("stat", "--log-fd", 1, "-x,", "-e", "cs", "true").stdout)) == 1


def test_json_lines_parse_whatever_the_names():
    lines = reperf(
        "stat", "-j", "-r2", "-e", "cs/name='a\"b\\'/,cycles", "true"
    ).stderr.splitlines()
    assert json.loads(lines[0])["event"].startswith('a"b\\') and all(
        "variance" in json.loads(line) for line in lines
    )


def test_only_text_follows_the_locale(tmp_path):
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    run("localedef", "-c", "-i", "./source", tmp_path / "comma", status=None)
    if not (tmp_path / "comma/LC_NUMERIC").exists():
        pytest.skip("localedef cannot build a locale here")
    # Without the leak checker, which objects to the C library's own handling of LOCPATH.
    environment = {"LOCPATH": tmp_path, "LC_NUMERIC": "comma", "ASAN_OPTIONS": "detect_leaks=0"}
    words = ["stat", "-e", "duration_time,task-clock"]
    assert re.search(r"\d \d{3} ns", reperf(*words, "/bin/true", env=environment).stderr)
    assert re.match(
        r"\d+;ns;duration_time;\d+;100\.00;",
        reperf(*words, "-x;", "/bin/true", env=environment).stderr,
    )
    assert (
        json.loads(reperf(*words, "-j", "/bin/true", env=environment).stderr.splitlines()[0])[
            "pcnt-running"
        ]
        == 100
    )


@needs_tracepoints
@pytest.mark.parametrize(
    "options, expected",
    [([], 1000), (["--filter", "pid != 0"], 100), (["-i"], 0), (["-r", "3"], 1000)],
)
def test_deterministic_counts_equal_perfs(options, expected):
    words = ["stat", "-x,", "-e", CALL, *options, "sh", "-c", f"{WORKLOAD} calls 1000; true"]
    assert (
        counts(reperf(*words).stderr)
        == counts(perf(*words, tracefs=True).stderr)
        == {CALL: expected}
    )


@needs_tracepoints
def test_patterns_and_groups_count_as_in_perf():
    words = [
        "stat",
        "-x,",
        "-e",
        "{syscalls:sys_*_getpgid,syscalls:sys_enter_openat}",
        WORKLOAD,
        "calls",
        50,
    ]
    assert counts(reperf(*words).stderr) == counts(perf(*words, tracefs=True).stderr) != {}


def test_a_breakpoint_counts_writes():
    address = re.search(r"(\w+) B watched_variable", run("nm", WORKLOAD).stdout)[1]
    event = f"mem:0x{address}/8:w:u"
    if not kernel.has_breakpoints():
        pytest.skip("this machine has no hardware breakpoints")
    assert counts(reperf("stat", "-x,", "-e", event, WORKLOAD, "write-variable", 321).stderr) == {
        event: 321
    }


@needs_root
@pytest.mark.skipif(not os.path.exists("/sys/bus/event_source/devices/msr"), reason="no msr PMU")
def test_a_pmu_from_sysfs_counts_by_alias_and_by_terms():
    result = reperf("stat", "-v", "-x,", "-e", "msr/tsc/,tsc,msr/event=0/", SPLIT, 50)
    by_alias, bare, by_terms = counts(result.stderr).values()
    assert by_alias == pytest.approx(bare, rel=0.1) == pytest.approx(by_terms, rel=0.1)
    assert "not asking the PMU to leave out guests" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
def test_vendor_names_come_from_libpfm():
    environment = {**os.environ, "LIBPFM_FORCE_PMU": "skl", "ASAN_OPTIONS": "detect_leaks=0"}
    result = reperf(
        "stat",
        "-e",
        "inst_retired.any_p:u",
        "--pfm-events",
        "BR_INST_RETIRED:NEAR_CALL",
        "--bpf-counters",
        "true",
        env=environment,
    )
    assert "inst_retired.any_p:u" in result.stderr and "BR_INST_RETIRED:NEAR_CALL" in result.stderr
    assert "Did you mean 'inst_retired.any_p'" in refusal(
        "stat", "-e", "inst_retierd.any_p", "true", env=environment
    )


@needs_tracepoints
def test_intervals_add_up_to_the_whole():
    script = f"for i in 1 2 3; do {WORKLOAD} calls 100; sleep 0.05; done"
    rows = csv_rows(reperf("stat", "-x,", "-I", 20, "-e", CALL, "sh", "-c", script).stderr)
    assert len(rows) > 5 and sum(int(row[1]) for row in rows if row[1].isdigit()) == 300


@needs_tracepoints
def test_a_delay_skips_the_start():
    script = f"{WORKLOAD} calls 5; sleep 1; {WORKLOAD} calls 70"
    assert counts(reperf("stat", "-x,", "-D", 500, "-e", CALL, "sh", "-c", script).stderr) == {
        CALL: 70
    }


@needs_tracepoints
def test_the_control_channel_switches_counting():
    script = f"while read n; do {WORKLOAD} calls $n; echo; done"
    with attached("stat", "-x,", "-D", -1, "-e", CALL, "sh", "-c", script) as (process, control):
        for calls, command in [
            (1, "enable"),
            (20, "disable"),
            (300, f"enable {CALL}"),
            (4000, "ping"),
        ]:
            print(calls, file=process.stdin, flush=True)
            process.stdout.readline()
            control.send(command)
        assert counts(finish(process).stderr) == {CALL: 4020}


def test_fifos_control_it_too():
    os.mkfifo("ctl")
    os.mkfifo("ack")
    with started(REPERF, "stat", "--control", "fifo:ctl,ack", "-e", "cs", "sleep", 100) as process:
        with open("ack") as acknowledgements:
            with open("ctl", "w") as commands:
                commands.write("stop\n")
            assert acknowledgements.readline() == "ack\n"
        assert "seconds time elapsed" in finish(process).stderr


def test_a_timeout_or_a_signal_ends_the_command_and_prints_the_counts():
    assert re.search(
        r" 0\.[1-9]\d+ seconds time", reperf("stat", "--timeout", 100, "sleep", 100).stderr
    )
    with attached("stat", "sleep", 100) as (process, _):
        process.send_signal(signal.SIGINT)
        assert "task-clock" in finish(process, -signal.SIGINT).stderr


@needs_events
def test_it_does_not_preempt_the_command_at_its_exec():
    needs_program("strace")
    tracer = ["strace", "-E", "ASAN_OPTIONS=detect_leaks=0", "-o", "calls"]
    result = run(*tracer, REPERF, "stat", "-e", "task-clock", "sh", "-c", "chrt -p $$")
    assert "SCHED_OTHER" in result.stdout
    calls = pathlib.Path("calls").read_text()
    assert re.search(r'\(0, SCHED_BATCH.*write\(\d+, "g".*\(0, SCHED_OTHER', calls, re.S)
