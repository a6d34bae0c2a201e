"""Running reperf, perf and the workloads, and reading what they print."""

import collections
import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import time
from typing import Any, Callable, Iterator

import kernel
import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("REPERF_BUILD", ROOT / "build/release"))
SANITIZERS: str = re.findall(
    r"REPERF_SANITIZERS:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text()
)[0]
REPERF = BUILD / "reperf"
SPLIT = BUILD / "examples/split"
WORKLOAD = BUILD / "tests/workload"
# Recordings from other projects and machines, which are not ours to ship.
RECORDINGS = pathlib.Path(os.environ.get("REPERF_RECORDINGS", ROOT.parent / "shared/recordings"))
# Samples of the processor makers' files, likewise.
VENDOR_EVENTS = RECORDINGS.parent / "vendor-events"
CPUS = sorted(os.sched_getaffinity(0))
NOBODY = 65534
# As root, perf mounts tracefs by itself, which nothing else should see.
PERF = ["unshare", "--mount", "perf"] if kernel.may_mount() else ["perf"]
# A second oracle, for what the installed perf is too old to have.
NEWEST_PERF = os.environ.get("REPERF_NEWEST_PERF")
CALL = kernel.CALL
# What the first release wrote and documented.
RELEASE = ROOT / "tests/released/0.1.0"

Word = str | int | pathlib.Path
Result = subprocess.CompletedProcess[str]


def run(*words: Word, status: int | None = 0, **options: Any) -> Result:
    """Runs a command and checks its exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        **options,
    )
    assert status is None or result.returncode == status, result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def reperf(*words: Word, status: int | None = 0, **options: Any) -> Result:
    return run(REPERF, *words, status=status, **options)


def warnings_in(result: Result) -> str:
    """Its notes, less those on shares of stacks and of stripped code, which a few samples can tip."""
    return re.sub(r"^reperf: [\d.]+% of the .*\n(?:  .*\n)*", "", result.stderr, flags=re.M)


def refusal(*words: Word, **options: Any) -> str:
    """The message of a reperf command that must fail."""
    result = reperf(*words, status=1, **options)
    assert result.stderr.startswith("reperf: ")
    return result.stderr


def perf(*words: Word, tracefs: bool = False, **options: Any) -> Result:
    """Runs the oracle; with `tracefs`, in a mount namespace of its own where that is mounted."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    # perf would otherwise record into our pipe.
    if words[0] == "record" and "-o" not in words:
        words = ("record", "-o", "perf.data", *words[1:])
    mount = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec perf "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, "perf"] if tracefs else PERF
    # perf dies of SIGPIPE if its addr2line has ended first, so that signal stays ignored.
    return run(*prefix, *words, restore_signals=words[0] != "c2c", **options)


def newest_perf(*words: Word, **options: Any) -> Result:
    if not NEWEST_PERF:
        pytest.skip("REPERF_NEWEST_PERF names no perf")
    return run(*PERF[:-1], NEWEST_PERF, *words, **options)


def as_nobody(*words: Word, status: int | None = 0, **options: Any) -> Result:
    return run(*words, status=status, user=NOBODY, group=NOBODY, extra_groups=[], **options)


def lab_recording(name: str) -> pathlib.Path:
    if not (RECORDINGS / "lab" / name).exists():
        pytest.skip(f"{RECORDINGS} has no lab/{name}")
    return RECORDINGS / "lab" / name


def qemu_recording(name: str) -> pathlib.Path:
    if not (RECORDINGS / "qemu" / name).exists():
        pytest.skip(f"{RECORDINGS} has no qemu/{name}")
    return RECORDINGS / "qemu" / name


def needs_program(name: str) -> None:
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")


def wait_until(condition: Callable[[], Any], seconds: float = 30) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


paranoid = kernel.paranoid


def needs(allowed: Callable[[], bool], reason: str) -> pytest.MarkDecorator:
    """Skips unless the kernel allows it. CI accepts only the reasons in allowed_skips.py."""
    return pytest.mark.skipif(not allowed(), reason=reason)


needs_events = needs(kernel.counts_own_tasks, "this user may not open events")
needs_kernel = needs(kernel.counts_in_kernel, "this user may not observe the kernel")
needs_cpus = needs(kernel.counts_whole_cpus, "this user may not observe CPUs")
needs_root = needs(kernel.grants_root, "needs root, with its capabilities")
needs_tracepoints = needs(kernel.traces_system_calls, "needs root and system-call tracepoints")


