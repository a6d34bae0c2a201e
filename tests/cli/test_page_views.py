"""Working in the page: links and history, choices, keys, narrow screens, exits and comparisons."""

import json
import struct

import browser
import construct
from construct_exits import DB_VCPU
from exit_reports import Host
from harness import *

LONG = "space::a_long_name<" + "with_arguments, " * 6 + "&=#%>"
NAMES = ["main", "parse", "emit", LONG, "gone", "new"]
# Too large for a double to hold in nanoseconds.
START = 1_700_000_000_123_456_789
APP, WORKER = (77, 77, "app"), (77, 78, "worker")
IS_READABLE = """[...document.querySelectorAll("td.name")].filter((it) => it.offsetParent).every(
    (it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= innerWidth)
    && document.documentElement.scrollWidth <= innerWidth"""


def write_recording(path, samples):
    """Each sample is a task and the names in its stack, from the root."""
    os.makedirs("tmp", exist_ok=True)
    names = "".join(f"{0x1000 + 16 * at:x} 10 {name}\n" for at, name in enumerate(NAMES))
    pathlib.Path("tmp/perf-77.map").write_text(names)
    records = [construct.mapping(0x1000, 0x1000, "//anon")]
    for pid, tid, name in dict.fromkeys(task for task, _ in samples):
        body = struct.pack("<ii", pid, tid) + construct.padded(name) + construct.trailer(0)
        records.append(construct.record(3, body))
    for at, ((pid, tid, _), stack) in enumerate(samples):
        chain = [0x1004 + 16 * NAMES.index(name) for name in reversed(stack)]
        sample = construct.sample(START + at, chain[0], (construct.USER, *chain), period=10**6)
        records.append(sample[:16] + struct.pack("<ii", pid, tid) + sample[24:])
    pathlib.Path(path).write_bytes(construct.file(b"".join(records)))


def reported(*words):
    report = json.loads(reperf("report", "--json", "--symfs", ".", "-s", "comm", *words).stdout)
    return sum(row["samples"] for row in report["events"][0]["rows"])


def shown(page):
    return int(page.text("#summary").split()[0].replace(",", ""))


def link(page):
    """What is being typed reaches the address when the focus moves on, if not before."""
    page.evaluate("document.activeElement.blur()")
    return page.evaluate("location.hash")


def view(page):
    parts = [page.text(part) for part in ("#summary", "#thread", "#functions", "#function-name")]
    return parts + page.evaluate("[search.value, invert.checked, flame.toDataURL()]")


