"""`latency -g` and `-o`: the stacks at which pairs begin."""

import collections
import gzip
import json
import pathlib

import pytest
from harness import *

pytestmark = needs_tracepoints

BEGIN, END = "syscalls:sys_enter_clock_nanosleep", "syscalls:sys_exit_clock_nanosleep"
PAIR = ["latency", "--begin", BEGIN, "--end", END]


@pytest.fixture(autouse=True)
def naps():
    needs_program("gcc")
    run(
        "gcc", "-O0", "-g", "-fno-omit-frame-pointer", ROOT / "tests/workloads/naps.c", "-o", "naps"
    )


def check_folded(*words):
    """The folded stacks must share out exactly the table's time. Returns their text."""
    (row,) = json.loads(reperf(*PAIR, "--json", "-o", "naps.folded", *words).stdout)["rows"]
    text = pathlib.Path("naps.folded").read_text()

    def nanos(frames):
        return sum(int(line.split()[-1]) for line in text.splitlines() if frames in line)

    long, short = nanos(";main;one_long_nap;"), nanos(";main;many_short_naps;")
    assert row["count"] == 11 and long + short == nanos("") == row["total_ns"]
    assert long >= 300_000_000 and short >= 500_000 and row["max_ns"] in (long, short)
    return text


@pytest.mark.parametrize("method", [[], ["--call-graph", "dwarf"]])
def test_live_stacks_are_weighted_by_nanoseconds(method):
    check_folded(*method, "./naps")


def test_a_recording_gives_the_same_stacks_on_any_number_of_threads():
    reperf("record", "-g", "-e", f"{BEGIN},{END}", "./naps")
    assert check_folded("-i", "perf.data", "--jobs", "1") == check_folded(
        "-i", "perf.data", "--jobs", "4"
    )


def test_a_file_holds_all_intervals():
    text = reperf(*PAIR, "--json", "-d", "0.05", "-o", "naps.folded", "./naps").stdout
    tables = [json.loads(line) for line in text.splitlines()]
    lines = pathlib.Path("naps.folded").read_text().splitlines()
    total = sum(row["total_ns"] for table in tables for row in table["rows"])
    assert len(tables) > 1 and sum(int(line.split()[-1]) for line in lines) == total >= 300_000_000


@pytest.mark.heavy
def test_every_format_has_the_stacks():
    reperf("record", "-g", "-e", f"{BEGIN},{END}", "./naps")
    for name in ("naps.html", "naps.pb.gz", "naps.json"):
        reperf(*PAIR, "-i", "perf.data", "-o", name)
    assert "one_long_nap" in pathlib.Path("naps.html").read_text()
    pprof = gzip.decompress(pathlib.Path("naps.pb.gz").read_bytes())
    assert b"one_long_nap" in pprof and b"nanoseconds" in pprof
    # Gecko's samples have no weights, so their number stands for the time.
    gecko = json.loads(pathlib.Path("naps.json").read_text())
    (row,) = json.loads(reperf(*PAIR, "-i", "perf.data", "--json").stdout)["rows"]
    (thread,) = gecko["threads"]
    ticks = collections.Counter(stack for stack, *_ in thread["samples"]["data"])
    tick_nanos = gecko["meta"]["interval"] * 1e6
    assert ticks.total() * tick_nanos == pytest.approx(row["total_ns"], rel=0.001)
    assert max(ticks.values()) * tick_nanos >= 299_000_000


def test_without_a_file_the_heaviest_stacks_follow_the_table():
    table, stacks = reperf(*PAIR, "-g", "./naps").stdout.split("Total Samples:11,")
    assert "Analyze events" in table
    assert re.search(r"^ +100.00% +11 +naps ", stacks, re.M) and "one_long_nap" in stacks


def test_mistakes_are_explained_before_the_command_runs():
    assert "End -o's name in" in refusal(*PAIR, "-o", "naps.png", "touch", "ran")
    assert "cannot write" in refusal(*PAIR, "-o", "no/naps.folded", "touch", "ran")
    assert "-o FILE" in refusal(*PAIR, "-g", "--json", "touch", "ran")
    assert os.listdir() == ["naps"]
