"""The page of a wall-clock profile."""

import json

import browser
from harness import *

# The colour in the middle of the first track's strip, at a share of its width.
TRACK_COLOUR = """(() => {{
    const canvas = document.getElementById("tracks");
    const pixel = canvas.getContext("2d").getImageData({} * canvas.width, 21, 1, 1).data;
    return [...pixel].slice(0, 3);
}})()"""


def millis(text):
    number, unit = re.search(r"([\d.]+) (m?s|µs)", text).groups()
    return float(number) * {"s": 1000, "ms": 1, "µs": 0.001}[unit]


@needs_events
def test_a_range_counts_the_part_of_a_wait_that_lies_inside_it():
    needs_program("chromium")
    needs_program("gcc")
    run("gcc", "-O1", "-pthread", ROOT / "tests/workloads/family.c", "-o", "family")
    reperf("record", "--wall", "./family", "spin=60", "sleep=500", "thread=60")
    # States do not depend on the frames that are shown.
    for keys in ("sym", "dso"):
        reperf("export", "--sort", keys, "-o", f"{keys}.html")
    with browser.page(pathlib.Path("dso.html")) as page:
        legend = page.text("#legend")
        assert millis(legend.split("Running")[1]) == pytest.approx(120, rel=0.5)
        assert millis(legend.split("Sleeping")[1]) > 495
        assert page.evaluate(TRACK_COLOUR.format(0.5)) in ([86, 180, 233], [195, 217, 232])

    with browser.page(pathlib.Path("sym.html")) as page:
        whole = page.evaluate("JSON.parse(data.textContent).nanos") / 1e6
        page.drag("#timeline", (0.404, 9), (0.596, 9))
        assert millis(page.text("#summary")) == pytest.approx(whole / 5, rel=0.01)
        report = reperf("report", "--json", *page.text("#time-option").split()).stdout
        nanos = sum(row["period"] for row in json.loads(report)["events"][0]["rows"])
        assert nanos / 1e6 == pytest.approx(whole / 5, rel=0.001)
        assert "Running" not in page.text("#legend")
        assert re.match(r"100.00%\s+100.00%.*\[sleeping", page.text("#functions tbody tr"), re.S)
        page.click("#reset")
        page.drag("#tracks", (0.5, 48))
        assert millis(page.text("#legend").split("Running")[1]) == pytest.approx(60, rel=0.5)
        assert re.fullmatch(r"family \(\d+\)", page.text("#thread"))
