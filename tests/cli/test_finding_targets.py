"""--tree and --name, the command lines of processes, and report --tasks."""

import json
import struct
import uuid

import construct
from harness import *

CLOCK = ["-e", "cpu-clock:u"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    needs_program("gcc")
    program = tmp_path_factory.mktemp("family") / "family"
    run("gcc", "-O1", "-pthread", ROOT / "tests/workloads/family.c", "-o", program)
    return program


@pytest.fixture
def family(compiled):
    shutil.copy(compiled, "family")
    return "./family"


def watch(server, command, *words):
    """Runs reperf on a server, whose work begins once the events are open."""
    with started(*server) as process:
        assert process.stdout.readline() == "ready\n"
        words = [process.pid if word == "PID" else word for word in words]
        with attached(command, *words) as (tool, _):
            finish(process)
            return finish(tool)


def tasks(*words):
    return json.loads(reperf("report", "--tasks", "--json", *words).stdout)


@needs_events
def test_tree_takes_running_descendants_and_is_advised(family):
    server = [family, "fork", "fork", "ready", "spin=60"]
    for words in (["-p", "PID", "--tree"], ["--tree", "PID"]):
        watch(server, "record", *words, *CLOCK)
        assert samples_by("cmdline")[" ".join(server)] > 100
    counted = watch(server, "stat", "--tree", "PID", "-x,", "-e", "task-clock").stderr
    assert 55 < float(csv_rows(counted)[0][0]) < 110

    with waiting("fork", "ready", family) as process:
        for command in ("record", "stat"):
            assert "Add --tree" in reperf(command, "-p", process.pid, "sleep", "0.05").stderr
        assert "--tree" in reperf("report").stderr
        assert "--tree" not in reperf("record", "--tree", process.pid, "true").stderr
    assert "-p PID --tree" in refusal("record", "--tree", "true")


@needs_events
def test_name_matches_command_lines_but_not_those_that_started_us(family):
    label = uuid.uuid4().hex
    watch([family, label, "ready", "spin=60"], "record", "--name", f"ily {label[:9]}.*rea", *CLOCK)
    assert list(samples_by("comm")) == ["family"]
    nested = run("sh", "-c", f"({REPERF} record --name {label}; true) | cat")
    assert f"no process has '{label}'" in nested.stderr
    assert "not a regular expression" in refusal("stat", "--name", "(")


@needs_events
@pytest.mark.parametrize("how", ["file", "stream", "compressed"])
def test_each_program_has_its_own_command_line(family, how):
    steps = "spin=30 exec second spin=30 fork spin=30".split()
    command = ["record", *CLOCK, *{"file": [], "stream": ["-o", "-"], "compressed": ["-z"]}[how]]
    words = " ".join(map(str, [REPERF, *command, family, *steps]))
    run("sh", "-c", words + (" > perf.data" if how == "stream" else ""))
    found = samples_by("cmdline")
    first, second = found[" ".join([family, *steps])], found[" ".join([family, *steps[2:]])]
    assert first > 60 and 1.5 < second / first < 2.7
    assert samples_by("comm", tool=perf).total() == found.total()


@needs_events
def test_a_program_that_is_replaced_at_once_never_gets_the_next_ones_line(family):
    reperf("record", "-e", "page-faults:u", "-c", 1, family, *["exec"] * 40, "spin=10")
    found = samples_by("cmdline")
    found.pop("family", None)
    assert found[f"{family} spin=10"] > 0 and max(found.values()) < 1.5 * min(found.values())


@needs_events
def test_switched_files_keep_command_lines_and_long_ones_keep_both_ends(family):
    steps = ["spin=20", "x" * 9000, "fork", "spin=300"]
    reperf("record", *CLOCK, "--switch-output=8K", "--flush-interval", 40, family, *steps)
    files = sorted(pathlib.Path().glob("perf.data.*"))
    (line,) = {line for path in files for line in samples_by("cmdline", "-i", path)}
    assert len(files) > 2 and len(line) == 4096
    assert line.startswith(f"{family} spin=20 x") and line.endswith("x fork spin=300")


@needs_events
def test_command_lines_are_passed_on_only_on_request(family):
    reperf("record", *CLOCK, "-z", family, "spin=30", "swordfish")
    for words, request in [
        (["export", "--format", "folded"], ["--sort", "cmdline,sym"]),
        (["export", "--format", "html"], ["--sort", "cmdline,sym"]),
        (["archive"], ["--with-arguments"]),
    ]:
        for more in ([], request):
            reperf(*words, "-o", "out", *more)
            assert (b"swordfish" in pathlib.Path("out").read_bytes()) == bool(more)
    assert f"{family} spin=30 swordfish" in samples_by("cmdline", "-i", "out")
    reperf("record", *CLOCK, "--no-command-lines", family, "spin=30")
    assert list(samples_by("cmdline")) == ["family"]


@needs_events
def test_top_sorts_by_command_line(family):
    script = f"{family} spin=80 one; {family} spin=80 two"
    shown = reperf("top", *CLOCK, "--stdio", "--sort", "cmdline", "sh", "-c", script).stdout
    assert "spin=80 one" in shown and "spin=80 two" in shown


@needs_events
@pytest.mark.parametrize(
    "words, source", [([], "samples"), (["--switch-events"], "context_switches")]
)
def test_tasks_have_their_places_and_times(family, words, source):
    reperf("record", *CLOCK, *words, family, *"spin=40 thread=60 fork sleep=100 spin=20".split())
    report = tasks()
    parent, thread, child = report["tasks"]
    assert report["cpu_source"] == source
    assert [task["depth"] for task in report["tasks"]] == [0, 1, 1]
    assert child["ppid"] == thread["pid"] == parent["pid"] != child["pid"]
    times = [task["cpu_ns"] / 1e6 for task in report["tasks"]]
    assert times == pytest.approx([40, 60, 20], rel=0.5)
    assert parent["process_cpu_ns"] == parent["cpu_ns"] + thread["cpu_ns"]
    assert parent["tree_cpu_ns"] == parent["process_cpu_ns"] + child["cpu_ns"]
    assert parent["elapsed_ns"] > child["elapsed_ns"] + 95e6 > 210e6 and parent["whole_life"]

    def columns(text):
        rows = [line.split("|") for line in text.splitlines() if not line.startswith("#")]
        return sorted((numbers.split()[:3], name.strip()) for numbers, name in rows)

    text = reperf("report", "--tasks").stdout
    assert columns(text) == columns(perf("report", "--tasks").stdout)
    assert ("~" in text) == (source == "samples") and "spin=40" not in text
    assert "spin=40" in reperf("report", "--tasks", "--sort", "cmdline").stdout


def test_tasks_survive_parents_in_a_circle():
    def found_running(pid, parent):
        body = struct.pack("<iiiiQ", pid, parent, pid, parent, 0) + construct.trailer(0)
        return construct.record(7, body, 1 << 13)

    records = found_running(5, 6) + found_running(6, 5) + found_running(7, 7)
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    assert [(task["pid"], task["depth"]) for task in tasks()["tasks"]] == [(5, 0), (6, 1), (7, 0)]


@needs_events
def test_diff_matches_command_lines_whatever_their_temporary_files(family):
    for name in ("ccZld9oh.s", "cceOURzZ.s"):
        reperf("record", *CLOCK, family, "spin=30", f"/tmp/{name}")
    rows = reperf("diff", "-q", "--sort", "cmdline").stdout.splitlines()
    assert len([row for row in rows if "spin=30" in row]) == 1 and "/tmp/ccXXXXXX.s" in str(rows)


@needs_root
def test_another_users_matches_are_left_out_and_counted(family):
    label = uuid.uuid4().hex
    os.chmod(".", 0o777)
    shutil.copy(REPERF, "reperf")
    own = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with waiting(label, "ready", family), waiting(label, "ready", family, **own) as process:
        result = as_nobody("./reperf", "stat", "--name", label, "true", status=None)
    if paranoid() <= 2:
        assert result.returncode == 0 and f"process id '{process.pid}'" in result.stderr
    assert "Leaving out 1 process" in result.stderr
