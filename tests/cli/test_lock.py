"""`lock`: the kernel's locks beside perf, and a program's own where the waits are known."""

import json
import pathlib
import re

import kernel
import pytest
from construct_locks import CONTENTION, FUTEX, Lockdep
from construct_traces import Trace
from harness import *

MS = 1_000_000
SPIN, READ, MUTEX = 1, 2, 32
USER = ["lock", "contention", "--user"]


def save(trace):
    pathlib.Path("perf.data").write_bytes(trace.file())


def table(*words):
    return json.loads(reperf(*words[:2], "--json", *words[2:]).stdout)


def figures(rows, key):
    return {row[key]: (row["contended"], row["total_ns"]) for row in rows}


@pytest.fixture(scope="module")
def locks(tmp_path_factory):
    needs_program("gcc")
    path = tmp_path_factory.mktemp("locks") / "locks"
    run("gcc", "-O2", "-g", "-pthread", ROOT / "tests/workloads/locks.c", "-o", path)
    return path


@pytest.mark.parametrize("order", "<>")
def test_kernel_waits_nest_and_begin_again(order):
    trace = Trace(CONTENTION, order)
    trace.hit("contention_end", 500, lock_addr=0xA0)
    trace.hit("contention_begin", 1000, lock_addr=0xA0, flags=MUTEX | SPIN)
    trace.hit("contention_begin", 1500, tid=12, lock_addr=0xA0, flags=MUTEX)
    trace.hit("contention_begin", 2000, lock_addr=0xB0, flags=SPIN)
    trace.hit("contention_end", 2300, lock_addr=0xB0)
    trace.hit("contention_begin", 3000, lock_addr=0xA0, flags=MUTEX)
    trace.hit("contention_end", 5000, lock_addr=0xA0)
    trace.hit("contention_end", 7500, tid=12, lock_addr=0xA0)
    trace.hit("contention_begin", 8000, lock_addr=0xC0, flags=READ)
    trace.lost(8500, 2, cpu=1)
    trace.hit("contention_end", 9000, lock_addr=0xC0)
    save(trace)
    result = table("lock", "contention", "-l")
    assert figures(result["rows"], "address") == {"0xa0": (2, 10000), "0xb0": (1, 300)}
    assert (result["lost_events"], result["voided_waits"]) == (2, 1)
    by_thread = table("lock", "contention", "-t", "-Y", "mutex")["rows"]
    assert figures(by_thread, "tid") == {11: (1, 4000), 12: (1, 6000)}
    text = reperf("lock", "-i", "perf.data", "contention", "-l", "-L", "b0", "-x,").stderr
    assert "\n1, 300, 300, 300, b0, , spinlock\nreperf: " in text and "larger -m" in text
    assert "leave out --user" in refusal(*USER)
    assert "spinlock" in refusal("lock", "contention", "-Y", "spinlok")


def test_a_late_report_of_a_loss_voids_the_waits_since_that_cpu_wrote():
    trace = Trace(FUTEX)
    for start, end, cpu in [(1000, 1100, 0), (2000, 2200, 1), (3000, 9000, 0)]:
        trace.hit("sys_enter_futex", start, cpu=cpu, uaddr=0x1000, op=0x80)
        trace.hit("sys_exit_futex", end, cpu=cpu)
    trace.lost(9500, 2, cpu=1)
    trace.hit("sys_exit_futex", 9499, tid=12, cpu=1)
    save(trace)
    result = table(*USER)
    assert figures(result["unknown"], "address") == {"0x1000": (2, 300)}
    assert result["voided_waits"] == 1


