"""What `record` collects besides samples, and when it writes."""

import glob
import struct

import construct
import construct_kcore
import pytest
from harness import *

pytestmark = needs_events

CLOCK = ["-e", "cpu-clock:u"]


def records_in(path="perf.data"):
    """The type and body of each record."""
    data = pathlib.Path(path).read_bytes()
    at, size = struct.unpack_from("=QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("=IHH", data, at)
        yield kind, data[at + 8 : at + size]
        at += size


def side_records(*words):
    return reperf("script", "--show-task-events", "--show-mmap-events", *words).stdout


def threads_of(pid):
    return [int(name) for name in os.listdir(f"/proc/{pid}/task")]


def test_thread_counts_cover_every_thread_and_need_no_samples():
    script = f"echo $$; {WORKLOAD} touch 3000; {WORKLOAD} touch 1000; true"
    events = "cpu-clock:u,page-faults:u"
    result = reperf("record", "-s", "-n", "-e", events, "sh", "-c", script)
    assert "(0 samples)" in result.stderr and "reperf: " not in result.stderr
    table = perf("report", "-T", "--stdio", "--pretty=raw", status=None)
    assert "problem" not in table.stderr
    totals = collections.defaultdict(collections.Counter)
    for kind, body in records_in():
        if kind == 8:
            _, tid, value, _, _, event = struct.unpack_from("=iiQQQQ", body)
            totals[tid][event] += value
    header = perf("report", "--header-only").stdout
    ids = re.search(r"name = page-faults:u, .*?id = \{ (.*?) \}", header)[1].split(", ")
    faults = {tid: sum(values[int(each)] for each in ids) for tid, values in totals.items()}
    shell = faults.pop(int(result.stdout))
    less, more = sorted(faults.values())
    assert 0 < shell < 1000 <= less < 3000 <= more < 6000


@pytest.mark.parametrize(
    "options, wanted, unwanted",
    [
        ("--latency --data-mmap", "context_switch: 1|mmap_data: 1", "DATA_SRC"),
        ("--sample-mem-info --running-time", "DATA_SRC|TOTAL_TIME_RUNNING", "mmap_data"),
        ("-d --no-data-mmap --no-buffering", "ADDR|wakeup_watermark }: 1", "mmap_data"),
    ],
)
def test_options_reach_the_attributes(options, wanted, unwanted):
    reperf("record", *CLOCK, *options.split(), "true")
    text = perf("evlist", "-v").stdout
    assert all(part in text for part in wanted.split("|")) and unwanted not in text


def test_mappings_carry_build_ids_whether_found_or_reported():
    own = reperf("buildid-list", "-i", WORKLOAD).stdout.strip()
    reperf("record", "--buildid-mmap", *CLOCK, WORKLOAD, "spin", 30)
    assert f"<{own}>" in side_records() and "spin_steps" in assert_same_script()
    assert own in reperf("buildid-cache", "-l").stdout
    with waiting("idle", 1) as target:
        reperf("record", "--buildid-mmap", *CLOCK, "-p", target.pid, "true")
    assert f"<{own}>" in side_records()


def test_what_is_described_of_running_tasks_can_be_chosen():
    def described(*options):
        result = reperf("record", *CLOCK, *options, "-p", target.pid, "true")
        text = side_records()
        return text.count("RECORD_COMM"), text.count("RECORD_MMAP2"), result.stderr

    with waiting("idle", 2) as target:
        names, mappings, _ = described("--num-thread-synthesize=3", "--proc-map-timeout=60000")
        assert names == 3 and mappings > 2
        assert described("--synth=no")[:2] == (0, 0)
        assert described("--synth=task")[:2] == (names, 0)
        assert described("--synth=cgroup,mmap", "--tail-synthesize")[:2] == (6, 2 * mappings)
        assert perf("script", "--show-task-events").stdout.count("RECORD_COMM") == 6
    # Python has more mappings than one read gives.
    result = reperf("record", *CLOCK, "--proc-map-timeout=0", "-p", os.getpid(), "true")
    assert "Raise --proc-map-timeout" in result.stderr


@needs_tracepoints
def test_an_event_switches_the_output_and_is_not_recorded():
    wait = "until ls perf.data.2* 2>/dev/null; do sleep 0.02; done"
    script = f"{WORKLOAD} spin 20; {WORKLOAD} calls 1; {wait}; {WORKLOAD} spin 20"
    trigger = "syscalls:sys_enter_getpgid"
    reperf("record", *CLOCK, "--switch-output-event", trigger, "sh", "-c", script)
    files = glob.glob("perf.data.2*")
    assert len(files) == 2
    for name in files:
        assert reperf("evlist", "-i", name).stdout == "cpu-clock:u\n"
        assert "spin_steps" in assert_same_script("-i", name)


@needs_tracepoints
def test_the_recorders_own_hits_are_left_out_on_request():
    def writers(*options):
        events = ["-e", "syscalls:sys_enter_pwrite64,syscalls:sys_enter_getpgid", *options]
        with attached("record", "-a", "--flush-interval=10", *events) as (recorder, control):
            for _ in range(3):
                run(WORKLOAD, "calls", 1)
                time.sleep(0.02)
            control.send("stop")
            finish(recorder)
        pids = reperf("script", "-F", "pid").stdout.split()
        assert pids
        return str(recorder.pid) in pids

    assert writers() and not writers("--exclude-perf")


@needs_tracepoints
def test_tracepoints_that_count_time_give_one_sample_for_each_hit():
    result = reperf("record", "-e", "sched:sched_stat_runtime", WORKLOAD, "spin", 10)
    lines = reperf("script", "-F", "period,trace").stdout.splitlines()
    assert lines and "paused" not in result.stderr
    assert all(f"runtime={line.split()[0]} " in line for line in lines)


def test_writes_can_be_hastened_and_put_off():
    def samples():
        return sum(kind == 9 for kind, _ in records_in())

    with started(WORKLOAD, "spin", 60000) as target:
        words = [*CLOCK, "-F", 200, "-p", target.pid]
        with attached("record", "--no-buffering", "--flush-interval=0", *words) as (_, control):
            wait_until(lambda: 0 < samples() < 2000)
        with attached("record", "--mmap-flush=4K", "--flush-interval=1", *words) as (_, control):
            assert wait_until(samples) >= 4096 // 48


@pytest.mark.threaded
@pytest.mark.parametrize("place", ["node", "cpu"])
def test_draining_threads_keep_to_their_cpus(place):
    with started(WORKLOAD, "spin", 60000) as target:
        words = [f"--affinity={place}", *CLOCK, "-p", target.pid]
        narrow = {"preexec_fn": lambda: os.sched_setaffinity(0, CPUS[:1])}
        with attached("record", *words, **narrow) as (recorder, control):
            masks = lambda: [os.sched_getaffinity(tid) for tid in threads_of(recorder.pid)]
            wait_until(lambda: any(CPUS[-1] in mask for mask in masks()))
            assert place == "node" or all(len(mask) == 1 for mask in masks())
            control.send("stop")
            finish(recorder)


def test_the_recorder_and_not_its_command_gets_the_realtime_priority():
    words = ["record", "-r", 7, *CLOCK, "sh", "-c", "chrt -p $PPID; chrt -p $$"]
    if run("chrt", "-f", 7, "true", status=None).returncode != 0:
        assert "ulimit -r" in refusal(*words)
        return
    settings = re.findall(r": (\w+)", reperf(*words).stdout)
    assert settings[:2] == ["SCHED_FIFO", "7"] and "SCHED_OTHER" in settings[2:]


def test_ranges_of_time_switch_the_events_and_end_the_run():
    notes = reperf("record", "-D", "10-20,30-40", *CLOCK, "sleep", 60).stderr
    assert re.findall(r"Events (\w+)", notes) == ["disabled", "enabled", "disabled", "enabled"]


@needs_root
def test_a_directory_keeps_the_kernels_code_beside_the_recording():
    construct_kcore.write_proc(pathlib.Path("made"))
    # Only what `record` needs of /proc shows, beside the constructed files.
    script = """mkdir -p real && mount --rbind /proc real && mount -t tmpfs none /proc &&
                ln -s "$PWD"/real/self "$PWD"/real/sys "$PWD"/made/* /proc && exec "$@" """
    # LeakSanitizer needs more of /proc than that.
    words = ["env", "ASAN_OPTIONS=detect_leaks=0", "unshare", "--mount", "sh", "-c", script, "-"]
    words += [REPERF, "record", "--kcore", *CLOCK]
    pathlib.Path("perf.data").write_text("earlier")
    run(*words, "./missing", status=127)
    assert glob.glob("perf.data*") == ["perf.data"]
    for _ in range(3):
        run(*words, WORKLOAD, "spin", 20)
    assert sorted(glob.glob("perf.data*")) == ["perf.data", "perf.data.old"]
    kept = pathlib.Path("perf.data/kcore_dir")
    assert (kept / "kallsyms").read_text() == construct_kcore.KALLSYMS
    assert construct_kcore.read_code(kept / "kcore")[construct_kcore.TEXT].startswith(b"code")
    assert "spin_steps" in assert_same_script()
    text = construct_kcore.TEXT
    records = construct.kernel_mapping(text, 0x2000) + construct.sample(
        1, text + 0x1000, kernel=True
    )
    pathlib.Path("perf.data/data").write_bytes(construct.file(records))
    assert samples_by("sym") == {"constructed_function": 1}
    assert "insn: 63 6f 64" in reperf("script", "-F", "ip,insn").stdout


def test_a_dry_run_checks_and_starts_nothing():
    assert reperf("record", "--dry-run", *CLOCK).stderr == ""
    reperf("record", "--dry-run", "--html", "page.html", "touch", "ran")
    assert "cannot run" in reperf("record", "--dry-run", "./absent", status=127).stderr
    assert "nonsense" in refusal("record", "--dry-run", "-e", "nonsense")
    assert os.listdir() == []


def test_options_that_others_leave_idle_are_named():
    idle = "-n -g --synth=no --tail-synthesize --mmap-flush=1K --overwrite --switch-output=1M"
    notes = reperf("record", "--dry-run", *idle.split()).stderr
    assert all(name in notes for name in ("-g ", "--tail-synthesize", "--mmap-flush", "SIGUSR2"))


@pytest.mark.parametrize(
    "options, message",
    [
        ("--strict-freq -F 2000000000", "perf_event_max_sample_rate=2000000000"),
        ("--synth=tasks", "Did you mean 'task'"),
        ("--affinity=socket", "cpu or node"),
        ("-s --overwrite", "neither --overwrite"),
        ("-n --wall", "neither -n nor -s"),
        ("--exclude-perf", "no tracepoint comes before it"),
        ("--kcore -o -", "makes a directory"),
        ("--kcore --switch-output", "buildid-cache -k"),
        ("-o absent/file", "cannot write"),
        ("-o .", "Is a directory"),
        ("-C 60000", "online"),
        ("-e duration_time", "cannot be sampled"),
        ("--aio=many", "whole number"),
        ("--debuginfod", "DEBUGINFOD_URLS"),
        ("-D 10-20,15-30", "do not rise"),
        (f"--vmlinux {WORKLOAD}", "running kernel's build id"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(options, message):
    for dry_run in ([], ["--dry-run"]):
        assert message in refusal("record", *dry_run, *CLOCK, *options.split(), "true")
    assert os.listdir() == []


def test_the_running_kernels_image_goes_into_the_cache():
    build = reperf("buildid-list", "-k").stdout.strip()
    run("cc", "-xc", "-", f"-Wl,--build-id=0x{build}", "-o", "image", input="int main() {}")
    reperf("record", "--vmlinux", "image", *CLOCK, "true")
    assert f"{build} [kernel.kallsyms]" in reperf("buildid-cache", "-l").stdout


@needs_cpus
def test_counts_of_threads_are_not_promised_for_cpus():
    assert "-s has no counts to record" in reperf("record", "-a", "-s", "true").stderr
    assert "inherit_stat" not in reperf("evlist", "-v").stdout
