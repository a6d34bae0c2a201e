"""Where output goes: descriptors, links, modes, and never over the recording that it is made of."""

import signal
import stat

import pytest
from harness import *

pytestmark = needs_events

RECORD = f"{REPERF} record -e cpu-clock:u"
FOLDED = f"{REPERF} export --format folded"
STANDARD_OUTPUT = [
    "/dev/stdout",
    "/dev/fd/1",
    "/proc/self/fd/1",
    "/proc/thread-self/fd/1",
    "/dev/../dev//fd/1",
    "link",
    "descriptors/1",
    "/dev/fd/7 7>&1",
]


def shell(line, status=0):
    return run("bash", "-o", "pipefail", "-c", f"umask 022; {line}", status=status)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def text_of(path):
    return pathlib.Path(path).read_text()


@pytest.fixture
def recording():
    shell(f"{RECORD} {SPLIT} 20")
    return pathlib.Path("perf.data")


@pytest.fixture
def links():
    os.symlink("/dev/stdout", "link")
    os.symlink("/dev/fd", "descriptors")


@pytest.mark.parametrize("name", STANDARD_OUTPUT)
def test_text_goes_where_a_descriptor_stands(recording, links, name):
    stacks = shell(FOLDED).stdout
    shell(f"echo first > log; {FOLDED} >> log -o {name}")
    shell(f"{{ echo first; {FOLDED} -o {name}; echo last; }} > shared")
    assert stacks and text_of("log") == f"first\n{stacks}"
    assert text_of("shared") == f"first\n{stacks}last\n"
    shell(f"{{ echo first; {REPERF} stat -e task-clock -o {name} echo own; echo last; }} > counts")
    assert re.fullmatch(r"first\nown\n# started on .*task-clock.*\nlast\n", text_of("counts"), re.S)


@pytest.mark.parametrize("name", STANDARD_OUTPUT)
@pytest.mark.parametrize("way", ["{} | cat > out", "{{ {}; }} > out", "{{ {}; }} >> out"])
def test_a_recording_on_standard_output_is_not_mixed_with_the_commands(links, name, way):
    line = f"{RECORD} -o {name} sh -c 'echo before; {SPLIT} 20; echo after'"
    assert re.match(r"before\n.*after\n", shell(way.format(line)).stderr, re.S)
    assert samples_by("sym", "-i", "out")["example::sixty"] > 0
    assert b"before\n" not in pathlib.Path("out").read_bytes()


def test_counts_on_standard_output_are_not_mixed_with_the_commands():
    shell(f"{REPERF} stat record -e task-clock -o /dev/stdout seq 5000 > out")
    assert "task-clock" in reperf("stat", "report", "-i", "out").stderr


def test_a_copy_leaves_alone_what_came_before_it(recording):
    shell(f"{{ echo first; {REPERF} inject -i perf.data -o /dev/stdout; }} > out")
    shell("head -1 out | grep -x first && tail -c +7 out > rest")
    assert samples_by("sym", "-i", "rest") == samples_by("sym")