def lockdep_recording(order="<"):
    trace = Lockdep(order)
    time = 0
    for tid, name, address, wait in [
        (11, "inode", 0x10, 0),
        (11, "inode", 0x10, 3000),
        (12, "inode", 0x10, 5 * MS),
        (12, "inode", 0x20, 0),
        (12, "inode", 0x20, 700),
        (12, "queue", 0x30, 0),
    ]:
        trace.step("acquire", time := time + 100, tid, name, address)
        if wait:
            trace.step("contended", time := time + 100, tid, name, address)
        trace.step("acquired", time := time + (wait or 50), tid, name, address)
        trace.step("release", time := time + 100, tid, name, address)
    return trace


@pytest.mark.parametrize("options", [[], ["-t"], ["-c"], ["-k", "wait_max", "-F", "contended"]])
def test_lockdep_report_is_perfs(options):
    save(lockdep_recording())
    ours = reperf("lock", "report", *options).stderr
    theirs = perf("lock", "report", "-i", "perf.data", *options).stderr
    assert "5.00 ms" in ours and theirs.endswith(ours)


def test_lockdep_counts_a_readers_wait_once():
    trace = lockdep_recording(">")
    trace.step("acquire", 10 * MS, 11, "tree", 0x40, flags=READ)
    trace.step("contended", 11 * MS, 11, "tree", 0x40)
    trace.step("acquired", 13 * MS, 11, "tree", 0x40)
    trace.step("acquire", 14 * MS, 12, "tree", 0x40, flags=READ)
    trace.step("acquired", 15 * MS, 12, "tree", 0x40)
    save(trace)
    rows = table("lock", "report", "-c")["rows"]
    assert {row["name"]: row["acquired"] for row in rows} == {"inode": 5, "tree": 2, "queue": 1}
    waits = {"inode": (3, 5 * MS + 3700), "tree": (1, 2 * MS)}
    assert figures(table("lock", "contention")["rows"], "name") == waits
    lists = reperf("lock", "info").stderr
    assert " 0x40: tree\n" in lists
    assert reperf("lock", "-q", "--output", "map", "info", "-m").stderr == ""
    assert pathlib.Path("map").read_text() == lists.split("name of class\n")[1]


def test_a_futex_call_that_did_not_sleep_is_no_wait():
    trace = Trace(FUTEX)
    for time, op, result in [(1000, 0x80, -11), (2000, 0x81, 1), (3000, 0x189, -110)]:
        trace.hit("sys_enter_futex", time, uaddr=0x1000, op=op)
        trace.hit("sys_exit_futex", time + 400, ret=result % 2**64)
    save(trace)
    result = table(*USER)
    assert figures(result["unknown"], "address") == {"0x1000": (1, 400)} and not result["locks"]
    assert result["unknown"][0]["releasers"][0]["stack"] == ["[timed out]"]
    assert "--user" in refusal("lock", "report")


@needs_tracepoints
@pytest.mark.parametrize("recorder", [perf, reperf])
def test_kernel_contention_is_perfs(recorder, locks):
    if kernel.version() < (5, 19):
        pytest.skip("this kernel does not trace lock contention")

    def has_waits():
        recorder("lock", "record", "-o", "perf.data", locks, "mappings")
        return table("lock", "contention", "-Y", "rwsem")["rows"]

    wait_until(has_waits)
    for words, width in [(["contention", "-t"], 63), (["report"], None)]:
        ours = reperf("lock", *words, "-q", "--stack-skip", "3").stderr
        theirs = perf("lock", "-i", "perf.data", *words, "-q").stderr
        # Versions of perf differ in their names for threads and locks.
        start = 0 if width else 21
        assert sorted(line[start:width] for line in ours.splitlines()) == sorted(
            line[start:width] for line in theirs.splitlines()
        )
    callers = [row["caller"] for row in table("lock", "contention", "-Y", "rwsem")["rows"]]
    assert callers and not any(re.match(r"rwsem_down|down_|entry_SYS", name) for name in callers)


def stack_of(shares):
    return ";".join(re.sub(r" \(.*|\+0x.*", "", frame) for frame in shares[0]["stack"])


