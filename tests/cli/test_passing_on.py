"""What is made to be passed on gives nothing away, and what people type is taken as meant."""

import construct
from harness import *
from stacks import DWARF, build

ARGUMENT, VARIABLE = "--password=swordfish", "variable-that-is-secret"


@pytest.fixture
def secretive():
    """A recording with a secret in its command line, its stack copies and its source."""
    build("-g")
    program = ["env", "-i", f"SECRET={VARIABLE}", "./stacks"]
    reperf(
        "record",
        "-e",
        "cpu-clock:u",
        "--call-graph",
        "dwarf,32768",
        "sh",
        "-c",
        '"$@"',
        ARGUMENT,
        *program,
    )
    stored = pathlib.Path("perf.data").read_bytes()
    assert ARGUMENT.encode() in stored and stored.count(VARIABLE.encode()) > 5


def written(*words):
    reperf(*words)
    return pathlib.Path("out").read_bytes()


@needs_events
def test_exports_hold_arguments_and_source_only_on_request(secretive):
    for words in (
        ["export", "--format", "html", "-o", "out"],
        ["export", "--format", "firefox", "-o", "out"],
        ["script", "report", "gecko", "-o", "out"],
        ["diff", "perf.data", "perf.data", "--html", "out"],
    ):
        assert ARGUMENT.encode() not in written(*words)
        assert ARGUMENT.encode() in written(*words, "--with-arguments")
    page = ["export", "--format", "html", "-o", "out"]
    plain = written(*page)
    assert b"sink * 31" not in plain and b"stacks.c:" in plain and b"stacks in perf.data" in plain
    assert b"sink * 31" in written(*page, "--with-source")
    assert "--with-source" in refusal("export", "--format", "folded", "--with-source")


@needs_kernel
def test_the_page_has_no_code_from_the_kernels_memory():
    reperf("record", "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "count=300000")
    assert samples_by("sym").total() > 20
    assert b'"listings":[]' in written("export", "--format", "html", "-o", "out")


@needs_events
def test_an_archive_has_call_chains_in_place_of_stack_copies(secretive):
    archive = written("archive", "-o", "out")
    assert VARIABLE.encode() not in archive and ARGUMENT.encode() not in archive
    assert (
        "STACK_USER"
        not in reperf("evlist", "-v", "-i", "out").stdout.split("sample_type")[1].split(",")[0]
    )
    expected = {command: reperf(command).stdout for command in ("script", "report")}
    assert "(inlined)" in expected["script"] and " main+" in expected["script"]
    assert " main+" in perf("script", "-i", "out").stdout
    os.remove("stacks")
    assert {command: reperf(command, "-i", "out").stdout for command in expected} == expected
    assert VARIABLE.encode() in written("archive", "-o", "out", "--with-stack-copies")
    assert ARGUMENT.encode() in written("archive", "-o", "out", "--with-arguments")


@needs_events
def test_a_compressed_recording_is_archived_without_its_copies():
    build("-g")
    reperf("record", *DWARF, "-z", "--raw-stacks", "./stacks")
    reperf("archive", "-o", "out")
    assert reperf("script", "-i", "out").stdout == reperf("script").stdout != ""
    assert (
        len(perf("script", "-F", "tid", "-G", "-i", "out").stdout.split())
        == samples_by("comm").total()
    )


@pytest.mark.parametrize(
    "typed, seconds",
    [
        ("3,5", [3, 4, 5]),
        ("3, 5", [3, 4, 5]),
        ("3 ,5", [3, 4, 5]),
        (" 3.0 , 5. ", [3, 4, 5]),
        ("3s,5s", [3, 4, 5]),
        ("3.000000:,5.000000:", [3, 4, 5]),
        (".5,2", [1, 2]),
        ("1, 2  5 , 6", [1, 2, 5, 6]),
        ("6, 1,2", [1, 2, 6, 7]),
        (", 2", [1, 2]),
        ("3 5", None),
        (".,2", None),
        ("5, 3", None),
    ],
)
def test_times_are_taken_as_they_were_meant(typed, seconds):
    samples = b"".join(construct.sample(second * 10**9, 0x1000) for second in range(1, 8))
    pathlib.Path("perf.data").write_bytes(construct.file(samples))
    if seconds is None:
        assert "not a time range" in refusal("script", "--time", typed)
    else:
        shown = reperf("script", "-F", "time", "--time", typed).stdout.split()
        assert shown == [f"{second}.000000:" for second in seconds]


@needs_events
def test_shares_of_time_may_have_spaces():
    reperf("record", "-e", "cpu-clock:u", SPLIT, 50)
    for typed, clean in [("10 % / 2", "10%/2"), ("0% - 10%  20% - 30%", "0%-10%,20%-30%")]:
        assert (
            reperf("script", "--time", typed).stdout
            == reperf("script", "--time", clean).stdout
            != ""
        )


def test_names_stay_text_in_separated_columns_and_in_messages():
    records = construct.comm(0, '=1+1,"') + construct.mapping(0x1000, 0x1000, "/\x1b[2J\nreperf: x")
    pathlib.Path("perf.data").write_bytes(construct.file(records + construct.sample(1, 0x1000)))
    for words in (["report"], ["diff", "perf.data", "perf.data"]):
        result = reperf(*words, "-q", "-t", ",", "-s", "comm,sym")
        assert ",'=1+1.\"" in result.stdout
        assert (
            "\x1b" not in result.stderr
            and "\nreperf: x" not in result.stderr
            and "x" in result.stderr
        )
    for words in (
        ["report", "-i", "\x1b[2J\nreperf: x"],
        ["report", "-S", "file://\x1b[2J\nreperf: x"],
    ):
        message = refusal(*words)
        assert "\x1b" not in message and "\nreperf: x" not in message


@pytest.mark.parametrize(
    "command",
    [
        "export --format html -o",
        "archive -o",
        "diff perf.data perf.data --html",
        "script report gecko -o",
    ],
)
def test_an_export_keeps_its_recordings_mode_and_never_replaces_it(command):
    recording = construct.file(construct.sample(1, 0x1000))
    pathlib.Path("perf.data").write_bytes(recording)
    os.chmod("perf.data", 0o640)
    os.symlink("perf.data", "alias")
    reperf(*command.split(), "out", umask=0)
    assert os.stat("out").st_mode & 0o777 in (0o600, 0o640)
    assert "would overwrite the recording" in refusal(*command.split(), "alias")
    assert pathlib.Path("perf.data").read_bytes() == recording


def test_an_export_to_standard_output_appends():
    pathlib.Path("perf.data").write_bytes(construct.file(construct.sample(1, 0x1000)))
    run("sh", "-c", f"echo first >log; {REPERF} export --format folded -o /dev/stdout >>log")
    assert pathlib.Path("log").read_text() == "first\n:77;[unknown] 1\n"
