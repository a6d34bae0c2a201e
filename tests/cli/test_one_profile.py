"""All views are of one profile: they agree on functions, keys and losses."""

import gzip
import json
import struct

import construct
import pytest
from harness import *
from terminal import in_terminal

OVERLOADS = """
volatile double real = 1;
volatile long whole = 1;
__attribute__((noinline)) void f(double step) { for (int i = 0; i < 9; ++i) real = real / step; }
__attribute__((noinline)) void f(long step) { for (int i = 0; i < 9; ++i) whole = whole ^ step; }
int main() { f(1.5); f(3L); }
"""
MILLI = 10**6


def save(records):
    pathlib.Path("perf.data").write_bytes(construct.file(records))


def mapping_of(program):
    build_id = bytes.fromhex(reperf("buildid-list", "-i", program).stdout)
    return construct.mapping(0, 1 << 20, os.path.abspath(program), build_id)


def thread_sample(pid, tid, time, *chain):
    body = struct.pack(
        f"<QiiQQQ{len(chain) + 1}Q",
        chain[0],
        pid,
        tid,
        time,
        1,
        len(chain) + 1,
        construct.USER,
        *chain,
    )
    return construct.record(9, body, 2)


def thread_name(tid, name):
    body = struct.pack("<ii", construct.PID, tid) + construct.padded(name) + construct.trailer(0)
    return construct.record(3, body)


@pytest.fixture
def overloads():
    """30 samples in f(double), and 10 in f(long). Gives the address of each."""
    run("g++", "-O1", "-x", "c++", "-", "-o", "overloads", input=OVERLOADS)
    symbols = run("nm", "overloads").stdout
    real, whole = (int(re.search(rf"(\w+) T _Z1f{kind}", symbols)[1], 16) for kind in "dl")
    mapping = mapping_of("overloads")
    save(mapping + construct.sample(1, real) * 30 + construct.sample(2, whole) * 10)
    return real, whole


@pytest.fixture
def two_threads():
    """Options for a recording in which main calls small (16 bytes) and then large (256)."""
    os.mkdir("tmp")
    pathlib.Path("tmp/perf-77.map").write_text("1000 10 small\n1100 100 large\n1200 20 main\n")
    save(
        thread_name(77, "leader")
        + thread_name(78, "helper")
        + construct.mapping(0x1000, 0x1000, "//anon")
        + thread_sample(77, 77, 1010 * MILLI, 0x1000, 0x1204) * 2
        + thread_sample(77, 78, 1150 * MILLI, 0x1100, 0x1204) * 6
    )
    return ["--symfs", "."]


def rows(*words):
    text = reperf("report", "-q", "-n", "-g", "none", "--no-children", *words).stdout
    return [line.split()[1:] for line in text.splitlines() if line]


def test_each_overload_has_its_own_instructions(overloads):
    listings = reperf("annotate", "-n", "f").stdout.split("Samples | ")[1:]
    hit = [re.findall(r"^ +([1-9]\d*) : . +(\w+):", text, re.M) for text in listings]
    assert hit == [[("30", f"{overloads[0]:x}")], [("10", f"{overloads[1]:x}")]]
    assert "divsd" in listings[0] or os.uname().machine != "x86_64"
    reperf("export", "-o", "profile.pprof")
    assert all(name in gzip.open("profile.pprof").read() for name in (b"_Z1fd", b"_Z1fl"))


def test_the_browser_tells_overloads_apart(overloads):
    with in_terminal("report") as terminal:
        assert re.findall(r"(\d+) +overloads +\[\.\] f", terminal.expect("[.] f")) == ["30", "10"]
        terminal.press("Down", "a")
        assert f"{overloads[1]:x}:" in terminal.expect("f in overloads: 10 samples")


