"""annotate's options, and the browser's searching, regrouping and view of the code."""

import construct
import pytest
from harness import *
from terminal import in_terminal

SOURCE = """\
struct Table { int operator[](int); };
volatile int sink;

// Looks one up.
int Table::operator[](int index)
{
  return sink + index;
}

int main() {
  for (int round = 0; round < 9; ++round)
    sink = Table()[round];
}
"""
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 only")


def addresses(function):
    listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", "table").stdout
    return [int(each, 16) for each in re.findall(r"^ +(\w+):\t", listing, re.M)]


@pytest.fixture
def code():
    """Samples in main: 3 of period 1, and 1 of period 9. In the operator: 4 of period 1."""
    os.mkdir("src")
    pathlib.Path("src/table.cpp").write_text(SOURCE)
    run("g++", "-g", "src/table.cpp", "-o", "table")
    main, operator = addresses("main"), addresses("_ZN5TableixEi")
    build_id = bytes.fromhex(reperf("buildid-list", "-i", "table").stdout)
    records = (
        construct.mapping(0, 1 << 20, os.path.abspath("table"), build_id)
        + construct.sample(10**8, main[1]) * 3
        + construct.sample(2 * 10**8, main[3], period=9)
        + construct.sample(3 * 10**8, operator[2]) * 4
    )
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    return main, operator


def annotated(*words):
    return reperf("annotate", *words).stdout


def figures(*words):
    return re.findall(r"^ *((?!0\.00)[\d.]+) : ", annotated("main", *words), re.M)


def cursor_line(terminal, text):
    def shown():
        screen = terminal.tmux("capture-pane", "-pe")
        return any(re.search(r"[\[;]7m", line) and text in line for line in screen.splitlines())

    try:
        wait_until(shown)
    except AssertionError:
        raise AssertionError(f"the cursor is not on {text!r}:\n{terminal.screen()}") from None


def test_percentages_colours_and_summaries(code):
    assert figures() == figures("--percent-type", "local-period") == ["25.00", "75.00"]
    assert figures("--percent-type", "global-period") == ["18.75", "56.25"]
    assert figures("--percent-type", "local-hits") == ["75.00", "25.00"]
    assert figures("--percent-type", "global-hits") == ["37.50", "12.50"]
    assert "local-hits" in refusal("annotate", "--percent-type", "local")
    assert "\x1b[31m   75.00\x1b[m" in annotated("--stdio-color", "always")
    assert "\x1b" not in annotated() + annotated("--stdio-color", "never")
    assert re.match(
        r".*operator\[\]:\n +100\.00 : table\.cpp:6 ", annotated("-l", "Table::operator[]")
    )
    assert "PERF_RECORD_SAMPLE" in annotated("-D")
    assert annotated("--objdump", "/nowhere") == annotated()


@on_x86
def test_the_forms_of_instructions(code):
    assert "%rsp, %rbp" in annotated() and "rbp, rsp" in annotated("-M", "intel")
    assert re.search(r"48 89 e5 +mov", annotated("--asm-raw")) and "48 89" not in annotated()
    compact = annotated("--stdio2", "main")
    assert compact.startswith("Samples: 4 of event") and f"main() {os.getcwd()}/table\n" in compact
    assert re.search(r"→ callq +Table::operator\[\]\n", compact) and "0.00" not in compact
    targets = set(re.findall(r"[↑↓] j\w+ +(\w+)\n", compact))
    assert targets == set(re.findall(r" (\w+): ", compact.split("Percent")[1])) != set()
    assert {code[0][0] + int(each, 16) for each in targets} < set(code[0])


def test_source_is_found_and_only_regular_files_are_read(code):
    whole = annotated()
    assert re.search(r":4  // Looks one up.\n.*:5  int Table.*\n.*table.cpp:6  {\n", whole)
    assert "table.cpp" not in annotated("--no-source") and annotated("--source") == whole
    assert f": {os.getcwd()}/src/table.cpp:7  return" in annotated("-P")
    os.rename("src", "moved")
    pathlib.Path("moved/table.cpp").write_text(SOURCE.replace("\n", "\r\n"), encoding="utf-16")
    assert annotated("--prefix", "moved", "--prefix-strip", 99) == whole
    assert "sink" not in annotated("--prefix", "moved")
    os.mkdir("src")
    os.mkfifo("src/table.cpp")
    assert "table.cpp:7\n" in annotated()
    os.unlink("src/table.cpp")
    pathlib.Path("src/table.cpp").write_text(SOURCE)
    os.truncate("src/table.cpp", 17 << 20)
    assert "sink" not in annotated()


