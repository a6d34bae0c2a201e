"""The terminal browser, top, annotate and diff."""

import signal
import struct
import sys

import construct
import pytest
from harness import *
from stacks import DWARF, build
from terminal import in_terminal

pytestmark = needs_events


def test_the_browser_expands_searches_zooms_and_annotates():
    build("-g")
    reperf("record", *DWARF, "-e", "faults/period=1/u", "./stacks")
    samples = int(
        re.search(
            r"(\d+) +\[\.\] leaf", reperf("report", "-n", "-g", "none", "--sort", "sym").stdout
        )[1]
    )
    with in_terminal("report", "--no-inline") as terminal:
        assert re.search(rf" {samples} +stacks +\[\.\] leaf", terminal.expect("'cpu-clock:u'"))
        terminal.press("/", "awk", "Enter", "Enter")
        assert "leaf" not in terminal.expect("from recurse")
        terminal.press("c")
        terminal.expect("to leaf")
        terminal.press("Down", "Enter")
        terminal.expect("to clock_gettime")
        terminal.press("a")
        terminal.expect("sink * 31")
        terminal.press("q", "Left", "d")
        assert "libc" not in terminal.expect(", in stacks").replace("__libc", "")
        terminal.press("Left", "t", "Enter")
        terminal.expect(", thread stacks (")
        terminal.press("Left", "e")
        terminal.expect("'faults/period=1/u'")
        for width, height in [(20, 3), (1, 1), (100, 30)]:
            terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.press("?")
        assert "q back" in terminal.expect("Zoom into a thread").splitlines()[29]
        terminal.press("q", "q")
        terminal.expect_clean_exit()


def repeat_records(times):
    """The recording's samples, again and again after its other records."""
    data = pathlib.Path("perf.data").read_bytes()
    start, size = struct.unpack_from("QQ", data, 40)
    at, samples = start, b""
    while at < start + size:
        kind, _, length = struct.unpack_from("IHH", data, at)
        samples += data[at : at + length] if kind == 9 else b""
        at += length
    growth = times * len(samples)
    table_end = at + 16 * int.from_bytes(data[72:104], sys.byteorder).bit_count()
    with open("perf.data", "wb") as out:
        out.write(data[:48] + struct.pack("Q", size + growth) + data[56:at])
        out.writelines([samples] * times)
        for offset, length in struct.iter_unpack("QQ", data[at:table_end]):
            out.write(struct.pack("QQ", offset + growth, length))
        out.write(data[table_end:])


