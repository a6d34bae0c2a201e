"""Flame graphs as SVG, and exports that have nothing to show."""

import json
from typing import NamedTuple
from xml.etree import ElementTree

import construct
import construct_details
import pytest
from construct_exits import Exits, every_phase
from construct_profiles import SYMFS, Profiles
from construct_traces import Trace, Tracepoint
from harness import *

SVG = "{http://www.w3.org/2000/svg}"
FORMATS = ["html", "folded", "pprof", "firefox", "svg", "perfetto"]


class Box(NamedTuple):
    tooltip: str
    x: float
    y: float
    width: float
    fill: str


def picture(path):
    """Its lines of text, and its boxes by name."""
    root = ElementTree.parse(path).getroot()
    assert {each.tag[len(SVG) :] for each in root.iter()} == set(
        "svg title style rect text g".split()
    )
    assert not re.search(r"url\(|@import", root.find(SVG + "style").text)
    boxes = collections.defaultdict(list)
    for group in root.iter(SVG + "g"):
        tooltip, rect = group[0].text, group[1].attrib
        sizes = (float(rect[name]) for name in ("x", "y", "width"))
        boxes[re.split(r" \(|: ", tooltip)[0]].append(Box(tooltip, *sizes, rect["fill"]))
    return [text.text for text in root.findall(SVG + "text")], boxes


def test_a_flame_graph_has_its_figures_and_the_same_bytes_each_time():
    Profiles().write("perf.data", {"main|zeta": 60, "main|alpha|leaf": 30, "main": 10})
    reperf("export", *SYMFS, "-o", "x.svg", "--jobs", "1")
    lines, boxes = picture("x.svg")
    assert lines[:2] == ["cpu-clock:HG: 100.0 ms in 100 samples", "app in perf.data"]
    (main,), (alpha,), (zeta,), (leaf,) = (boxes[name] for name in "main alpha zeta leaf".split())
    assert zeta.tooltip.endswith(": 60.00%, 60.0 ms in 60 samples")
    assert zeta.width / main.width == pytest.approx(0.6, abs=0.01) and alpha.x == leaf.x == main.x
    assert zeta.x == pytest.approx(alpha.x + alpha.width, abs=1)
    assert leaf.y < alpha.y == zeta.y < main.y < boxes["app"][0].y < boxes["all"][0].y
    os.utime("perf.data", (0, 0))
    again = reperf("export", *SYMFS, "--format", "svg", "--jobs", "4").stdout
    assert again == pathlib.Path("x.svg").read_text()
    reperf("export", *SYMFS, "-o", "x.svg", "-S", "leaf", "-s", "sym")
    lines, boxes = picture("x.svg")
    assert lines[1].endswith("filtered to 30.0% of the whole") and "app" not in boxes


def test_any_name_stays_text_in_the_picture():
    nasty = "</text><script>&amp;\"'\x1b]]>\ufffe\uffff\udcff"
    Profiles().write("<&.data", {f"{nasty}|{'日本' * 5000}": 1})
    reperf("export", *SYMFS, "-i", "<&.data", "-o", "x.svg")
    lines, boxes = picture("x.svg")
    assert "</text><script>&amp;\"'\\x1b]]>\ufffd\ufffd\\xff" in boxes and "<&.data" in lines[1]
    assert "日本" * 59 + "日…" in boxes


def test_a_huge_profile_gives_a_small_picture():
    stacks = {"|".join(f"f{branch}_{depth}" for depth in range(9)): 1 for branch in range(500)}
    Profiles().write("perf.data", stacks | {"|".join(["deep"] * 300): 20})
    reperf("export", *SYMFS, "--max-stack", "400", "-o", "x.svg")
    lines, boxes = picture("x.svg")
    assert sum(map(len, boxes.values())) == 4001 and os.path.getsize("x.svg") < 10**6
    assert lines[-1].endswith("not drawn: 627 narrow frames and 174 frames above row 128.")


def test_a_comparison_shows_what_grew_and_what_has_gone():
    profiles = Profiles()
    profiles.write("old", {"main|grows": 100, "main|steady": 100, "main|gone": 50})
    profiles.write("new", {"main|grows": 200, "main|steady": 103, "main|fresh": 72})
    reperf("diff", *SYMFS, "old", "new", "--svg", "x.svg")
    lines, boxes = picture("x.svg")
    assert lines[0] == "cpu-clock:HG: +50.0%" and "After: 375.0 ms in 375 samples (new)" in lines
    swatches = ElementTree.parse("x.svg").getroot().findall(SVG + "rect")[1:]
    legend = dict(zip(lines[2:], (swatch.get("fill") for swatch in swatches)))
    fills = {name: [box.fill for box in boxes[name]] for name in "gone fresh grows steady".split()}
    assert fills == {
        "gone": [legend["gone"]],
        "fresh": [legend["new"]],
        "grows": [legend["doubled"]] * 2,
        "steady": [legend["within noise"]] * 2,
    }
    assert "+100.0%; 100.0 ms in 100 samples before, 200.0 ms" in boxes["grows"][0].tooltip
    reperf("diff", *SYMFS, "old", "new", "-o", "y.svg")
    assert pathlib.Path("y.svg").read_bytes() == pathlib.Path("x.svg").read_bytes()


def test_exits_are_drawn_under_their_vm():
    pathlib.Path("exits").write_bytes(every_phase(Exits()).file())
    reperf("kvm", "-i", "exits", "export", "-o", "x.svg")
    _, boxes = picture("x.svg")
    assert "4.0 ms" in boxes["[waiting for a CPU]"][0].tooltip and "EPT_MISCONFIG" in boxes


def test_an_export_without_samples_names_the_cause_and_keeps_the_earlier_file():
    Profiles().write("perf.data", {"main": 3})
    pathlib.Path("empty").write_bytes(construct.file(construct.ROUND))
    pathlib.Path("exits").write_bytes(every_phase(Exits()).file())
    points = [Tracepoint("a:hit", {}), Tracepoint("a:never", {})]
    trace = Trace(points)
    trace.hit("hit", 5)
    pathlib.Path("two").write_bytes(trace.file())
    pathlib.Path("out").write_text("earlier")
    before = sorted(os.listdir())
    for name in FORMATS:
        export = ["export", "--format", name]
        assert "none was recorded\n  Record for longer" in refusal(*export, "-i", "empty", "-oout")
        filtered = reperf(*export, "--comms", "other", "--tid", "77", status=1)
        assert "none of its 3 passes --comms and --tid" in filtered.stderr and not filtered.stdout
        assert "passes --tid" in refusal("kvm", "-i", "exits", *export, "--tid", "9", "-o", "new")
    for name in ("folded", "firefox", "svg"):
        assert "'a:never' has no samples\n  It has samples of a:hit" in refusal(
            "export", "--format", name, "-i", "two", "-e", "a:never", "-o", "out"
        )
    pair = ["latency", "-i", "two", "--begin", "a:hit", "--end", "a:never"]
    assert "nothing was timed" in refusal(*pair, "-o", "new.pftrace")
    assert sorted(os.listdir()) == before and pathlib.Path("out").read_text() == "earlier"


def test_firefoxs_interval_is_the_usual_gap_where_the_event_is_no_clock():
    times = [1, 3, 5, 7, 100]
    samples = b"".join(construct.sample(time * 10**6, 0x1000, period=77) for time in times)
    attr = construct_details.attr(construct.SAMPLE_TYPE)
    pathlib.Path("perf.data").write_bytes(construct.file(samples, attr))
    assert json.loads(reperf("export", "--format", "firefox").stdout)["meta"]["interval"] == 2
