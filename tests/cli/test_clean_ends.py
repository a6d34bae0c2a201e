"""Whatever runs short or stalls, a command ends with a right result or a clear error."""

import concurrent.futures
import gzip
import signal

import pytest
from harness import *

pytestmark = needs_events
unsanitized = pytest.mark.skipif(
    bool(SANITIZERS), reason="the sanitizer cannot run short of anything"
)

FAIL_CALL = BUILD / "tests/fail_call"
EARLIER = b"earlier\n"
# Its first touch of each page is one fault, however busy the machine is.
PAGES = 100
FAULTING = ["-e", "page-faults:u", "-c", "1", WORKLOAD, "touch", PAGES]
FLOOD = ["record", "-e", "cpu-clock:u", "--call-graph", "dwarf", "--flush-interval", "10"]


def assert_clear_error(status, errors):
    """Ours has a cause and a fix. Under a low limit, the loader may fail before reperf runs."""
    if status == 127:
        assert re.search("error while loading|cannot allocate TLS|out of memory", errors)
    else:
        assert status == 1 and re.search(
            r"^reperf: \S.*: .*\n  \S|out of memory\n  \S", errors, re.M
        )


class Record:
    words = ["record", "-o", "out", *FAULTING]

    def check_result(self, directory, errors):
        assert "Captured and wrote" in errors or errors.count("\n") == 0
        assert (directory / "out.old").read_bytes() == EARLIER
        result = reperf("script", "-i", directory / "out", "-F", "ip,sym")
        assert result.stdout.count("touch_pages") == PAGES and result.stderr == ""

    def check_remains(self, directory):
        if (directory / "out").read_bytes() != EARLIER:
            assert (directory / "out.old").read_bytes() == EARLIER
            reperf("script", "-i", directory / "out")


class Stat:
    words = ["stat", "-x,", "-o", "out", "-e", "page-faults:u", WORKLOAD, "touch", 20 * PAGES]

    def check_result(self, directory, errors):
        assert 20 * PAGES <= counts((directory / "out").read_text())["page-faults:u"] < 25 * PAGES

    def check_remains(self, directory):
        # It writes in place, for those who follow the file.
        assert (directory / "out").read_bytes() in (EARLIER, b"")


class Export:
    def __init__(self):
        reperf("record", *FAULTING)
        words = ["export", "-i", os.path.abspath("perf.data"), "--format", "pprof", "--jobs", "2"]
        # The C library's debug information, where it is installed, takes long to read.
        words += ["--dsos", "workload"]
        reperf(*words, "-o", "expected")
        self.expected = pathlib.Path("expected").read_bytes()
        assert b"touch_pages" in gzip.decompress(self.expected)
        self.words = [*words, "-o", "out"]

    def check_result(self, directory, errors):
        # One binary on a bad disk costs only its own names.
        if not re.search("has no names: .*Input/output error", errors):
            assert (directory / "out").read_bytes() == self.expected

    def check_remains(self, directory):
        assert (directory / "out").read_bytes() == EARLIER


def prepare(name):
    """A directory with an earlier output and an empty home, and the options to run there."""
    directory = pathlib.Path(str(name)).absolute()
    (directory / "home").mkdir(parents=True)
    (directory / "out").write_bytes(EARLIER)
    home = str(directory / "home")
    return directory, {"cwd": directory, "env": os.environ | {"HOME": home, "TMPDIR": home}}


def check_end(command, directory, status, errors):
    assert set(os.listdir(directory)) <= {"home", "out", "out.old"}
    assert [path for path in directory.rglob("*") if re.match(r"\.?reperf-\w*\d", path.name)] == []
    if status == 0:
        command.check_result(directory, errors)
    else:
        assert_clear_error(status, errors)
        command.check_remains(directory)


@unsanitized
@pytest.mark.parametrize("kind", [Record, Stat, Export])
def test_each_system_call_fails_in_turn(kind):
    command = kind()

    def attempt(number):
        directory, options = prepare(number)
        result = run(FAIL_CALL, number, REPERF, *command.words, status=None, **options)
        if result.returncode == 77:
            pytest.skip("this kernel cannot hand system calls to a supervisor")
        status, calls, failed = result.stdout.split()[-3:]
        problem = None
        try:
            check_end(command, directory, int(status), result.stderr)
        except (AssertionError, LookupError, OSError, ValueError) as error:
            problem = (
                f"call {number} ({failed}): status {status}, {result.stderr!r}: {error!r:.200}"
            )
        shutil.rmtree(directory)
        return int(status), int(calls), problem

    status, calls, problem = attempt(0)
    assert (status, problem) == (0, None) and calls > 20
    with concurrent.futures.ThreadPoolExecutor(min(len(CPUS), 4)) as pool:
        results = list(pool.map(attempt, range(1, calls + 1)))
    assert not (problems := [problem for _, _, problem in results if problem]), "\n".join(problems)
    assert {0, 1} <= {status for status, _, _ in results}


