import contextlib
import os
import pty
import re
import socket
import struct
import subprocess
import time

import construct as c
import pytest
from harness import *

pytestmark = needs_events

# A small compile has many functions, processes, libraries and broken call chains.
COMPILE = [
    "sh",
    "-c",
    "echo '#include <map>' | g++ -O2 -xc++ -S -o /dev/null - & " f"{SPLIT} 150; wait",
]


@pytest.fixture(scope="module", params=["reperf", "perf"])
def mixed_home(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("mixed")
    options = ["record", "-e", "cpu-clock", "-F", "10000", "-g", "--sample-cpu"]
    place = {"cwd": home, "env": {**os.environ, "HOME": str(home)}}
    if request.param == "reperf":
        reperf(*options, "-o", "perf.data", *COMPILE, **place)
    elif os.geteuid() != 0:
        pytest.skip("perf 6.1 records call chains only for root on current kernels")
    else:
        perf(*options, "--no-bpf-event", *COMPILE, **place)
    return home


@pytest.fixture
def mixed(mixed_home, monkeypatch):
    """A recording with call chains, by either tool. perf names its vdso only from its cache."""
    monkeypatch.setenv("HOME", str(mixed_home))
    return mixed_home / "perf.data"


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    path = tmp_path_factory.mktemp("split") / "perf.data"
    reperf("record", "-e", "cpu-clock:u", "-g", "-o", path, SPLIT, 2000)
    return path


def table(result):
    """A report without its opening hint and perf's closing tip."""
    return result.stdout.split("\n", 1)[1].split("\n#\n# (")[0].rstrip("\n")


def test_sixty_thirty_ten_is_measured_so(split):
    found = samples_by("sym", "-i", split)
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert found[f"example::{name}"] / found.total() == pytest.approx(share, abs=0.05)


def test_counts_per_symbol_equal_perfs(mixed):
    assert len(assert_same_samples("comm,dso,sym", "-i", mixed)) > 100


@pytest.mark.parametrize("keys", ["comm", "dso", "pid", "cpu", "cpu,pid,dso"])
def test_counts_per_key_equal_perfs(mixed, keys):
    assert samples_by(keys, "-i", mixed) == samples_by(keys, "-i", mixed, tool=perf) != {}


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--no-children -n",
        "-g none -n -t,",
        "-g graph,callee",
        "-g folded",
        "-g folded,count,callee --no-children",
        "-g graph,period,caller --no-children --sort sym",
        "--no-children --sort pid,dso --show-total-period",
        "--no-children -g none --comms split --dsos split",
        "--no-children -g none --time 25%/2",
    ],
)
def test_text_equals_perfs(split, options):
    """Without --raw-addresses, the name of a stray sample in stripped code can widen a column."""
    words = ["report", "--stdio", "-i", split, "--percent-limit", "5", *options.split()]
    ours, theirs = (
        re.sub(r" +$| +(?=,)", "", table(result), flags=re.M)
        for result in (reperf(*words, "--raw-chains", "--raw-addresses"), perf(*words))
    )
    assert "%" in ours and ours == theirs


def test_stats_and_header_equal_perfs(mixed):
    assert (
        reperf("report", "--stats", "-i", mixed).stdout
        == perf("report", "--stats", "-i", mixed).stdout
    )
    ours = reperf("report", "--header-only", "-i", mixed).stdout.splitlines()
    theirs = perf("report", "--header-only", "-i", mixed).stdout.splitlines()
    assert ours == [line for line in theirs if not re.search("info available|^# (bpf|btf)", line)]
    assert reperf("report", "--header", "-i", mixed).stdout.startswith("\n".join(ours))


@pytest.mark.parametrize(
    "words",
    [
        "report",
        "report -g graph,0",
        "report -g folded,0 --no-children",
        "report --sort pid,cpu,sym",
        "script --show-task-events",
    ],
)
def test_output_is_the_same_for_one_and_eight_workers(mixed, words):
    one, eight = (reperf(*words.split(), "-i", mixed, "--jobs", jobs).stdout for jobs in (1, 8))
    assert len(one) > 10_000 and one == eight


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--ns -F +pid",
        "-F -period,-dso",
        "-F comm,pid,tid,cpu,time,event,ip,sym,dso",
        "-F sw:tid,ip -F -sym",
        "-G",
        "--max-stack 2",
        "--show-mmap-events --show-task-events",
        "--show-mmap-events -F comm,pid",
        "--comms split --symbols example::ten",
    ],
)
def test_script_equals_perfs(mixed, options):
    assert assert_same_script("-i", mixed, *options.split())