@contextlib.contextmanager
def started(*words: Word, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A process in the background, with pipes; it is killed in the end if it still runs."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [str(word) for word in words], stdin=pipe, stdout=pipe, stderr=pipe, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def waiting(
    mode: str, number: int, program: Word = WORKLOAD, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    """A workload that has set itself up, and goes on when its input is closed."""
    with started(program, mode, number, **options) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        yield process


class Control:
    """Our end of --control."""

    def __init__(self) -> None:
        commands, self._commands = os.pipe()
        self._acknowledgements, acknowledgements = os.pipe()
        self.fds = (commands, acknowledgements)
        self.option = f"--control=fd:{commands},{acknowledgements}"

    def send(self, command: str) -> None:
        os.write(self._commands, command.encode() + b"\n")
        assert os.read(self._acknowledgements, 5) == b"ack\n\0"


@contextlib.contextmanager
def attached(
    command: str, *words: Word, **options: Any
) -> Iterator[tuple[subprocess.Popen[str], Control]]:
    """reperf in the background, once its events are open."""
    control = Control()
    with started(
        REPERF, command, control.option, *words, pass_fds=control.fds, **options
    ) as process:
        for fd in control.fds:
            os.close(fd)
        control.send("ping")
        yield process, control


def finish(process: subprocess.Popen[str], status: int = 0) -> Result:
    """Closes the process's input and waits for its end."""
    output, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    return subprocess.CompletedProcess(process.args, status, output, errors)


def csv_rows(text: str) -> list[list[str]]:
    return [
        line.split(",") for line in text.splitlines() if line.count(",") >= 6 and line[0] != "#"
    ]


def counts(text: str) -> dict[str, int]:
    """The counts of `stat -x,` by event."""
    return {row[2]: int(row[0]) for row in csv_rows(text)}


def samples_by(keys: str, *words: Word, tool: Any = reperf) -> collections.Counter[Any]:
    """The samples for each value of the sort keys; a tuple of values if there are several keys."""
    flat = ["--stdio", "--no-children", "-g", "none", "-n", "-t", "\t", "--sort", keys]
    if tool is perf and keys.startswith("comm"):
        # perf can size this column by a thread's later name, and then cuts "perf-exec" short.
        flat += ["-w", "0,0,16"]
    found: collections.Counter[Any] = collections.Counter()
    for line in tool("report", *flat, *words).stdout.splitlines():
        if line and not line.startswith("#"):
            _, samples, *names = [re.sub(r"^\[.\] ", "", cell.strip()) for cell in line.split("\t")]
            found[names[0] if len(names) == 1 else tuple(names)] += int(samples)
    return found


# perf calls a PLT stub by another stub's name, by the section before it, by the symbol that mold
# gives it, or by none.
STUB_NAME = r"(?:\S.*)?[@$]plt(?:got)?|_init|\[unknown\]|(?:0x)?[0-9a-f]{16}"


def assert_same_samples(
    keys: str, *words: Word, may_be_empty: bool = False
) -> collections.Counter[Any]:
    """Checks that `samples_by` has samples, and perf's, apart from the names of PLT stubs."""
    ours, theirs = samples_by(keys, "--raw-addresses", *words), samples_by(keys, *words, tool=perf)
    assert may_be_empty or ours.total() > 0

    def without_stub_names(found: collections.Counter[Any]) -> collections.Counter[Any]:
        return collections.Counter(
            tuple(
                "stub" if key == "sym" and re.fullmatch(STUB_NAME, name) else name
                for key, name in zip(keys.split(","), row if "," in keys else [row])
            )
            for row in found.elements()
        )

    assert without_stub_names(ours) == without_stub_names(theirs)
    assert [row for row in ours - theirs if "@plt" not in str(row)] == []
    return ours


def with_samples_sorted(script: str) -> str:
    return "".join(sorted(re.findall(r"^\S.*\n(?:\t.*\n)*", script, re.M)))


def without_stub_name(line: str) -> str:
    """A line of `script`, less the symbol after its address if that may be a PLT stub."""
    return re.sub(rf"^(.*\s[0-9a-f]+ )(?:{STUB_NAME})(?:\+0x[0-9a-f]+)?(?= |$)", r"\1", line)


def is_function_border(frame: str) -> bool:
    """Whether perf puts a frame at a function's start or in none. A call before it is another's."""
    return bool(re.match(r"\t *\w+ (\[unknown\]|.*\+0x0\b)", frame))


def with_new_levels(script: str) -> str:
    """perf 6.1 names a level of memory twice, as in "L1 or L1 hit", and later ones once."""
    return re.sub(r"\|LVL ([^|]+) or (?:\1|N/A)(?=[ |])", r"|LVL \1", script)


def assert_same_script(*words: Word, any_order: bool = False) -> str:
    """Checks that `script` prints something, and what perf does, but for the names of stubs and of
    callers that perf looks up beyond their last instruction."""
    ours = reperf("script", *words).stdout
    theirs = with_new_levels(perf("script", *words).stdout)
    assert len(ours.splitlines()) == len(theirs.splitlines())
    if any_order:
        ours, theirs = (with_samples_sorted(text) for text in (ours, theirs))
    assert ours.strip()
    is_caller = False
    borders: set[str] = set()
    for our_line, their_line in zip(ours.splitlines(), theirs.splitlines()):
        if our_line != their_line and ("@plt" in our_line or " _init" in their_line):
            our_line, their_line = without_stub_name(our_line), without_stub_name(their_line)
        if our_line != their_line and is_caller and our_line.startswith("\t"):
            if not borders:
                frames = perf("script", *words, "-F", "ip,sym,symoff").stdout.splitlines()
                borders = {frame.split()[0] for frame in frames if is_function_border(frame)}
            if our_line.split()[0] == their_line.split()[0] in borders:
                continue
        assert our_line == their_line
        is_caller = our_line.startswith("\t")
    return ours


def shell_commands(page: pathlib.Path) -> list[str]:
    """The lines of a page's `sh` blocks, less those for contributors."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).splitlines()
    return [line for line in lines if not line.startswith("./dev")]


def run_in_shell(lines: list[str]) -> None:
    """Runs each line as a user would, with reperf on the path."""
    assert lines
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    for line in lines:
        # Only the lab's tests may copy the stacks of programs that they did not start.
        line = line.replace(" -a -g ", " -a -g --call-graph fp ")
        run("bash", "-o", "pipefail", "-c", line, env=environment)