@unsanitized
@pytest.mark.parametrize("kind", [Record, Stat, Export])
@pytest.mark.parametrize(
    "limit, values, advice",
    [
        ("nofile", [*range(4, 32), 4096], "ulimit -n|prlimit --nofile"),
        ("as", [size << 20 for size in (*range(16, 64, 3), 128, 8192)], "ulimit -v"),
    ],
)
def test_a_low_limit_is_named(kind, limit, values, advice):
    command = kind()
    for value in values:
        directory, options = prepare(value)
        words = ["prlimit", f"--{limit}={value}", REPERF, *command.words]
        result = run(*words, status=None, **options)
        check_end(command, directory, result.returncode, result.stderr)
        assert result.returncode != 1 or re.search(advice, result.stderr), result.stderr
    assert result.returncode == 0


@unsanitized
@needs_root
@pytest.mark.skipif(paranoid() != 2, reason="kernel.perf_event_paranoid is not 2")
def test_a_low_limit_on_processes_is_named(public):
    statuses = []
    for limit in range(1, 12):
        # A user who has no other processes, not even an orphan of the run before.
        user = {"user": 10**8 + 16 * os.getpid() + limit, "group": NOBODY, "extra_groups": []}
        words = ["./reperf", "record", "-e", "cpu-clock:u", "./split", 10]
        result = run("prlimit", f"--nproc={limit}", *words, status=None, **user)
        statuses.append(result.returncode)
        if result.returncode != 0:
            assert_clear_error(result.returncode, result.stderr)
            assert "ulimit -u" in result.stderr
    assert statuses == sorted(statuses, reverse=True) and (statuses[0], statuses[-1]) == (1, 0)


def test_closed_standard_descriptors_do_not_become_the_recording():
    line = f"{REPERF} record -D 1 -e cpu-clock:u {WORKLOAD} spin 100 <&- >&- 2>&-"
    run("sh", "-c", line)
    assert samples_by("sym")["spin_steps"] > 0


def has_stalled(process):
    tasks = pathlib.Path(f"/proc/{process.pid}/task").iterdir()
    return any(
        re.search("pipe_write|wait_for_partner|fifo_open", (task / "wchan").read_text())
        for task in tasks
    )


def test_a_stalled_reader_does_not_outlast_a_signal():
    os.mkfifo("unread")
    lasting = ["sh", "-c", f"exec {WORKLOAD} spin 200 & exec sleep 60"]
    cases = [
        (signal.SIGINT, [*FLOOD, "-o", "-"]),
        (signal.SIGTERM, [*FLOOD, "-o", "/dev/stdout"]),
        (signal.SIGHUP, [*FLOOD, "-o", "-"]),
    ]
    # These stall on their main thread, where that sanitizer holds signals back until the call ends.
    if SANITIZERS != "thread":
        cases.append((signal.SIGTERM, ["record", "-o", "unread"]))
        cases.append((signal.SIGTERM, ["stat", "-I", "1", "-o", "/dev/stdout"]))
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(started(REPERF, *words, *lasting)) for _, words in cases]
        for (number, _), process in zip(cases, processes):
            wait_until(lambda: has_stalled(process))
            process.send_signal(number)
        for (number, _), process in zip(cases, processes):
            assert process.wait(30) == -number
            # This returns only once the command, which shares the pipe, has ended too.
            assert "its reader takes no more" in process.stderr.read()
    assert os.listdir() == ["unread"]


def test_a_slow_reader_gets_everything_after_a_signal():
    with started(REPERF, *FLOOD, "-o", "-", WORKLOAD, "spin", 100) as process:
        wait_until(lambda: has_stalled(process))
        time.sleep(0.3)
        process.terminate()
        with open("perf.data", "wb") as copy:
            for _ in range(8):
                copy.write(process.stdout.buffer.read(1 << 16))
                time.sleep(0.6)
            copy.write(process.stdout.buffer.read())
        written = int(re.search(r"\((\d+) samples\)", process.stderr.read())[1])
    assert samples_by("comm").total() == written > 0