def test_a_profile_by_keys_links_and_history():
    needs_program("chromium")
    samples = [(APP, ["main", "parse"]), (APP, ["main", "emit", LONG]), (WORKER, ["emit"])] * 200
    # More threads than the page tells apart, and samples a nanosecond apart, on the slots' edges.
    samples += [((pid, pid, "cc"), ["main"]) for pid in range(1000, 1250)]
    samples += [((77, tid, "pool"), ["emit"]) for tid in range(2000, 2030)]
    write_recording("perf.data", samples)
    reperf("export", "--symfs", ".", "-o", "page.html")
    path = pathlib.Path("page.html")
    with browser.page(path) as page:
        first, steps = view(page), page.evaluate("history.length")
        assert "code there that has no name" in page.text("#no-code")
        stops = []
        for _ in range(20):
            page.press("Tab")
            stops.append(page.evaluate("document.activeElement.closest('[id]')?.id"))
        assert "thread search invert reset timeline flame functions" in " ".join(
            filter(None, stops)
        )
        page.press("t", *"cc", "Enter", "Escape")
        assert (shown(page), page.text("#thread")) == (250, "command cc")
        page.choose_threads("thread", "worker (78)")
        assert shown(page) == 450
        page.press("Escape")
        page.choose_threads("process", "77")
        assert shown(page) == reported("--pid", "77") == 630

        page.press("r", "PageDown", "Shift+PageDown", "Shift+PageDown", "Shift+ArrowRight")
        assert shown(page) == reported("--pid", "77", *page.text("#time-option").split()) == 22 * 8
        page.press("g", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowLeft", "Enter")
        assert page.text("#tooltip").split()[0] == page.text("#function-name")
        page.press("/", *"a_long")
        assert page.text("#function-name") == LONG and "while the program ran" in page.text(
            "#no-code"
        )
        page.press("Escape", "Enter", "End", "ArrowUp", "Home")
        page.click("#functions th:nth-child(4)")
        fragment, last = link(page), view(page)
        assert re.search(r"&order=Function&.*&zoom=main&zoom=(parse|emit)$", fragment)
        # Four choices of threads, the range, frames, zoom, search, its end, rows and the order.
        assert page.evaluate("history.length") == steps + 11
        page.go(-11)
        assert view(page) == first and page.text("#range-hint")
        page.go(11)
        assert view(page) == last != first
        page.open(path, fragment)
        assert view(page) == last and page.evaluate("stale.hidden")

        page.press("Escape", "i", "/", *"a_long", "Enter", "Enter")
        fragment, last = link(page), view(page)
        page.open(path, fragment)
        assert view(page) == last and last[3:6] == [LONG, "a_long", True]
        page.fill("#search", "absent")
        assert "No name in this view has “absent”" in page.text("#functions")
        page.open(path, "#command=worker&zoom=main")
        assert "zoom stops early" in page.text("#flame-note")
        page.open(path, "#command=pool&time=1,1700000000.123456800")
        assert shown(page) == 0 and "no samples" in page.text("#flame-note")
        page.open(
            path,
            "#event=x&time=9,%zz&process=5&zoom=__proto__&function=constructor&order=-&invert&=&%",
        )
        assert view(page) == first and "event, time, process" in page.text("#stale")

        page.press("?")
        assert page.evaluate("keys.open") and "hottest instruction" in page.text("#key-list")
        page.press("Escape")
        page.resize(400)
        assert not page.evaluate("keys.open") and page.evaluate(IS_READABLE)

        text = 0xFFFFFFFF81000000
        pathlib.Path("names").write_text(
            f"{text:x} T _text\n{text + 64:x} T hot\n{text + 128:x} T _etext\n"
        )
        records = construct.kernel_mapping(text, 128) + construct.sample(1, text + 70, kernel=True)
        pathlib.Path("perf.data").write_bytes(construct.file(records))
        reperf("export", "--kallsyms", "names", "-o", path)
        page.open(path)
        page.press("h")
        assert "exported with --vmlinux or --with-source" in page.text(":focus")


def test_exits_rank_guests_by_cost():
    needs_program("chromium")
    host = Host()
    host.switch(0, 1, "R", DB_VCPU)
    for time, reason, length, cpu in [
        (10, "EXTERNAL_INTERRUPT", 10, 0),
        (30, "EXTERNAL_INTERRUPT", 30, 0),
        (100, "HLT", 5000, 0),
        (6000, "CPUID", 300, 1),
    ]:
        host.exit(time, reason, cpu)
        host.enter(time + length, cpu)
    host.save()
    reperf("kvm", "export", "-o", "exits.html")
    path = pathlib.Path("exits.html")
    with browser.page(path) as page:
        assert page.text("#title") == "web (10), db (20) in perf.data.guest"
        assert page.rows("#owners")[1][:4] == ["web (10)", "3", "5.04 ms", "1.68 ms"]
        page.press("h")
        page.fill("#rank", "vcpus")
        assert [row[:4] for row in page.rows("#owners")[1:]] == [
            ["db (20), vCPU 0", "1", "300 µs", "300 µs"],
            ["web (10), vCPU 0", "2", "40 µs", "20 µs"],
        ]
        page.press("g", "End", "r", "Enter")
        page.open(path, link(page))
        assert page.rows("#reasons")[0][
            :6
        ] == "EXTERNAL_INTERRUPT,2,100.00%,40 µs,100.00%,20 µs".split(",")
        for heading in ("#distribution h3", "#heat-title"):
            assert page.text(heading).endswith(": web (10), vCPU 0, EXTERNAL_INTERRUPT")
        page.evaluate("document.getElementById('vcpu-tracks').focus()")
        page.press("ArrowDown", "Enter")
        assert page.text("#tooltip").startswith(page.text("#owner") + " at ")
        assert "db (20), vCPU 0 has no EXTERNAL_INTERRUPT" in page.text("#distribution")
        for width in (850, 400):
            page.resize(width)
            assert page.evaluate(IS_READABLE)


def test_a_comparison_has_amounts_callers_events_and_keys():
    needs_program("chromium")
    same = [(APP, ["main", "parse"])] * 300 + [(WORKER, ["main", "parse"])] * 100
    write_recording("old", same + [(APP, ["gone", "emit"])] * 100)
    write_recording("new", 3 * (same + [(APP, ["new", "emit"])] * 100))
    with open("old", "r+b") as file:
        file.truncate(os.path.getsize("old") - 8)

    def compare(*words):
        reperf("diff", "--symfs", ".", "--html", "diff.html", *words, status=None)
        return pathlib.Path("diff.html")

    with browser.page(compare("old", "new")) as page:
        assert re.match(r"Before \(old\): ", page.text("#warnings"))
        assert "+1 s (+200.6%), 3.01 times" in page.text("#totals")
        assert page.rows("#functions")[0][:6] == "400 ms,1.2 s,+800 ms,+200.0%,≈-0.16%,parse".split(
            ","
        )
        page.press("f", "ArrowDown")
        assert page.rows("#callers") == [
            ["0 ns", "300 ms", "+300 ms", "new"],
            ["99 ms", "0 ns", "-99 ms", "gone"],
        ]
        page.fill("#sums", "total")
        assert ["0 ns", "300 ms", "+300 ms", "new"] in [row[:4] for row in page.rows("#functions")]
        page.fill("#widths", "before")
        page.drag("#flame", (0.95, 28))
        assert page.text("#function-name") == "gone"
        page.resize(400)
        assert page.evaluate(IS_READABLE)

        page.open(compare("old", "new", "-s", "comm,sym", "-b"), "#sums=total")
        rows = {tuple(row[5:]): row[2] for row in page.rows("#functions")}
        assert (rows["parse", "app"], rows["parse", "worker"]) == ("+600 ms", "+200 ms")
        assert ("new", "app") not in rows and ("gone", "app") in rows
        page.open(compare("old", "new", "-s", "sym", "-c", "ratio"))
        assert [row[5:] for row in page.rows("#functions")] == [["emit"], ["parse"]]
        write_recording("more", same + [(APP, ["new", "emit"])] * 600)
        for of, shift in [("absolute", "-40.16%"), ("relative", "0.00%")]:
            page.open(compare("old", "more", "-S", "parse", "--percentage", of))
            assert page.rows("#functions")[0][4] == shift


@needs_events
def test_a_comparison_has_every_event():
    needs_program("chromium")
    faults = []
    for events in ("cpu-clock:u,faults/period=1/u,minor-faults:u", "faults/period=1/u,cpu-clock:u"):
        reperf("record", "-e", events, SPLIT, 20)
        report = json.loads(reperf("report", "--json").stdout)["events"]
        faults += [event["samples"] for event in report if "period=1" in str(event.values())]
    reperf("diff", "--html", "diff.html")
    with browser.page(pathlib.Path("diff.html")) as page:
        assert " ms in " in page.text("#totals")
        page.choose("#event", 1)
        assert re.findall(r"(\S+) in \1 samples", page.text("#totals")) == [
            f"{it:,}" for it in faults
        ]
        remarks = page.evaluate("warnings.textContent")
        assert re.search(r"Before \(perf.data.old\): The other .* 'minor-faults:u'", remarks)
