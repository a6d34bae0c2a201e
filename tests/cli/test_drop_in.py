"""What other tools send to perf, and what they make of our files."""

import ctypes
import glob
import json
import signal

import pytest
from harness import *

pytestmark = needs_events

WORK = "./workload spin 60"


@pytest.fixture
def as_perf(public):
    """Runs a command line under the name perf; as an ordinary user, if we can become one."""
    os.symlink("reperf", "perf")
    runner = as_nobody if os.geteuid() == 0 and paranoid() <= 2 else run
    return lambda line, **options: runner(
        "sh", "-c", f"./perf {line}", env=os.environ | {"HOME": str(public)}, **options
    )


def test_it_introduces_itself_as_perf_and_as_itself(as_perf):
    assert re.fullmatch(r"perf version 6\.1\.\d+ \(reperf [\d.]+\)\n", as_perf("--version").stdout)
    # hotspot searches for these words.
    assert all(
        f"{name}: [ on  ]" in as_perf("version --build-options").stdout
        for name in ("zstd", "libtraceevent")
    )
    assert all(
        option in as_perf("record --help").stdout for option in ("--switch-events", "--sample-cpu")
    )
    assert (
        "record" in as_perf("--help").stdout
        and "perf's command 'kmem'" in as_perf("kmem", status=1).stderr
    )


def loads(library):
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL(library))
    return False


def test_a_build_option_is_on_only_if_its_library_is_used():
    needs_program("nm")
    symbols = run("nm", REPERF).stdout
    linked = {
        "dwarf": "dwarf_begin_elf",
        "libelf": "elf_begin",
        "libdw-dwarf-unwind": "dwarf_cfi_addrframe",
        "libunwind": "_U\\w+_step",
        "libtraceevent": "tep_alloc",
        "zlib": "deflate",
        "lzma": "lzma_stream_buffer_decode",
        "zstd": "ZSTD_createCCtx",
        "aio": "aio_write(64)?",
        "bpf": "bpf_object__load",
        "libperl": "perl_alloc",
        "libpython": "Py_Initialize",
    }
    used = {name: bool(re.search(rf" {call}\b", symbols)) for name, call in linked.items()}
    used["debuginfod"] = loads("libdebuginfod.so.1")
    used["libpfm4"] = loads("libpfm.so.4")
    used["libcapstone"] = any(loads(f"libcapstone.so.{version}") for version in (4, 5))
    claims = re.findall(r"(\S+): \[ (on|OFF) +\]", reperf("version", "--build-options").stdout)
    assert {name: state == "on" for name, state in claims} == used


@pytest.mark.parametrize(
    "record, read",
    [
        (
            "-F 997 --call-graph dwarf,64000 -g -z=3 -o perf.data",
            "script --force --no-inline -i perf.data",
        ),
        (
            "-o perf.data --call-graph dwarf,8192 --event cpu-clock --aio -z --sample-cpu --mmap-pages 16M --switch-events",
            "script",
        ),
        ("--freq=997 --call-graph dwarf -q -o perf.data", "script --addr2line=/bin/false"),
        ("-g -F 999", "script -F +pid"),
        ("-g -F 997", "script -F+srcline"),
        ("-k mono -F 99 -g --call-graph dwarf --output perf.data --", "script -i perf.data"),
        (
            "-q -g -k 1 -F 499 -e cpu-clock:pppH -o in.data --",
            "inject -j -i in.data -o out && ./perf script -f -i out",
        ),
        (
            "-c 100000 -g -o out --switch-output=5s,signal --switch-max-files=1 -m 129 -k 1 --",
            "script -F +pid -i out.2*",
        ),
        (
            "-o out --timestamp --event=cpu-clock --per-thread --overwrite --switch-output=signal",
            "script -i out.2* --ns -F pid,tid,time,ip,sym,symoff,dso,event,period",
        ),
        ("-g", "script report gecko --save-only F.json && cat F.json"),
    ],
)
def test_profilers_command_lines(as_perf, record, read):
    as_perf(f"record {record} {WORK}")
    assert "spin_steps" in as_perf(read).stdout


def test_optimisers_command_lines(as_perf):
    as_perf(f"record -e cycles:u -o perf.data -- {WORK}")
    assert "/workload" in as_perf("buildid-list -f -i perf.data").stdout
    for options in [
        "-F pid,event,ip",
        "--show-mmap-events --no-itrace",
        "--show-task-events --no-itrace",
        "--show-mmap-events -F comm,pid",
        "--show-mmap-events --show-task-events -F pid,time",
    ]:
        ours = as_perf(f"script {options} -f -i perf.data").stdout
        theirs = perf("script", *options.split(), "-f").stdout
        assert [line for line in ours.splitlines() if "RECORD" in line] == [
            line for line in theirs.splitlines() if "RECORD" in line
        ]
        assert len(ours.splitlines()) == len(theirs.splitlines()) > 50
    assert "do not hold the field 'addr'" in as_perf("script -F pid,event,addr,ip", status=1).stderr


