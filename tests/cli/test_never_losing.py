"""What survives when the recorder, its disk or its buffers fail."""

import random
import resource
import signal
import struct

import pytest
from harness import *

pytestmark = needs_events

SPIN = ["-e", "cpu-clock", "-F", "4000", WORKLOAD, "spin"]
KINDS = [[], ["-z"], pytest.param(["-e", CALL], marks=needs_tracepoints)]


def samples_read_by_both():
    """Checks that the tools agree, and returns the samples by symbol."""
    return assert_same_samples("sym", "--dsos", "workload", may_be_empty=True)


def first_feature(name):
    """The first entry of the table that follows the data."""
    contents = pathlib.Path(name).read_bytes()
    return contents[sum(struct.unpack_from("QQ", contents, 40)) :][:16]


def kept_and_lost():
    stats = reperf("report", "--stats").stdout
    kept = int((re.findall(r" SAMPLE events: +(\d+)", stats) + ["0"])[0])
    return kept, int(re.search(r"Total Lost Samples: (\d+)", reperf("report").stdout)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_recorder_leaves_all_but_the_last_second(kind):
    with started(WORKLOAD, "spin", 60000) as target:
        with attached("record", *kind, "-e", "cpu-clock/freq=50/", "-p", target.pid) as (
            recorder,
            _,
        ):
            wait_until(lambda: "spin_steps" in reperf("script", status=None).stdout, 5)
            recorder.kill()
    assert samples_read_by_both()["spin_steps"] > 0
    assert "never finished" in reperf("report").stderr
    assert reperf("evlist").stdout.split()[0] == (CALL if CALL in kind else "cpu-clock/freq=50/")


def test_perf_7_has_no_complaint_of_unfinished_salvaged_or_expanded_files():
    with attached("record", "-z", "-o", "open", "--flush-interval", 10, *SPIN, 60000) as (
        _,
        control,
    ):
        wait_until(lambda: "spin_steps" in reperf("script", "-i", "open", status=None).stdout)
        wait_until(
            lambda: shutil.copy("open", "unfinished") and first_feature("unfinished") == bytes(16)
        )
        control.send("stop")
    set_limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000))
    refusal("record", "-N", "--flush-interval", 10, *SPIN, 600, preexec_fn=set_limit)
    reperf("inject", "-i", "unfinished", "-o", "expanded")
    for name in ("unfinished", "perf.data", "expanded"):
        result = newest_perf("script", "-i", name)
        assert "spin_steps" in result.stdout and result.stderr == ""


@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO", "error=ENOSPC"])
@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_fault_at_any_write_leaves_a_file_that_both_tools_read(kind, fault):
    needs_program("strace")
    # Counted for each thread. The first seven are the start, which fails without a file.
    for step in range(7, 14):
        tracer = [
            "strace",
            "-f",
            "-o",
            "/dev/null",
            "-e",
            "trace=pwrite64",
            "-e",
            f"inject=pwrite64:{fault}:when={step + 1}",
        ]
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        result = run(
            *tracer,
            REPERF,
            "record",
            "-N",
            "--flush-interval",
            "20",
            *kind,
            *SPIN,
            250,
            status=None,
            env=environment,
        )
        assert result.returncode != 0 and (
            "error" not in fault or "cannot write to 'perf.data'" in result.stderr
        )
        samples_read_by_both()
        assert kept_and_lost()[0] > 0


@pytest.mark.parametrize("seed", range(6))
def test_a_size_limit_keeps_the_records_that_fit(seed):
    limit = random.Random(seed).randrange(12000, 40000)
    set_limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    assert "ulimit -f" in refusal("record", "-N", *SPIN, 600, preexec_fn=set_limit)
    assert limit - 1000 < os.path.getsize("perf.data") <= limit
    assert samples_read_by_both()["spin_steps"] > 50 and warnings_in(reperf("report")) == ""


@needs_root
def test_a_full_disk_stops_the_recording_and_leaves_it_valid():
    os.mkdir("small")
    script = 'mount -t tmpfs -o size=64k none small; "$@"; status=$?; cp small/data perf.data; exit $status'
    result = run(
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        REPERF,
        "record",
        "-o",
        "small/data",
        *SPIN,
        20000,
        status=1,
    )
    assert "No space left" in result.stderr and samples_read_by_both()["spin_steps"] > 500


