"""The command tree: help, subcommands, choices, and which recording is read by default."""

import construct as c
import pytest
from harness import *


def summaries(text):
    return re.findall(r"^  (\S+) +\S", text, re.M)


def test_every_manual_page_belongs_to_a_command_with_the_same_help():
    reperf("help", "--write", "share")
    pages = {page.stem for page in pathlib.Path("share/man/man1").iterdir()} - {"reperf"}
    assert pages >= {f"reperf-{name}" for name in summaries(reperf("--help").stdout)}
    assert pages >= {"reperf-stat-record", "reperf-kvm-diff", "reperf-script-report-gecko"}
    for page in pages:
        words = re.findall(r"buildid-\w+|\w+", page)[1:]
        text = reperf(*words, "--help").stdout
        assert text.startswith(f"Usage: reperf {' '.join(words)} ")
        assert reperf("help", *words).stdout == text


@pytest.mark.parametrize(
    "line, cause, fix",
    [
        ("kvm", "kvm needs a command", "record, report"),
        ("kvm reprot", "kvm has no command 'reprot'", "Did you mean 'report'?"),
        ("kvm stat", "kvm stat needs a command", "live"),
        ("help kvm stat lvie", "kvm stat has no command 'lvie'", "Did you mean 'live'?"),
        ("help --lacking stat", "exclude each other", "Use one"),
        ("script report flamegraph", "only gecko", "reperf export"),
        ("script --ns report gecko", "unexpected argument 'report'", "-i FILE"),
        ("stat -e cs report", "stat report counts nothing", "put -- before it"),
        ("version 2", "unexpected argument '2'", "reperf version --help"),
        ("diff -c ration", "no measure 'ration'", "'ratio'? Write delta, delta-abs, ratio,"),
        ("export --format png", "no format 'png'", "firefox, svg or perfetto"),
        ("report --percentage relativ", "'relativ'", "Did you mean 'relative'?"),
        ("latency --by cpu", "no kind of owner 'cpu'", "vm, vcpu, process or thread"),
    ],
)
def test_a_wrong_word_is_refused_with_a_fix(line, cause, fix):
    first, second = refusal(*line.split()).splitlines()
    assert cause in first and fix in second


def test_help_lists_a_choices_words_and_marks_the_default():
    assert " by level (default) or hpp\n" in reperf("diff", "--help").stdout


@needs_events
def test_two_dashes_make_a_subcommands_name_a_program():
    os.symlink(shutil.which("true"), "report")
    result = reperf("stat", "-e", "cs", "--", "report", env=os.environ | {"PATH": os.getcwd()})
    assert "stats for 'report'" in result.stderr


@needs_events
def test_stat_and_stat_record_each_have_their_own_output():
    reperf("stat", "-x,", "-o", "text", "rec", "-o", "kept", "-e", "cs", "true")
    shown = counts(reperf("stat", "-x,", "rep", "-i", "kept").stderr)
    assert len(shown) == 1 and shown == counts(pathlib.Path("text").read_text())


@needs_events
def test_kvm_stat_with_other_words_is_stat():
    assert len(counts(reperf("kvm", "-v", "stat", "-x,", "-e", "cs", "true").stderr)) == 1


@needs_events
def test_a_recording_keeps_the_whole_command_line():
    line = "kvm --host -o perf.data record -e cpu-clock true"
    reperf(*line.split())
    assert f"reperf {line}" in reperf("report", "--header-only").stdout


@pytest.fixture
def old_file():
    pathlib.Path("perf.data").write_bytes(c.file(c.sample(1, 0x01D)))


NEW_STREAM = c.stream(c.sample(1, 0xABC))
ADDRESSES = ["script", "-G", "-F", "ip"]


@pytest.mark.parametrize("data, address", [(NEW_STREAM, "abc"), (b"", "1d")], ids=["data", "end"])
def test_a_silent_pipe_is_waited_for_until_it_has_data_or_ends(old_file, data, address):
    with started(REPERF, *ADDRESSES) as reader:
        assert "-i perf.data" in reader.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            reader.wait(2.5 if data else 0.1)
        reader.stdin.buffer.write(data)
        result = finish(reader)
    assert result.stdout.split() == [address] and "Waiting" not in result.stderr


def test_a_named_file_is_read_beside_an_idle_pipe(old_file):
    for words in (["report"], ["kvm", "--host", "report"], ["kvm", "stat", "report"]):
        with started(REPERF, *words[:1], "-i", "perf.data", *words[1:]) as reader:
            reader.wait(60)
            assert "Waiting" not in reader.stderr.read()


def test_kvm_heeds_no_guest_whatever_the_file_is_called():
    guest_sample = bytearray(c.sample(1, 0xABC))
    guest_sample[4] = 4  # PERF_RECORD_MISC_GUEST_KERNEL
    pathlib.Path("symbols").write_text("abc T in_the_guest\n")
    for name in ("perf.data", "other"):
        pathlib.Path(name).write_bytes(c.file(bytes(guest_sample)))
        words = ["kvm", "--host", "--no-guest", "--guestkallsyms", "symbols", "-i", name]
        assert "Left out 1 sample taken in guests" in reperf(*words, "report").stderr
