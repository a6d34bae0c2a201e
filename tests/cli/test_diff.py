"""The options of `diff`."""

import json

import construct
import construct_details as details
import pytest
from construct_details import Branch
from construct_profiles import SYMFS, Profiles
from harness import *


@pytest.fixture
def three():
    profiles = Profiles()
    profiles.write("a", {"aa": 50, "bb": 30, "cc": 20})
    profiles.write("b", {"aa": 40, "bb": 90, "dd": 70})
    profiles.write("c", {"aa": 10, "cc": 80, "ee": 10})


def table(*words, tool=reperf):
    """The cells by heading, for each function in order."""
    lines = tool("diff", *SYMFS, "-s", "sym", "-t", ";", *words).stdout.splitlines()
    headings, *rows = (
        [cell.strip("# ") for cell in line.split(";")] for line in lines if ";" in line
    )
    rows = [dict(zip(headings, row)) for row in rows]
    return {row["Symbol"][4:]: row for row in rows}


def column(heading, *words):
    return [(name, row[heading]) for name, row in table(*words).items()]


def test_many_files_have_columns_of_their_own_and_any_of_them_orders(three):
    first = [("dd", "+35.00%"), ("aa", "-30.00%"), ("cc", "-20.00%"), ("bb", "+15.00%")]
    assert column("Delta Abs/1", "a", "b", "c") == first + [("ee", "")]
    second = [("cc", "+60.00%"), ("ee", "+10.00%"), ("bb", "-30.00%"), ("aa", "-40.00%")]
    assert column("Delta/2", "-cdelta", "-o2", "a", "b", "c") == second + [("dd", "")]
    baseline = [("aa", "50.00%"), ("bb", "30.00%"), ("cc", "20.00%")]
    assert column("Baseline/0", "-b", "--order", "0", "a", "b", "c") == baseline
    text = reperf("diff", *SYMFS, "a", "b", "c").stdout
    assert "#  [0] a (Baseline)\n#  [1] b \n#  [2] c \n" in text and "(time: noise/1)" in text
    assert "# Total/1: 100.0 ms in 100 samples before, 200.0 ms in 200 samples after" in text
    assert "#  [1] b \n" in reperf("diff", "-v", *SYMFS, "a", "b").stdout


@pytest.mark.parametrize(
    "measure, heading, figure, formula",
    [
        ("wdiff:2,-3", "Weighted diff", "-220000000", "(40000000 * -3) - (50000000 * 2)"),
        ("ratio", "Ratio", "0.800000", "40000000 / 50000000"),
        (
            "delta",
            "Delta",
            "-30.00%",
            "(40000000 * 100 / 200000000) - (50000000 * 100 / 100000000)",
        ),
    ],
)
def test_periods_and_formulas_are_perfs(three, measure, heading, figure, formula):
    words = ["-pF", "-c", measure, "a", "b"]
    row = table(*words)["aa"]
    own = {"Base period": "50000000", heading: figure, "Formula": formula, "Period": "40000000"}
    assert list(row.items())[1:5] == list(own.items())
    (theirs,) = (
        line.split(";")
        for line in perf("diff", "-t;", "-s", "comm", *words).stdout.splitlines()[-1:]
    )
    whole = reperf("diff", "-qt;", "-s", "comm", *words).stdout.split(";")
    assert [cell.strip() for cell in theirs[3:5]] == whole[3:5]


def test_filters_and_their_percentages(three):
    chosen = ["-S", "aa,bb", "-C", "app", "-o0", "a", "b"]
    assert column("Baseline", *chosen) == [("aa", "50.00%"), ("bb", "30.00%")]
    assert column("Baseline", "--percentage", "relative", *chosen)[0] == ("aa", "62.50%")
    assert "passes --comms" in refusal("diff", "-C", "other", "a", "b")
    parts = table("-p", "--time", "0,0.0105:0.1905,", "a", "b")
    assert (parts["aa"]["Base period"], parts["dd"]["Period"]) == ("10000000", "10000000")
    assert table("-p", "--time", "0,0.0105:", "a", "b")["dd"]["Period"] == "70000000"
    dump = reperf("diff", "-D", "a", "b").stdout
    assert dump.count("PERF_RECORD_SAMPLE") == 300


