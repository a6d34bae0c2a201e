import os
import re
import signal
import stat
import time

import pytest
from harness import *

pytestmark = needs_events


def summary(result):
    """The wake-ups and the samples."""
    found = re.search(
        r"Woken up (\d+) times.*\n.*Captured and wrote [\d.]+ MB \S+ \((\d+) samples\)",
        result.stderr,
    )
    return int(found[1]), int(found[2])


def attribute(*words):
    reperf("record", *words, "true")
    return perf("evlist", "-v").stdout


def test_it_says_what_it_wrote_and_rarely_wakes():
    wakeups, samples = summary(reperf("record", "-F", "1000", SPLIT, 500))
    assert wakeups <= 3 and 250 < samples < 1000
    assert samples == samples_by("comm").total()
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600
    assert reperf("record", "-q", "true").stderr == ""


def test_a_small_ring_wakes_it_at_the_watermark():
    result = reperf("record", "-m", "1", "-c", "250000", "-e", "cpu-clock", SPLIT, 300)
    wakeups, samples = summary(result)
    assert samples / 200 < wakeups < samples / 20


def test_options_reach_the_kernel():
    assert re.search(r"sample_freq }: 123,.* freq: 1", attribute("-F", "123"))
    assert re.search(
        r"sample_freq }: 777777, sample_type: IP\|TID\|TIME,", attribute("-c", "777777")
    )
    assert "use_clockid: 1" in attribute("-k", "mono")
    assert "CALLCHAIN" in attribute("--call-graph", "fp")
    assert "exclude_kernel: 1" in attribute("--all-user")


def test_a_rate_beyond_the_kernels_limit_is_remarked_only_where_it_applies():
    remark = "the most that the kernel allows"
    assert remark in reperf("record", "-F", 10**9, "true").stderr
    assert remark not in reperf("record", "-F", 10**9, "-e", "cs/period=1/u", "true").stderr


def test_times_follow_the_chosen_clock():
    before = time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    reperf("record", "-k", "CLOCK_MONOTONIC_RAW", SPLIT, 20)
    first = float(reperf("script", "-F", "time").stdout.split(":")[0])
    assert before < first < time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


def test_it_samples_cycles_or_else_a_clock():
    reperf("record", SPLIT, 20)
    assert re.search(r"of event '(.*cycles|cpu-clock)", reperf("report").stdout)


def test_build_ids_are_stored():
    reperf("record", SPLIT, 20)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", SPLIT).stdout)[1]
    assert f"{build_id} {SPLIT}" in perf("buildid-list").stdout


def test_it_exits_with_the_commands_status():
    reperf("record", "sh", "-c", "exit 7", status=7)
    assert "Killed" in reperf("record", "sh", "-c", "kill -9 $$", status=137).stderr


def test_an_earlier_recording_is_kept_and_a_failed_start_changes_nothing(tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    reperf("record", "no-such-program", status=127)
    refusal("record", "-e", "cpu-clock/max-stack=60000/", "-g", "true")
    assert os.listdir() == ["perf.data"]
    reperf("record", "true")
    assert (tmp_path / "perf.data.old").read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_and_takes_the_command_along(number):
    with started(REPERF, "record", "sh", "-c", f"{SPLIT} 100; echo $$; exec sleep 100") as process:
        command = int(process.stdout.readline())
        process.send_signal(number)
        _, samples = summary(finish(process, -number))
    assert samples == samples_by("comm", tool=perf).total() > 100
    assert not os.path.exists(f"/proc/{command}")


def test_a_size_limit_stops_it_with_the_cause_and_a_readable_file():
    result = run("sh", "-c", f"ulimit -f 64; exec {REPERF} record -m 1 -g {SPLIT} 5000", status=1)
    assert "File too large" in result.stderr and "ulimit -f" in result.stderr
    assert samples_by("sym")["example::sixty"] > 20


def test_the_command_gets_our_signal_mask_limits_and_descriptors():
    probe = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"
    for command in ("record", "stat"):
        assert reperf(command, "sh", "-c", probe).stdout == run("sh", "-c", probe).stdout


@needs_root
@pytest.mark.skipif(paranoid() != 2, reason="kernel.perf_event_paranoid is not 2")
def test_an_ordinary_user_records_call_chains(public):
    as_nobody("./reperf", "record", "-g", "./split", 100)
    report = as_nobody("./reperf", "report", "-g", "folded", "--no-children")
    assert "example::sixty;example::round;main" in report.stdout and warnings_in(report) == ""
    assert "Add -f" in refusal("report")
    assert assert_same_samples("sym", "-f")
    for words, level in [("-a", 0), ("-e cs:k", 1)]:
        message = as_nobody("./reperf", "record", *words.split(), "true", status=1).stderr
        assert f"sudo sysctl kernel.perf_event_paranoid={level}" in message
    assert (
        "may not observe thread 1"
        in as_nobody("./reperf", "record", "-p", 1, "true", status=1).stderr
    )
    assert (
        "Permission denied"
        in as_nobody("./reperf", "record", "-o", "/perf.data", "true", status=1).stderr
    )


@needs_tracepoints
def test_every_hit_of_a_filtered_tracepoint_is_recorded_and_perf_reads_it():
    reperf("record", "-e", CALL, "--filter", "pid != 0", WORKLOAD, "calls", 1000)
    lines = perf("script").stdout.splitlines()
    assert len(lines) == 100 and all(f"{CALL}: pid: 0x" in line for line in lines)


@needs_tracepoints
def test_it_never_samples_its_own_last_drain():
    reperf(
        "record", "-aN", "-e", "syscalls:sys_enter_pwrite64", "--filter", 'comm == "reperf"', "true"
    )
    assert samples_by("comm").total() == 0


def test_a_sampled_group_reads_its_members():
    reperf("record", "-e", "{cpu-clock,page-faults}:S", "-c", "100000", SPLIT, 20)
    assert "page-faults" in perf("script").stdout
