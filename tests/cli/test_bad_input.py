import os

import pytest
from harness import *


@pytest.mark.parametrize(
    "words, cause, fix",
    [
        ("recrod", "unknown command 'recrod'", "Did you mean 'record'?"),
        ("kmem", "does not have perf's command 'kmem'", "The commands are"),
        ("record", "no command to run", "reperf record COMMAND"),
        ("stat -e cs", "no command to run", "-p PID"),
        ("stat -e cylces true", "unknown event 'cylces'", "Did you mean 'cycles'?"),
        ("report --childern", "unknown option --childern", "Did you mean '--children'?"),
        ("report --s", "--s is ambiguous", "--sort"),
        ("report --gtk", "does not have perf's option --gtk", "--help"),
        ("report -i", "-i needs a value", "--help"),
        ("report --stdio=1", "--stdio takes no value", "--help"),
        ("report file", "unexpected argument 'file'", "-i FILE"),
        ("report -g spiral", "no call-graph setting 'spiral'", "flat or folded"),
        ("report --percent-limit 0,5", "not a percentage", "0.5"),
        ("report --jobs 0", "--jobs: '0' is not", "from 1 to"),
        ("report", "cannot open 'perf.data'", "reperf record"),
        ("report -i /", "not one that perf recorded into", "-i FILE"),
        ("report -i -", "it is empty", "perf record"),
        ("report -i /etc/passwd", "is not a recording", "perf record"),
        ("script -F tdi", "unknown field 'tdi'", "Did you mean 'tid'?"),
        ("script -F pid,+tid", "cannot both list", "Give -F twice"),
        ("record -o /no/such/file true", "cannot write '/no/such/file'", "Create its directory"),
        ("record -o . true", "Is a directory", "-o"),
        ("stat -o /no/such/file true", "cannot write '/no/such/file'", "directory"),
        ("record -F fast true", "'fast' is not a whole number", "from 1 to"),
        ("record -F 99 -c 9 true", "both set the sampling rate", "Use one"),
        ("record -m 0 true", "not a buffer size", "512K"),
        ("record -k monotonc true", "unknown clock", "Did you mean 'monotonic'?"),
        ("record -e duration_time true", "cannot be sampled", "reperf stat"),
        ("record -p 2147483647", "there is no process 2147483647", "pgrep"),
        ("stat -u no-such-user true", "there is no user", "numeric id"),
        ("stat -C 0,9999 true", "there is no CPU 9999", "online CPUs"),
        ("stat -A true", "need counts for each CPU", "Add -a"),
        ("stat -p 1 -G a", "never to both", "Leave out"),
        ("stat -e cs --filter x true", "no tracepoint comes before it", "in that order"),
        ("stat --log-fd 99 true", "not open for writing", "99>FILE"),
        ("stat --control fifo:/etc/hostname/x true", "cannot use", "mkfifo"),
    ],
)
def test_the_message_has_the_cause_and_the_fix(words, cause, fix):
    message = refusal(*words.split())
    assert cause in message and fix in message
    assert message.count("\n") <= 4 and os.listdir() == []


@needs_events
@pytest.mark.parametrize("command", ["stat", "record"])
def test_a_command_that_cannot_run_has_the_shells_status(command, tmp_path):
    assert "cannot run 'no-such-program'" in reperf(command, "no-such-program", status=127).stderr
    (tmp_path / "text").write_text("")
    assert "chmod +x" in reperf(command, "./text", status=126).stderr


@needs_events
def test_what_a_recording_lacks_is_named():
    reperf("record", SPLIT, 10)
    assert "record -g" in refusal("report", "-g", "graph")
    assert "--sample-cpu" in refusal("report", "--cpu", "0")
    assert "--sample-cpu" in refusal("script", "-F", "+cpu")
    assert "not a time range" in refusal("report", "--time", "2,1")


@pytest.mark.parametrize(
    "command", ["stat", "record", "report", "script", "evlist", "buildid-list", "list", "test"]
)
def test_every_command_has_help(command):
    assert reperf(command, "--help").stdout.startswith(f"Usage: reperf {command} ")
    assert f"  {command} " in reperf("--help").stdout
