import json
import signal

import pytest
from harness import *
from terminal import in_terminal

pytestmark = needs_tracepoints

END = CALL.replace("enter", "exit")
PAIR = ["latency", "--begin", CALL, "--end", END]


def tables(text):
    return [json.loads(line) for line in text.splitlines()]


def total(text):
    return sum(row["count"] for table in tables(text) for row in table["rows"])


def test_a_command_gets_one_table_with_a_row_for_each_value():
    text = reperf(*PAIR, "--field", "pid", WORKLOAD, "calls", 1000).stdout
    assert text.count("Analyze events for all processes, all threads:") == 1
    assert re.search(r"^ +0 +900 +90.00%", text, re.M) and "Total Samples:1000," in text


def test_a_recording_gives_what_live_gives():
    reperf("record", "-e", f"{CALL},{END}", WORKLOAD, "calls-on-each-cpu", 100)
    expected = sum(100 + cpu for cpu in CPUS)
    assert total(reperf(*PAIR, "--json", "-i", "perf.data").stdout) == expected
    assert total(reperf(*PAIR, "--json", "-i", "perf.data", "-p", "1").stdout) == 0
    assert total(reperf(*PAIR, "--json", WORKLOAD, "calls-on-each-cpu", 100).stdout) == expected


def test_text_fields_make_rows_too():
    words = [
        "--begin",
        "sched:sched_process_exec",
        "--end",
        "sched:sched_process_exit",
        "--field",
        "filename",
    ]
    (table,) = tables(reperf("latency", *words, "--json", "/bin/true").stdout)
    assert [(row["name"], row["count"]) for row in table["rows"]] == [("/bin/true", 1)]


def test_losses_are_reported_and_never_make_pairs():
    # The reader is stopped while the calls are made, so its one page overflows for certain.
    calls = sum(150_000 + 2 * cpu for cpu in CPUS)
    with waiting("calls-on-cue", 50_000) as target:
        with attached(*PAIR, "--json", "-m", "1", "-p", target.pid) as (process, _):
            process.send_signal(signal.SIGSTOP)
            try:
                finish(target)
            finally:
                process.send_signal(signal.SIGCONT)
            (table,) = tables(finish(process).stdout)
    paired, lost = sum(row["count"] for row in table["rows"]), table["lost_events"]
    assert lost > calls and paired > 0
    # A loss cuts at most one pair on each CPU in two.
    assert 0 <= 2 * calls - lost - 2 * paired <= 2 * len(CPUS)


def test_intervals_add_up_and_metrics_are_valid():
    with waiting("calls-on-cue", 50) as target:
        words = [
            "--json",
            "-d",
            "0.05",
            "--by",
            "thread",
            "--prometheus",
            "metrics",
            "-p",
            target.pid,
        ]
        with attached(*PAIR, *words) as (process, _):
            first = process.stdout.readline()
            finish(target)
            text = first + process.stdout.read()
            finish(process)
    assert total(text) == sum(150 + 2 * cpu for cpu in CPUS) and len(tables(text)) > 1
    reperf(*PAIR, "--prometheus", "metrics", "--by", "process", WORKLOAD, "calls", 10)
    metrics = pathlib.Path("metrics").read_text()
    assert re.search(
        r'reperf_latency_seconds_count{key=".*",pid="\d+",process="workload"} 10', metrics
    )
    assert "\nreperf_latency_voided_pairs_total 0\n" in metrics
    needs_program("promtool")
    run("promtool", "check", "metrics", input=metrics)


def test_an_interrupt_ends_it_with_a_last_table_and_no_file():
    with attached(*PAIR, "-a") as (process, _):
        run(WORKLOAD, "calls", 77)
        process.send_signal(signal.SIGINT)
        assert "Total Samples:77," in finish(process).stdout
    assert os.listdir() == []


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_a_terminal_is_refreshed_and_restored(key):
    with in_terminal(*PAIR, "-a", "-d", "0.1") as terminal:
        assert terminal.expect("Total Samples").count("Analyze events") == 1
        terminal.press(key)
        terminal.expect_clean_exit()


def test_mistakes_are_explained_before_the_command_runs():
    assert "Did you mean 'pid'" in refusal(*PAIR, "--field", "pdi", "touch", "ran")
    assert "one tracepoint" in refusal(
        "latency", "--begin", "cpu-clock", "--end", END, "touch", "ran"
    )
    assert "cannot write" in refusal(*PAIR, "--prometheus", "no/file", "touch", "ran")
    assert os.listdir() == []