def test_script_and_report_of_several_events_equal_perfs():
    reperf("record", "-e", "cpu-clock/period=100000/,page-faults/period=1/", SPLIT, 30)
    assert "page-faults/period=1/" in assert_same_script()
    assert samples_by("dso") == samples_by("dso", tool=perf) != {}


def test_filters_select_what_they_name(mixed):
    everything = samples_by("comm,pid,cpu,dso,sym", "-i", mixed)
    _, thread, cpu, _, _ = everything.most_common(1)[0][0]
    tid = thread.split(":")[0]
    names_of_thread = {key[1] for key in everything if key[1].startswith(f"{tid}:")}
    for option, value, column, cell in [
        ("--comms", "split,sh", 0, ("split", "sh")),
        ("--tid", tid, 1, names_of_thread),
        ("--pid", tid, 1, names_of_thread),
        ("--cpu", int(cpu), 2, (cpu,)),
        ("--dsos", "split,libc.so.6", 3, ("split", "libc.so.6")),
        ("--symbols", "example::ten,example::sixty", 4, ("example::ten", "example::sixty")),
    ]:
        expected = sum(count for key, count in everything.items() if key[column] in cell)
        assert samples_by("cpu", "-i", mixed, option, value).total() == expected > 0


def test_time_ranges_partition_the_samples(mixed):
    times = reperf("script", "-i", mixed, "-F", "time", "--ns").stdout.replace(":", "").split()
    assert times == sorted(times, key=float)
    assert samples_by("comm", "-i", mixed, "--time", f"{times[10]},{times[29]}").total() == 20
    assert sum(
        samples_by("comm", "-i", mixed, "--time", f"25%/{n}").total() for n in (1, 2, 3, 4)
    ) == len(times)


def test_a_symbol_filter_keeps_a_callers_total(split):
    row = reperf(
        "report", "-q", "-g", "none", "-i", split, "--symbols", "main,example::ten"
    ).stdout.split()
    assert float(row[0][:-1]) > 95 and row[5] == "main" and row[-1] == "example::ten"


def test_names_can_come_from_a_file_saved_on_windows(split, tmp_path):
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbfexample::ten\r\n\r\nexample::thirty \r\n")
    assert set(samples_by("sym", "-i", split, "-S", "file://names")) == {
        "example::ten",
        "example::thirty",
    }


def test_a_closed_pipe_ends_the_output_quietly(mixed):
    for command in ("script", "report -g graph,0"):
        result = run("bash", "-c", f"set -o pipefail; {REPERF} {command} -i {mixed} | head -1")
        assert (result.stdout.count("\n"), result.stderr) == (1, "")


def test_a_full_disk_under_the_output_is_an_error(mixed):
    result = run("sh", "-c", f"{REPERF} script -i {mixed} >/dev/full", status=1)
    assert "No space left on device" in result.stderr


def test_slow_work_shows_progress_on_a_terminal_only_and_erases_it_before_a_note(tmp_path):
    path = tmp_path / "perf.data"
    lost = c.record(2, struct.pack("<QQ", 0, 30) + c.trailer(1))
    path.write_bytes(c.file(lost + b"".join(c.sample(time, 1) for time in range(2, 100000))))
    # A socket that is not read for a while makes the work slow.
    terminal, child_end = pty.openpty()
    ours, theirs = socket.socketpair()
    with subprocess.Popen([REPERF, "script", "-i", path], stdout=theirs, stderr=child_end):
        theirs.close()
        ours.recv(1)
        time.sleep(0.3)
        while ours.recv(1 << 20):
            pass
    os.close(child_end)
    shown = b""
    # A terminal hands its text over in pieces, and then reports an error.
    with contextlib.suppress(OSError):
        while piece := os.read(terminal, 4096):
            shown += piece
    progress = re.match(r"(\r\x1b\[K\w+: \d+%)+\r\x1b\[K", shown.decode())
    notes = shown.decode()[progress.end() :].replace("\r\n", "\n")
    assert notes == reperf("script", "-i", path).stderr and "lost 30 samples" in notes