@needs_tracepoints
@pytest.mark.parametrize("options", [[], ["--threads"]])
def test_kept_plus_lost_is_the_true_number(options):
    result = reperf("record", *options, "-m", "1", "-e", CALL, WORKLOAD, "calls", 1000000)
    kept, lost = kept_and_lost()
    assert kept + lost == 1000000 and lost > 0
    assert f"lost {lost} records. Try -m" in result.stderr


@needs_tracepoints
@pytest.mark.parametrize("options", ["-m 1", "-m 256K", "-m 256K --threads"])
def test_a_loss_at_the_very_end_is_counted(options):
    with waiting("calls-on-cue", 5000) as target:
        with attached("record", *options.split(), "-e", CALL, "-p", target.pid) as (recorder, _):
            recorder.send_signal(signal.SIGSTOP)
            finish(target)
            recorder.send_signal(signal.SIGCONT)
            finish(recorder)
    kept, lost = kept_and_lost()
    assert kept + lost == sum(15000 + 2 * cpu for cpu in CPUS) and lost > 0


def test_the_skipped_ticks_of_a_fast_clock_are_no_overflow():
    result = reperf("record", "-m", "2M", "-e", "cpu-clock", "-c", 25000, "-g", SPLIT, 1500)
    assert "overflowed" not in result.stderr and kept_and_lost()[1] == 0


def test_the_draining_thread_alone_gets_a_short_time_slice():
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 12):
        pytest.skip("this kernel has no time slices to choose")
    if not os.path.exists("/proc/self/sched"):
        pytest.skip("this kernel does not show time slices")

    def slice_of(pid):
        return int(re.search(r"se\.slice +: +(\d+)", open(f"/proc/{pid}/sched").read())[1])

    with attached("record", "sh", "-c", "echo $$; cat") as (recorder, _):
        assert slice_of(recorder.pid) == 100000
        assert slice_of(recorder.stdout.readline().strip()) == slice_of("self")
        finish(recorder)


@needs_tracepoints
@pytest.mark.parametrize("queue, complete", [("256M", True), ("1M", False)])
def test_a_stalled_writer_costs_samples_only_beyond_the_queue_and_never_names(queue, complete):
    script = f"{WORKLOAD} calls 100000; {WORKLOAD} calls 100000; touch done"
    words = [
        "record",
        "-o",
        "-",
        "-m",
        "16M" if complete else "1M",
        "--queue-size",
        queue,
        "-e",
        CALL,
        "sh",
        "-c",
        script,
    ]
    with subprocess.Popen(
        [REPERF, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as recorder:
        wait_until(lambda: os.path.exists("done"))
        data, errors = recorder.communicate()
    pathlib.Path("perf.data").write_bytes(data)
    kept, lost = kept_and_lost()
    assert kept + lost == 200000 and (lost == 0) == complete == (
        b"Writing fell behind" not in errors
    )
    assert "PERF_RECORD_COMM exec: touch" in reperf("script", "--show-task-events").stdout


@needs_root
def test_rings_shrink_when_locked_memory_is_short(public):
    no_more = lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
    result = as_nobody(
        "./reperf", "record", "-m", "64M", "./workload", "spin", 50, preexec_fn=no_more
    )
    size = int(re.search(r"buffers of (\d+) KiB, not 65536 KiB", result.stderr)[1])
    assert samples_by("sym", "-f")["spin_steps"] > 0
    assert f"wakeup_watermark }}: {size * 1024 // 2}" in reperf("evlist", "-f", "-v").stdout


@pytest.mark.parametrize("interval, most", [(0, 0), (1000, 3)])
def test_an_idle_recorder_wakes_only_to_flush(interval, most):
    if SANITIZERS == "thread":
        pytest.skip("the sanitizer has a thread that wakes")

    def switches(pid):
        texts = [path.read_text() for path in pathlib.Path(f"/proc/{pid}/task").glob("*/status")]
        return sum(int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", text)[1]) for text in texts)

    with waiting("idle", 3) as target:
        with attached("record", "-N", "--flush-interval", interval, "-p", target.pid) as (
            recorder,
            _,
        ):
            time.sleep(0.5)
            before = switches(recorder.pid)
            time.sleep(1.2)
            assert switches(recorder.pid) - before <= most
            finish(target)
            finish(recorder)
