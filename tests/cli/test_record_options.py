import glob
import signal

import pytest
from harness import *

pytestmark = needs_events

CLOCK = ["-e", "cpu-clock:u"]


@pytest.mark.parametrize(
    "options", [[], ["-z"], pytest.param(["-e", CALL], marks=needs_tracepoints)]
)
def test_a_stream_is_read_by_both_tools_and_holds_none_of_the_commands_output(options):
    script = f"echo noise; {WORKLOAD} spin 50; {WORKLOAD} calls 5"
    result = subprocess.run(
        [REPERF, "record", "-o", "-", *CLOCK, *options, "sh", "-c", script],
        capture_output=True,
        check=True,
    )
    pathlib.Path("perf.data").write_bytes(result.stdout)
    assert b"noise" in result.stderr and "spin_steps" in assert_same_script()


@pytest.mark.parametrize("level", ["-z", "-z=5", "--compression-level=19"])
def test_compressed_files_are_the_same_to_both_tools_and_any_number_of_workers(level):
    assert "ratio is" in reperf("record", level, "-g", "-F", "20000", *CLOCK, SPLIT, 400).stderr
    assert assert_same_script() == reperf("script", "--jobs", "8").stdout


@needs_tracepoints
@pytest.mark.parametrize("groups", ["", "=core", "=numa", "=2"])
def test_draining_threads_keep_every_sample(groups):
    reperf(
        "record", f"--threads{groups}", "-m", "4M", "-e", CALL, WORKLOAD, "calls-on-each-cpu", 20000
    )
    assert (
        samples_by("cpu")
        == samples_by("cpu", tool=perf)
        == {f"{cpu:03}": 20000 + cpu for cpu in CPUS}
    )


@needs_tracepoints
def test_overwritten_rings_keep_the_latest_samples():
    reperf(
        "record",
        "--overwrite",
        "-m",
        "2",
        "-e",
        f"{CALL},syscalls:sys_enter_exit_group",
        "taskset",
        "-c",
        CPUS[0],
        WORKLOAD,
        "calls",
        50000,
    )
    lines = assert_same_script().splitlines()
    assert 50 < len(lines) < 200 and "exit_group" in lines[-1] and "workload" in lines[0]


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_a_signal_switches_to_a_file_that_is_complete_in_itself(options):
    with started(WORKLOAD, "spin", 60000) as target:
        with attached("record", "--switch-output", *options, *CLOCK, "-p", target.pid) as (
            recorder,
            control,
        ):
            for files in (1, 2):
                time.sleep(0.15)
                recorder.send_signal(signal.SIGUSR2) if files == 1 else control.send("snapshot")
                wait_until(lambda: len(glob.glob("perf.data.2*")) == files)
            time.sleep(0.15)
            control.send("stop")
            assert finish(recorder).stderr.count("Dump perf.data.2") == 3
    times = []
    for name in sorted(glob.glob("perf.data*")):
        assert re.fullmatch(r"perf\.data\.\d{16}", name) and "spin_steps" in assert_same_script(
            "-i", name
        )
        times += reperf("script", "-i", name, "--ns", "-F", "time").stdout.split()
    assert len(times) == len(set(times))


def test_switching_by_size_keeps_the_latest_files_with_the_commands_children_named():
    reperf(
        "record",
        "--switch-output=8K",
        "--switch-max-files=3",
        "-m",
        "2",
        *CLOCK,
        WORKLOAD,
        "family",
        300,
    )
    names = sorted(glob.glob("perf.data*"))
    assert len(names) == 3
    found = assert_same_samples("comm,sym", "-i", names[0])
    assert (
        found["helper", "spin_steps"] + found["workload", "spin_steps"]
        > 0.8 * sum(found.values())
        > 0
    )


def test_switching_by_time():
    reperf("record", "--switch-output=1s", *CLOCK, "sleep", "1.3")
    assert len(glob.glob("perf.data.2*")) == 2


def test_the_recording_stops_at_its_maximum_size():
    assert (
        "--max-size"
        in reperf("record", "--max-size", "40K", "-m", "2", *CLOCK, WORKLOAD, "spin", 60000).stderr
    )
    assert (
        40 * 1024 <= os.path.getsize("perf.data") < 80 * 1024
        and samples_by("sym")["spin_steps"] > 0
    )


@needs_root
@pytest.mark.parametrize(
    "options, fields",
    [
        ("-d", "-F ip,addr"),
        ("-W", "-F ip,weight"),
        ("-R -P -T -N -B --aio", "-F cpu,time,period"),
        ("--user-regs -I", "-F ip,uregs,iregs"),
        ("--user-regs=sp", "-F ip,uregs"),
        ("--switch-events", "--show-switch-events -F tid,time"),
        ("--namespaces", "--show-namespace-events -F tid,time"),
        ("-g --user-callchains", ""),
    ],
)
def test_further_fields_print_as_in_perf(options, fields):
    script = f"sleep 0.01; {WORKLOAD} spin 20"
    reperf("record", "-e", "cpu-clock", *options.split(), "sh", "-c", script)
    ours, theirs = (tool("script", *fields.split()).stdout.splitlines() for tool in (reperf, perf))
    assert len(ours) == len(theirs) and len(" ".join(ours).split()) > 40
    for our_line, their_line in zip(ours, theirs):
        is_border = is_function_border(their_line) and our_line.split()[0] == their_line.split()[0]
        assert our_line.split() == their_line.split() or "@plt" in our_line or is_border


@needs_root
def test_samples_are_sorted_by_cgroup():
    if not kernel.samples_cgroups():
        pytest.skip("there is no cgroup hierarchy for events")
    reperf("record", "--all-cgroups", *CLOCK, WORKLOAD, "spin", 50)
    assert samples_by("cgroup") == samples_by("cgroup", tool=perf) and "unknown" not in samples_by(
        "cgroup"
    )


def test_what_cannot_be_had_is_explained():
    assert "cannot record these branches" in refusal("record", "-b", *CLOCK, "true")
    assert "Did you mean 'any_call'" in refusal("record", "-j", "anycall", "true")
    assert "only files" in refusal("record", "--switch-output", "-o", "-", "true")
    assert "no signal, size or time" in refusal("record", "--switch-output=5", "true")
    assert os.listdir() == []
