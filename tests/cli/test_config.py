"""The configuration files and `config`; the pager; the options before a command."""

import construct as c
import pytest
from construct_profiles import SYMFS, Profiles
from harness import *
from terminal import in_terminal

SAMPLE = '# mine\n[Report]\n  Children = no ; why\n[a "Sub"]\nk = " x # y"\\t\\\nz  z\n[report]\ngroup=1\n'
LISTED = "report.children=no\nreport.group=1\na.Sub.k= x # y\\x09z z\n"


@pytest.fixture(autouse=True)
def own(monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    return pathlib.Path(".perfconfig")


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.encode(),
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("1\n", "1 \t").encode("utf-16"),
        SAMPLE.replace("\n", "\r").encode(),
    ],
    ids=["plain", "windows", "wide", "old mac"],
)
def test_settings_are_listed(own, data):
    own.write_bytes(data)
    result = reperf("config", "--list")
    assert result.stdout == LISTED
    assert result.stderr == "reperf: Without effect here: a.Sub.k (reperf has no such setting).\n"


def test_a_change_keeps_the_other_lines(own):
    own.write_text(SAMPLE)
    words = ["report.children=true", "report.sort_order=sym, dso", 'core.pager=a "b" ; c']
    assert reperf("config", *words, "core.pager", "no.such").stdout == words[2] + "\n"
    added = '\tsort_order = sym, dso\n[core]\n\tpager = "a \\"b\\" ; c"\n'
    assert own.read_text() == SAMPLE.replace("= no", "= true") + added
    assert set(words) < set(perf("config").stdout.splitlines())
    assert "'maybe' is none of true, false" in reperf("config", "stat.big-num=maybe").stderr
    assert "SECTION.NAME" in refusal("config", "children=1")
    assert "no value" in refusal("config", "report.children=")


def test_variables_choose_the_files(own):
    own.write_text(SAMPLE)
    other = os.environ | {"PERF_CONFIG": "other"}
    reperf("config", "top.children=0", env=other)
    assert reperf("config", env=other).stdout == "top.children=0\n"
    assert reperf("config", "--user", env=other).stdout == LISTED
    assert "report.group" not in reperf("config", "--system").stdout
    assert reperf("config", env=os.environ | {"PERF_CONFIG_NOGLOBAL": "1"}).stdout == ""
    assert "no file" in refusal("config", "a.b=c", env=os.environ | {"PERF_CONFIG": "/dev/null"})


def test_bad_files_stop_no_other_command(own):
    own.write_text("[top]\nchildren\n[report\nchildren = no\n[diff]\ncompute = ratio\n")
    result = reperf("config", status=1)
    assert result.stdout == "diff.compute=ratio\n" and "line 2 of" in result.stderr
    assert "line 2 of" in reperf("version").stderr
    own.write_text("#" * 70000)
    assert "larger than 64 KiB" in refusal("config", "a.b=c") and own.stat().st_size == 70000


@needs_root
def test_another_users_file_is_not_trusted(own):
    own.write_text(SAMPLE)
    os.chown(own, NOBODY, NOBODY)
    result = reperf("config", status=1)
    assert result.stdout == "" and "belongs to another user" in result.stderr