@pytest.mark.parametrize(
    "line, cause",
    [
        (f"{RECORD} -o /dev/stderr true", "mixed with the messages"),
        (f"{RECORD} --switch-output -o /dev/stdout true > out", "only files"),
        # That number is the recording's, once it is open.
        (f"{FOLDED} -o /dev/fd/3", "3>FILE"),
        (f"{FOLDED} -o /dev/stdin < perf.data", "not open for writing"),
    ],
)
def test_a_descriptor_that_cannot_take_the_output_is_refused(recording, line, cause):
    before = recording.read_bytes()
    assert cause in shell(line, status=1).stderr and recording.read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        "inject -i perf.data -o perf.data",
        "inject -i perf.data -o ./folder/../perf.data",
        "inject -i perf.data -o soft",
        "inject -i soft -o hard",
        "inject -o perf.data < perf.data",
        "inject -i perf.data >> perf.data",
        "inject -i perf.data -o /dev/fd/5 5<> perf.data",
        "inject -i other.old -o other",
        "report >> perf.data",
        "script >> hard",
        "record --html perf.data true",
        "record --html soft true",
        "record --html perf.data.old true",
        "record -o new --html folder/../new true",
        "stat report -i counts -o counts",
        "stat report -i counts --log-fd 5 5>> counts",
    ],
)
def test_no_output_overwrites_its_recording(recording, line):
    shell("mkdir folder; ln -s perf.data soft; ln perf.data hard; cp hard other.old; echo > other")
    reperf("stat", "record", "-e", "task-clock", "-o", "counts", "true")

    def files():
        return {path: path.read_bytes() for path in pathlib.Path().iterdir() if path.is_file()}

    before = files()
    assert "would overwrite the recording" in shell(f"{REPERF} {line}", status=1).stderr
    assert files() == before


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_new_output_is_no_more_readable_than_its_recording(mode):
    reperf("stat", "record", "-e", "task-clock", "true")
    os.chmod("perf.data", mode)
    shell(f"{REPERF} stat report -o new; cat perf.data | {REPERF} stat report -i - -o piped")
    assert (mode_of("new"), mode_of("piped")) == (mode, 0o600)


@needs_root
def test_another_group_does_not_get_the_recordings_rights():
    reperf("stat", "record", "-e", "task-clock", "true")
    shell(f"chgrp {NOBODY} perf.data; chmod 640 perf.data; {REPERF} stat report -o new")
    assert mode_of("new") == 0o600


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("command", ["export --format folded", "inject -i perf.data", "archive"])
def test_a_replaced_file_keeps_its_mode_and_a_link_stays_one(recording, command, mode):
    shell(f"mkdir folder; echo > folder/file; chmod {mode:o} folder/file; ln -s folder/file link")
    shell(f"{REPERF} {command} -o link")
    assert os.readlink("link") == "folder/file"
    assert mode_of("folder/file") == mode and os.path.getsize("folder/file") > 1


def test_a_new_recording_is_private_whatever_the_earlier_one_was(recording):
    shell(f"chmod 644 perf.data; ln -s perf.data link; {RECORD} -o link true")
    assert (mode_of("perf.data"), mode_of("perf.data.old")) == (0o600, 0o644)
    shell(f"{RECORD} --timestamp-filename -o link true")
    assert os.path.islink("link") and len(list(pathlib.Path().glob("perf.data.2*"))) == 1


@needs_root
def test_a_replaced_file_keeps_its_owner(recording):
    shell(f"echo > out; chown {NOBODY}:{NOBODY} out; {FOLDED} -o out")
    assert (os.stat("out").st_uid, os.stat("out").st_gid) == (NOBODY, NOBODY)


@needs_root
def test_another_users_link_does_not_aim_the_output(recording):
    shell(f"echo ours > file; ln -s file link; chown -h {NOBODY} link; {FOLDED} -o link")
    assert text_of("file") == "ours\n" and "sixty" in text_of("link")


def test_a_stat_that_fails_leaves_no_file():
    reperf("stat", "-o", "counts", "no-such-program", status=127)
    assert os.listdir() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", ["export --format folded", "inject", "archive"])
def test_an_interrupted_command_leaves_nothing(recording, command, number):
    needs_program("strace")
    shell("echo earlier > out")
    tracer = ["strace", "-f", "-o", "/dev/null", f"-einject=write,pwrite64:signal={number:d}"]
    run(*tracer, REPERF, *command.split(), "-i", "perf.data", "-o", "out", status=-number)
    assert sorted(os.listdir()) == ["out", "perf.data"] and text_of("out") == "earlier\n"


def test_without_unnamed_files_an_interrupted_command_leaves_nothing_either(recording):
    needs_program("strace")
    faults = ["-einject=?access,faccessat:error=ENOENT", "-einject=pwrite64:signal=TERM"]
    words = [REPERF, "inject", "-i", "perf.data", "-o", "out"]
    calls = run("strace", "-f", *faults, *words, status=-signal.SIGTERM).stderr
    assert ".reperf-" in calls and os.listdir() == ["perf.data"]