def test_the_keys_tgid_symbol_size_and_time(two_threads):
    assert rows("-s", "tgid", *two_threads) == [["8", "77:leader"]]
    assert rows("-s", "symbol_size,sym", *two_threads) == [
        ["6", "256", "[.]", "large"],
        ["2", "16", "[.]", "small"],
    ]
    assert rows("-s", "time", *two_threads) == [["6", "1.100000"], ["2", "1.000000"]]
    assert rows("-s", "time,overhead", "--time-quantum", "50ms", *two_threads) == [
        ["2", "1.000000"],
        ["6", "1.150000"],
    ]
    report = json.loads(
        reperf("report", "--json", "-s", "tgid,symbol_size,time", *two_threads).stdout
    )
    first = report["events"][0]["rows"][0]
    assert {"process": "leader", "pid": 77, "time_ns": 1100 * MILLI}.items() <= first.items()
    assert "--sort +time" in refusal("report", "--time-quantum", "1s")
    assert "length of time" in refusal("report", "-s", "time", "--time-quantum", "0")


@needs_events
@pytest.mark.parametrize("key", ["symbol_size", "time"])
def test_new_keys_have_perfs_figures(key):
    reperf("record", "-e", "cpu-clock:u", SPLIT, 300)
    ours, theirs = (samples_by(key, tool=tool) for tool in (reperf, perf))
    # perf adds columns of its own after a symbol's size, and gives some small symbols other sizes.
    heaviest = lambda found: {
        (name if isinstance(name, str) else name[0], samples)
        for name, samples in found.items()
        if samples > 20
    }
    assert heaviest(ours) == heaviest(theirs) != set()


def test_every_view_takes_the_sort_keys(two_threads):
    folded = lambda keys: reperf("export", "--format", "folded", "-s", keys, *two_threads).stdout
    assert folded("tgid,sym") == "77:leader;main;large 6\n77:leader;main;small 2\n"
    assert folded("time,comm") == "time 1.000000;leader 2\ntime 1.100000;helper 6\n"
    assert folded("dso") == "[JIT] tid 77 8\n"
    assert "main (symbol_size 32);large (symbol_size 256) 6" in folded("sym,symbol_size")
    assert (
        "77:leader" in reperf("export", "--format", "firefox", "-s", "+tgid", *two_threads).stdout
    )
    reperf("export", "-o", "profile.pprof", "-s", "+time", *two_threads)
    assert b"time_ns" in gzip.open("profile.pprof").read()
    compared = reperf("diff", "perf.data", "perf.data", "-q", "-s", "pid,symbol_size", *two_threads)
    assert [line.split()[:4] for line in compared.stdout.splitlines() if line] == [
        ["25.00%", "+0.00%", "77:leader", "16"],
        ["75.00%", "+0.00%", "78:helper", "256"],
    ]
    with in_terminal("report", "--tui", "-s", "pid,sym", *two_threads) as terminal:
        assert re.search(r"75.00% +6 +78:helper +\[\.\] large", terminal.expect("Pid:Command"))


def test_annotate_takes_the_sort_keys(overloads):
    assert ", tgid 77::77\n" in reperf("annotate", "--sort", "tgid").stdout


@needs_events
def test_top_takes_the_sort_keys():
    table = reperf("top", "-d", "1000", "-e", "cpu-clock:u", "-s", "cpu,comm", SPLIT, 100).stdout
    assert "CPU  Command" in table and re.search(r"% +\d+ +\d{3} +split", table)


def test_every_view_shows_losses(overloads):
    lost = construct.record(2, struct.pack("<QQ", 0, 9000) + construct.trailer(3))
    mapping = mapping_of("overloads")
    save(mapping + construct.sample(1, overloads[0]) * 10 + lost)
    for words, in_result in [
        (["report"], b"# Total Lost Samples: 9000"),
        (["report", "-q"], b""),
        (["report", "--json"], b'"lost_samples":9000'),
        (["script"], b""),
        (["annotate"], b"(the recording lost 9000)"),
        (["diff", "perf.data", "perf.data"], b"# Total Lost Samples: 9000 before, 9000 after"),
        (["export", "--format", "folded"], b""),
        (["export", "--format", "firefox"], b"(lost 9000 samples)"),
        (["export", "--format", "pprof"], b"lost 9000 samples"),
        (["export", "--format", "html"], b"lost 9000 samples"),
    ]:
        result = subprocess.run(
            [REPERF, *words], stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        output = gzip.decompress(result.stdout) if "pprof" in words else result.stdout
        assert in_result in output, words
        assert (b"lost 9000 samples" in result.stderr) == (words != ["report"]), words
    with in_terminal("report") as terminal:
        terminal.expect("9000 lost")