@needs_tracepoints
@pytest.mark.parametrize("way", ["live", "without libc's symbols"])
def test_each_kind_of_wait_has_its_name_and_stacks(locks, way):
    if way == "live":
        result = table(*USER, "-o", "waits.folded", locks)
    else:
        reperf("lock", "record", "--user", "-N", locks)
        hide = 'mount -t tmpfs none /usr/lib/debug 2>/dev/null; exec "$@"'
        words = [REPERF, *USER, "--json", "-o", "waits.folded"]
        result = json.loads(run("unshare", "--mount", "sh", "-c", hide, "sh", *words).stdout)

    def kinds(section):
        return {row["name"]: (row["type"], row["contended"]) for row in result[section]}

    bucket = next(name for name in kinds("locks") if name and name.startswith("table"))
    assert bucket in (f"table+{2**16 + 2 * size:#x}" for size in (40, 48))
    assert kinds("locks") == {
        "in_data": ("mutex", 3),
        bucket: ("mutex", 1),
        None: ("mutex", 1),
        "timed": ("mutex", 2),
        "inheriting": ("pi-mutex", 1),
        "guard": ("mutex", 1),
        "tree": ("rwlock", 2),
    }
    assert kinds("conditions") == {"ready": ("condition", 1)}
    assert kinds("unknown") == {"own_word": ("futex", 1)}
    assert kinds("other_waits") == {
        "gate": ("barrier", 1),
        "tickets": ("semaphore", 1),
        None: ("join", 1),
    }
    rows = {row["name"]: row for row in result["locks"]}
    assert rows["in_data"]["min_ns"] >= 20 * MS
    assert stack_of(rows["in_data"]["waiters"]).startswith("pthread_mutex_lock;take_mutex;run")
    assert stack_of(rows["in_data"]["releasers"]).startswith("pthread_mutex_unlock;hold;main")
    assert ";announce;" in stack_of(rows["guard"]["releasers"])
    assert re.fullmatch(r"take_mutex \(locks.c:\d+\)", rows[None]["caller"])
    sections = "locks", "conditions", "other_waits", "unknown"
    lines = pathlib.Path("waits.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == sum(
        row["total_ns"] for section in sections for row in result[section]
    )


@needs_tracepoints
def test_processes_have_their_own_locks_unless_they_share_them(locks):
    reperf("lock", "record", "--user", locks, "fork")
    rows = table(*USER)["locks"]
    assert sorted((row["shared"], row["contended"]) for row in rows) == [
        (False, 1),
        (False, 1),
        (True, 2),
    ]
    text = reperf(*USER, "-L", "in_data", "--jobs", "1").stdout
    assert text.count("   in_data\n") == 2 and "shared" not in text
    assert text == reperf(*USER, "-L", "in_data", "--jobs", "4").stdout


@needs_tracepoints
def test_a_wait_that_never_ends_counts_up_to_the_end(locks):
    with started(locks, "deadlock") as process:
        assert process.stdout.readline() == "ready\n"
        go = f"echo > /proc/{process.pid}/fd/0; head -1 /proc/{process.pid}/fd/1 > /dev/null"
        result = table(*USER, "-p", process.pid, "sh", "-c", go)
    (row,) = result["locks"]
    assert row["name"] == "guard" and row["total_ns"] >= 50 * MS
    assert row["releasers"][0]["stack"] == ["[still waiting]"] and result["unfinished_waits"] == 1


@needs_tracepoints
def test_the_standard_librarys_locks_in_a_shared_library():
    needs_program("g++")
    run("g++", "-shared", "-fPIC", ROOT / "tests/workloads/std_locks.cpp", "-o", "libstore.so")
    run("g++", "-L.", "-lstore", "-Wl,-rpath,$ORIGIN", "-o", "store")
    result = table(*USER, "./store")
    for section, name in ("locks", "store::lock"), ("conditions", "store::filled"):
        assert result[section][0]["name"] == name
        assert result[section][0]["caller"].startswith("store::consume+")