@pytest.mark.parametrize(
    "fields",
    [
        "-F pid,ip,brstack",
        "--show-mmap-events -F ip,brstack --no-inline",
        "--show-mmap-events --show-task-events -F pid,time,ip,brstack -F -sym --no-inline",
    ],
)
def test_optimisers_read_branches_as_from_perf(fields):
    words = [
        "script",
        *fields.split(),
        "-f",
        "-i",
        lab_recording("../public/quipper-branch-4.14.data"),
    ]
    assert reperf(*words).stdout.split() == perf(*words).stdout.split() != []


def test_counting_command_lines(as_perf):
    assert "task-clock" in as_perf("stat --log-fd 3 true 3>&1").stdout
    as_perf("stat --percore-show-thread true && ./perf stat -e duration_time true")
    assert (
        as_perf(
            r"stat -x\; --log-fd 3 -e '{cs,faults},{task-clock}' -I 1000 true 3>&1"
        ).stdout.count(";")
        > 12
    )
    as_perf("stat record -o counts -e cs true")
    assert ";cs" in as_perf(r"stat report -x\; -i counts").stderr


@needs_tracepoints
def test_privileged_command_lines():
    for options in [
        "--switch-events --event sched:sched_switch --call-graph dwarf,8192 -z",
        "--all-cpus -g --call-graph fp -F 997",
    ]:
        reperf("record", *options.split(), "sleep", "0.05")
        assert reperf("script", "-F", "comm,pid,tid,cpu,time,event,ip,sym,dso,trace").stdout
    for name in ("control", "ack"):
        os.mkfifo(name)
    with started(WORKLOAD, "spin", 60000) as target:
        with started(
            REPERF, "record", "--pid", target.pid, "-D", "-1", "--control", "fifo:control,ack"
        ) as recorder:
            pathlib.Path("control").write_text("enable\n")
            assert open("ack").readline() == "ack\n"
            time.sleep(0.1)
            recorder.send_signal(signal.SIGTERM)
            finish(recorder, -signal.SIGTERM)
    assert samples_by("sym")["spin_steps"] > 0


# Neither tool reads compressed files, whoever wrote them.
RECORDERS = ["-g", "--call-graph dwarf"]


@pytest.mark.parametrize("options", RECORDERS)
def test_hotspots_parser_reads_our_files(options):
    parser = next(iter(glob.glob("/usr/lib/*/libexec/hotspot-perfparser")), None) or pytest.skip(
        "hotspot is not installed"
    )
    reperf("record", "-e", "cpu-clock:u", "--flush-interval", "20", *options.split(), SPLIT, 150)
    assert (
        f"samples: {samples_by('sym').total()}\n"
        in run(parser, "--input", "perf.data", "--print-stats").stdout
    )
    run(parser, "--input", "perf.data", "--output", "parsed")
    assert b"example::sixty" in pathlib.Path("parsed").read_bytes()


@pytest.mark.parametrize("options", RECORDERS)
def test_samply_reads_our_files(options):
    needs_program("samply")
    reperf("record", "-e", "cpu-clock:u", "--flush-interval", "20", *options.split(), SPLIT, 150)
    run("samply", "import", "--save-only", "-o", "out.json", "perf.data")
    threads = json.loads(pathlib.Path("out.json").read_text())["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == samples_by("sym").total()


@needs_events
def test_under_perfs_name_it_has_the_words_and_statuses_that_perfs_scripts_expect(as_perf):
    recorded = as_perf("record -e cpu-clock:u -N -o perf.data ./split 50")
    assert re.match(r"\[ perf record: Woken up .*\n\[ perf record: Captured ", recorded.stderr)
    assert ", config: 0, " in as_perf("evlist -v").stdout
    assert "config:" not in reperf("evlist", "-f", "-v").stdout
    run("strip", "split")
    as_perf("record -N -e cpu-clock:u -o stripped.data ./split 50")
    advised = as_perf("report -i stripped.data")
    assert re.search("^# .* in stripped functions of split", advised.stdout, re.M)
    assert "stripped functions" not in advised.stderr
    assert "stripped functions" in as_perf("report -q -i stripped.data").stderr
    os.truncate("perf.data", os.path.getsize("perf.data") * 3 // 4)
    assert "is incomplete" in as_perf("report -i perf.data", status=1).stderr
    assert "is incomplete" in reperf("report", "-f").stderr