def test_json_has_every_figure(three):
    words = ["--json", "-F", "-c", "wdiff:3,1", "-s", "sym", "a", "b", "c"]
    result = json.loads(reperf("diff", *SYMFS, *words).stdout)
    (event,) = result["events"]
    assert result["files"] == ["a", "b", "c"] and event["baseline"]["samples"] == 100
    assert [(side["file"], side["period"], side["unit"]) for side in event["compared"]] == [
        (1, 200_000_000, "ns"),
        (2, 100_000_000, "ns"),
    ]
    rows = {row["keys"]["symbol"]: row for row in event["rows"]}
    assert list(rows) == ["dd", "bb", "cc", "aa", "ee"]
    assert rows["aa"]["baseline"] == {"period": 50_000_000, "percent": 50}
    assert rows["aa"]["compared"][0] == {
        "file": 1,
        "period": 40_000_000,
        "percent": 20,
        "delta": -30,
        "ratio": 0.8,
        "wdiff": -110_000_000,
        "formula": "(40000000 * 1) - (50000000 * 3)",
        "delta_is_noise": False,
        "ratio_is_noise": True,
    }
    assert rows["ee"]["compared"][1]["ratio"] is None


@needs_events
def test_many_files_of_counts():
    reperf("stat", "record", "-o", "a", "-e", "page-faults:u", "true")
    tables = json.loads(reperf("diff", "--json", "a", "a", "a").stdout)["counts"]
    assert [(rows[0]["event"], rows[0]["delta"]) for rows in tables] == [("page-faults:u", 0)] * 2
    assert reperf("diff", "a", "a", "a").stdout.count("# a against a\n") == 2
    assert "-c wdiff does not go with files of counts" in refusal("diff", "-cwdiff:1,1", "a", "a")


@pytest.fixture
def branches():
    """`hot` gets slower, `warm` faster, and the path through `rare` moves to `fresh`."""
    profiles = Profiles()
    hot, warm, rare, fresh = (profiles.address(name) for name in ("hot", "warm", "rare", "fresh"))
    profiles.write_map()
    for name, cycles, other in (("a", 10, rare), ("b", 30, fresh)):
        records = construct.mapping(0x1000, 0x1000, "//anon")
        for index in range(8):
            path = [
                Branch(hot + 9, warm, cycles=cycles + 2 * (index % 2)),
                Branch(warm + 5, hot + 1, cycles=50 - cycles),
                Branch(hot + 12, warm + 2),
            ]
            records += details.branch_sample(index, hot + index, path)
        path = [Branch(other + 3, hot, cycles=7), Branch(hot, other)]
        records += details.branch_sample(9, warm, path) * 2
        attr = details.attr(details.HEAD | details.BRANCH_STACK, details.ANY_BRANCH)
        pathlib.Path(name).write_bytes(construct.file(records, attr))


def test_the_cycles_of_blocks(branches):
    def rows(*words):
        lines = reperf("diff", *SYMFS, "-qt;", "-c", "cycles", *words, "a", "b").stdout.splitlines()
        return [line.split(";")[:-2] for line in lines if line]

    assert rows("--jobs", "3") == [
        ["80.00%", "[hot+0x1 -> hot+0x9]   20"],
        ["20.00%", "[warm+0x2 -> warm+0x5]  -20"],
        ["0.00%", "[rare+0x0 -> rare+0x3] gone"],
        ["", "[fresh+0x0 -> fresh+0x3]  new"],
    ]
    assert rows("--cycles-hist", "-S", "hot") == [
        ["80.00%", "[hot+0x1 -> hot+0x9]   20", "±   2.7% █▁█▁▁▁▁▁"]
    ]
    assert len(rows("-b")) == 3


def test_hot_streams(branches):
    text = re.sub(r"\s+", " ", reperf("diff", *SYMFS, "--stream", "a", "b").stdout)
    _, matched, old, new = re.split(r"\[ .*? \]", text)
    assert "cycles: 51, hits: 80.00% cycles: 51, hits: 80.00%" in matched
    assert "warm+0x0 warm+0x0 hot+0x9 hot+0x9 hot+0x1" in matched
    assert "hits: 20.00%" in old and "rare+0x3" in old and "fresh" not in old and "fresh+0x3" in new


def test_mistakes_are_refused(three):
    for words, cause in [
        ("-c wdiff a b", "wdiff:W1,W2"),
        ("-c ratio:1,2 a b", "only wdiff"),
        ("-o 2 a b", "from 0 to 1"),
        ("-o x.png a b", "ends in .svg"),
        ("a b x.svg", "put --svg before it"),
        ("--svg x.svg a b c", "compares two recordings"),
        ("--html x.html -p a b", "--period does not go with --html"),
        ("--svg x.svg --percentage relative a b", "--percentage does not go with --svg"),
        ("--html x.html -c wdiff:1,2 a b", "-c wdiff does not go with --html"),
        ("--json -t, a b", "exclude each other"),
        ("--cycles-hist a b", "Add -c cycles"),
        ("--stream a b", "record -b"),
        ("--time 0,1:0,1 a b c", "2 parts for 3 files"),
    ]:
        assert cause in refusal("diff", *words.split())
    assert sorted(os.listdir()) == ["a", "b", "c", "tmp"]