def test_missing_code_and_warnings(code):
    os.unlink("table")
    assert "not available" in refusal("annotate")
    skipped = reperf("annotate", "--skip-missing")
    assert skipped.stdout == "" and "table" in skipped.stderr
    assert reperf("annotate", "--skip-missing", "-q").stderr == ""
    assert "needs a terminal" in refusal("annotate", "--tui")


@needs_events
def test_events_side_by_side():
    reperf("record", "-e", "cpu-clock:u,task-clock:u,cs:u", WORKLOAD, "spin", 30)

    def columns(*words):
        text = annotated("spin_steps", "-n", *words)
        rows = [row.split() for row in re.findall(r"^ +(\d[\d ]*) : ", text, re.M)]
        return [sum(map(int, column)) for column in zip(*rows)]

    first, second = map(int, re.findall(r": (\d+) samples", annotated("spin_steps")))
    assert columns("--group") == [first, second, 0]
    assert columns("--group", "--skip-empty") == [first, second]


@on_x86
def test_annotate_opens_the_code_on_a_terminal(code):
    main, operator = code
    with in_terminal("annotate") as terminal:
        terminal.expect("main in table: 4 samples")
        for keys, text in [
            ([], "75.00"),
            (["Tab"], "25.00"),
            (["BTab"], "75.00"),
            (["/", "q+ +0x.*<Table", "Enter"], "callq"),
            (["Enter"], f"{operator[0]:x}:"),
            (["H"], "100.00"),
            (["?", "ret[q]", "Enter"], "retq"),
            (["Enter"], "callq"),
            (["/", "jle", "Enter", "Enter"], ": > "),
            (["Left"], "jle"),
            (["/", "sink = ", "Enter", "n"], "Table()[round]"),
            (["H", "t"], "       1 :"),
            (["t", "t", "p"], "56.25"),
        ]:
            terminal.press(*keys, "0")
            cursor_line(terminal, text)
        terminal.press("s")
        terminal.expect("table.cpp", present=False)
        terminal.press("/", "(((", "Enter")
        terminal.expect("No line has '((('. It is not a whole regular expression")
        terminal.press("Left")
        terminal.expect("[.] Table::operator[]")
        terminal.press("q")
        terminal.expect_clean_exit()


def test_the_browser_searches_regroups_and_wraps(code):
    with in_terminal("report", "--no-source") as terminal:
        terminal.expect("[.] main")
        for pattern, found, gone in [
            ("operator[]", "[.] Table::operator[]", "main"),
            ("^(x|ma.n)$", "[.] main", "Table"),
            ("(ma", "not a whole regular expression", "main"),
            ("a{999}{999}{999}", "too many repeats", "main"),
        ]:
            terminal.press("/", "C-u", pattern, "Enter")
            terminal.expect(f"matching '{pattern}'")
            assert gone not in terminal.expect(found)
        terminal.press("Left", "g", "srcl", "Tab", "Enter")
        assert re.search(r"25.00% +4 +table.cpp:6", terminal.expect("Source:Line"))
        terminal.press("g", "time,sym", "Enter")
        assert re.search(r"18.75% +3 +0.100000 +\[.\] main", terminal.expect("0.300000"))
        terminal.press("a")
        assert "table.cpp" not in terminal.expect("main in table: 1 sample ")
        terminal.press("q", "g", "cgroup", "Enter")
        terminal.tmux("resize-window", "-x", 36, "-y", 16)
        wait_until(
            lambda: "Record again with --all-cgroups." in " ".join(terminal.screen().split())
        )
        terminal.expect("[.] main")
        os.rename("perf.data", "moved.data")
        terminal.press("g", "srcfile", "Enter")
        terminal.expect("replaced")


def test_the_browser_shows_a_hierarchy_and_fields(code):
    with in_terminal("report", "--tui", "-H", "-s", "dso,sym") as terminal:
        screen = terminal.expect("Shared Object / Symbol")
        assert re.search(r"- +100.00% +8  table\n +75.00% +4    \[.\] main\n", screen)
        terminal.press("Enter")
        assert "+  100.00%" in terminal.expect("main", present=False)
    os.unlink("tmux")
    with in_terminal("report", "--tui", "-F", "period,sym") as terminal:
        assert re.search(r"\n +12  .*main\n +4  .*Table", terminal.expect("Period"))