@needs_events
def test_settings_are_defaults_that_options_override(own):
    own.write_text("[record]\ncall-graph=fp\n[buildid]\ndir=~/cache\n[stat]\nno-csv-summary=1\nx=1")
    reperf("record", "-o", "flat", "-e", "cpu-clock", "true")
    assert "CALLCHAIN" not in reperf("evlist", "-v", "-i", "flat").stdout
    reperf("record", "-g", "-e", "cpu-clock", WORKLOAD, "spin", 30)
    attributes = reperf("evlist", "-v").stdout
    assert "CALLCHAIN" in attributes and "exclude_callchain_user" not in attributes
    assert os.listdir("cache")
    reperf("--buildid-dir", "named", "buildid-cache", "-a", WORKLOAD)
    assert os.listdir("named") and not os.path.exists(".debug")
    words = ["stat", "-x,", "--summary", "-e", "faults"]
    note, row = reperf(*words, "true").stderr.splitlines()
    assert "Ignoring stat.x" in note and row[0].isdigit()
    assert "summary," in reperf(*words, "--csv-summary", "true").stderr

    def report(*words):
        return reperf("report", *words).stdout

    plain = report(), report("--tasks"), report("-i", "flat")
    typed = report("--no-children", "-s", "dso", "--percent-limit=9", "-g", "folded")
    own.write_text(
        "[report]\nchildren=false\nsort-order=dso\npercent-limit=9\n[call-graph]\nprint-type=folded"
    )
    assert report() == typed != plain[0] and report("--tasks") == plain[1]
    assert (
        report("--children", "-s", "comm,dso,sym", "--percent-limit=0", "-g", "graph,.5")
        == plain[0]
    )
    assert reperf("report", "-i", "flat").returncode == 0
    with in_terminal("report") as terminal:
        terminal.expect("Samples")
        assert terminal.tmux("display", "-p", "#{alternate_on}").strip() == "1"
    own.write_text("[report]\npercent-limit=much\n")
    result = reperf("report")
    assert result.stdout == plain[0] and "line 2): 'much' is not a percentage" in result.stderr


@pytest.mark.parametrize(
    "settings",
    [
        "[diff]\norder=2\ncompute=cycles\n[report]\nsort_order=mem\n[call-graph]\nsort-key=branch",
        "[diff]\norder=0\ncompute=wdiff:1,2\n[hist]\npercentage=relative",
    ],
)
def test_defaults_give_way_to_the_view_and_the_recording(own, settings):
    Profiles().write("a", {"aa": 5})
    own.write_text(settings)
    for words in ["", "--html -", "--svg -", "-D"]:
        assert reperf("diff", *SYMFS, *words.split(), "a", "a").stdout
    result = reperf("report", *SYMFS, "-i", "a")
    assert "[.] aa" in result.stdout
    assert ("Ignoring report.sort_order" in result.stderr) == ("sort_order" in settings)


@pytest.fixture
def long_recording(monkeypatch):
    lost = c.record(2, bytes(8) + (30).to_bytes(8, "little") + c.trailer(1))
    samples = b"".join(c.sample(time, time) for time in range(2, 3000))
    pathlib.Path("perf.data").write_bytes(c.file(lost + samples))
    for name in ("PERF_PAGER", "PAGER", "LESS"):
        monkeypatch.delenv(name, raising=False)


def test_less_has_the_terminal_until_it_is_quit(long_recording):
    needs_program("less")
    with in_terminal("script") as terminal:
        terminal.expect("\n:")
        terminal.press("q")
        terminal.expect_clean_exit()


def test_an_interrupt_waits_for_the_pager(long_recording, monkeypatch):
    pager = "trap '' INT; stty -echo </dev/tty; echo up; read x </dev/tty; stty echo </dev/tty"
    monkeypatch.setenv("PERF_PAGER", pager)
    with in_terminal("script") as terminal:
        terminal.expect("up")
        terminal.press("C-c")
        terminal.press("Enter")
        terminal.expect_clean_exit(130)


@pytest.mark.parametrize(
    "settings, line, is_paged",
    [
        ("", "script", True),
        ("", "stat --help", True),
        ("", "--no-pager script", False),
        ("[pager]\nscript = off", "script", False),
        ("[pager]\nscript = off", "-p script", True),
        ("", "version", False),
        ("", "-p stat -n echo", False),
    ],
)
def test_which_output_is_paged(long_recording, own, monkeypatch, settings, line, is_paged):
    monkeypatch.setenv("PAGER", "false")
    own.write_text(f'[core]\npager = "cat >paged; echo $LESS ended"\n{settings}')
    with in_terminal(*line.split()) as terminal:
        screen = terminal.expect("status 0")
    assert os.path.exists("paged") == is_paged
    if line == "script" and is_paged:
        assert re.match(r"FRSX ended\nreperf: .*lost", screen, re.I)
        assert pathlib.Path("paged").read_text() == reperf("script").stdout


def test_a_missing_pager_just_prints(monkeypatch):
    monkeypatch.setenv("PERF_PAGER", "no-such-pager -x")
    with in_terminal("list", "sw") as terminal:
        assert "task-clock" in terminal.expect("status 0")