@pytest.mark.heavy
def test_the_browser_reads_a_large_recordings_threads_and_instructions_when_asked():
    build("-g")
    reperf("record", *DWARF, "./stacks")
    size = pathlib.Path("perf.data").stat().st_size
    repeat_records(600_000_000 // size)
    assert pathlib.Path("perf.data").stat().st_size > 512 << 20

    def samples_in_leaf(*words):
        table = reperf("report", "-n", "-g", "none", "--no-children", "--sort", "sym", *words)
        return re.search(r"(\d+) +\[\.\] leaf", table.stdout)[1]

    samples = samples_in_leaf()
    with in_terminal("report", "--no-inline", "--jobs", "1") as terminal:
        # These keys come while it still reads, unless the machine is very fast.
        terminal.expect("'cpu-clock:u'", early=True)
        terminal.press("/", "^leaf$", "Enter")
        terminal.expect(f" {samples} ")
        terminal.press("a")
        assert f"leaf in stacks: {samples} samples" in terminal.expect("sink * 31")
        terminal.press("q", "t")
        terminal.expect("The threads with samples")
        terminal.press("Enter")
        zoomed = terminal.expect(", thread stacks (")
        own = samples_in_leaf("--tid", re.search(r"thread stacks \((\d+)", zoomed)[1])
        assert own != samples and f" {own} " in zoomed
        terminal.press("a")
        assert f"leaf in stacks: {own} samples" in terminal.expect("sink * 31")
        terminal.press("q", "g", "sym", "Enter")
        assert f" {own} " in terminal.expect("Shared Object", present=False)
        terminal.press("Left")
        assert f" {samples} " in terminal.expect(", thread stacks (", present=False)
        pathlib.Path("perf.data").unlink()
        terminal.press("t")
        terminal.expect("it is gone or replaced")
        terminal.press("q")
        terminal.expect_clean_exit()


def test_an_interrupt_restores_the_terminal_and_an_empty_recording_says_so():
    pathlib.Path("perf.data").write_bytes(construct.file(construct.ROUND))
    with in_terminal("report") as terminal:
        terminal.expect("There are no samples")
        terminal.press("Enter", "a", "d", "t", "Enter", "End", "e", "C-c")
        terminal.expect_clean_exit(1)


def test_options_that_shape_the_text_give_text_on_a_terminal():
    reperf("record", "-e", "cpu-clock:u", SPLIT, 50)
    with in_terminal("report", "--sort", "comm") as terminal:
        assert "# Overhead" in terminal.expect("status 0")
    assert "needs a terminal" in refusal("report", "--tui")


def test_top_shows_a_running_process_in_the_browser():
    with started(WORKLOAD, "spin", 60000) as target, in_terminal(
        "top", "-g", "-d", "0.1", "-p", target.pid
    ) as terminal:
        assert "0 lost" in terminal.expect("[.] spin_steps")
        terminal.press("/", "spin_steps", "Enter", "a")
        terminal.expect("spin_steps in workload")
        terminal.press("q", "q")
        terminal.expect_clean_exit()


def test_top_prints_tables_in_which_old_samples_fade():
    script = f"{WORKLOAD} spin 100; {SPLIT} 600; sleep 0.1"
    tables = reperf(
        "top", "-d", "0.01", "-F", "1000", "-e", "cpu-clock:u", "sh", "-c", script
    ).stdout.split("\n\n")[:-1]
    assert any("spin_steps" in table for table in tables) and "spin_steps" not in tables[-1]
    (whole,) = reperf("top", "-d", "1000", "-e", "cpu-clock:u", SPLIT, 400).stdout.split("\n\n")[
        :-1
    ]
    assert float(re.search(r"([\d.]+)% .*example::sixty", whole)[1]) == pytest.approx(60, abs=6)


@needs_cpus
def test_top_watches_the_whole_machine_until_it_is_interrupted():
    with started(WORKLOAD, "spin", 60000), started(REPERF, "top", "-d", "0.1") as top:
        next(line for line in top.stdout if "spin_steps" in line)
        top.send_signal(signal.SIGINT)
        finish(top)


def test_annotate_has_objdumps_instructions_and_the_reports_samples():
    build("-g")
    reperf("record", "-e", "cpu-clock:u", "./stacks")
    text = reperf("annotate", "leaf", "-n").stdout
    lines = re.findall(r"^ *(\d+) : (.) +(\w+): (.) (.*)", text, re.M)
    listing = run("objdump", "--disassemble=leaf", "--no-show-raw-insn", "stacks").stdout
    assert [line[2] for line in lines] == re.findall(r"^ +(\w+):\t", listing, re.M)
    assert sum(int(line[0]) for line in lines) == samples_by("sym")["leaf"]
    targets = {re.search(r"0x(\w+) <", line[4])[1] for line in lines if line[3] in "^v"}
    assert targets == {line[2] for line in lines if line[1] == ">"} != set()
    assert "<clock_gettime@plt>" in text and re.search(r"stacks.c:\d+ .*sink \* 31", text)
    assert (
        "no sample is in" in refusal("annotate", "nothing")
        and "leaf in stacks" in reperf("annotate").stdout
    )


def test_annotate_reads_arm64_code():
    os.symlink(lab_recording("support/work-arm64"), "work")
    start = int(
        re.search(r"(\w+) +\d+ FUNC .* hot_three", run("readelf", "-sW", "work").stdout)[1], 16
    )
    pathlib.Path("perf.data").write_bytes(
        construct.file(construct.mapping(0, 1 << 20, "/work") + construct.sample(1, start + 4))
    )
    text = reperf("annotate", "--symfs", ".", "hot_three").stdout
    assert f"100.00 :   {start + 4:6x}:" in text and re.search(r"\^ b\.\w+ +#0x\w+ <\+0x", text)


def write_profile(name, counts, base):
    """The functions lie elsewhere in each, as after a rebuild."""
    os.makedirs("tmp", exist_ok=True)
    with open("tmp/perf-77.map", "a") as symbols:
        symbols.writelines(
            f"{base + index:x} 1 {function}\n" for index, function in enumerate(counts)
        )
    samples = [
        construct.sample(1, base + index, period=10**6) * count
        for index, count in enumerate(counts.values())
    ]
    pathlib.Path(name).write_bytes(
        construct.file(construct.mapping(0x1000, 0x1000, "//anon") + b"".join(samples))
    )


def test_diff_matches_by_name_and_marks_noise():
    write_profile("perf.data.old", {"grows": 200, "steady": 500, "gone": 300}, 0x1000)
    write_profile("perf.data", {"new": 90, "steady": 510, "grows": 400}, 0x1800)
    assert reperf("diff", "--symfs", ".", "-s", "sym").stdout.splitlines()[3:-1] == [
        "# Baseline  Delta Abs  Symbol      Time (ms)     Time",
        "# ........  .........  ..........  .........  .......",
        "#",
        "    30.00%    -30.00%  [.] gone       -300.0  -100.0%",
        "    20.00%    +20.00%  [.] grows      +200.0  +100.0%",
        "               +9.00%  [.] new         +90.0      new",
        "    50.00%     +1.00%  [.] steady      +10.0    +2.0%  (noise)",
    ]


def compared(before, after, *words):
    """The line of totals, and the cells of each function's row."""
    pathlib.Path("tmp/perf-77.map").unlink(missing_ok=True)
    write_profile("perf.data.old", before, 0x1000)
    write_profile("perf.data", after, 0x1800)
    lines = reperf("diff", "--symfs", ".", "-s", "sym", "-t", ";", *words).stdout.splitlines()
    rows = [line.split(";") for line in lines if line and line[0] != "#"]
    return lines[1], {row[2][4:]: row[1:2] + row[3:] for row in rows}


def test_diff_tests_each_figure_that_it_shows():
    total, rows = compared({"a": 600, "b": 400}, {"a": 1200, "b": 800})
    assert total.endswith(
        "1000.0 ms in 1000 samples before, 2000.0 ms in 2000 samples after: +100.00%"
    )
    assert rows["a"] == ["+0.00%", "(share: noise)", "+600.0", "+100.0%"]
    _, rows = compared({"a": 600, "b": 400}, {"a": 1200, "b": 800}, "-c", "ratio")
    assert rows["a"] == ["2.000000", "", "+600.0", "+100.0%"]
    _, rows = compared({"a": 500, "b": 500}, {"a": 497, "b": 130})
    assert rows["a"] == ["+29.27%", "(time: noise)", "-3.0", "-0.6%"]
    _, rows = compared({"a": 500, "b": 500}, {"a": 497, "b": 130}, "-c", "ratio")
    assert (rows["a"][:2], rows["b"][:2]) == (["0.994000", "(noise)"], ["0.260000", ""])


def test_diff_has_perfs_figures():
    for _ in range(2):
        reperf("record", "-e", "cpu-clock:u", SPLIT, 200)
    # perf leaves out a change of less than a hundredth of a percent.
    row = r"([\d.]+)% +(?:([+-][\d.]+)% +)?split +\[\.\] example::(sixty|thirty|ten)\b"
    ours, theirs = (
        {
            name: (float(baseline), float(change or 0))
            for baseline, change, name in re.findall(row, tool("diff").stdout)
        }
        for tool in (reperf, perf)
    )
    assert ours.keys() == theirs.keys() == {"sixty", "thirty", "ten"}
    for name, (baseline, change) in theirs.items():
        assert ours[name] == (baseline, change or pytest.approx(0, abs=0.011))
