import json
import pathlib
import struct

import construct as c
import pytest
from construct_traces import Trace, Tracepoint
from harness import *


def convert(*words):
    return json.loads(reperf("data", "convert", "--to-json", "-", *words).stdout)


@needs_events
def test_the_document_is_perfs():
    reperf("record", "-e", "cpu-clock:u", "--call-graph", "fp", "--sample-cpu", SPLIT, 20)
    reperf("data", "convert", "--to-json", "ours.json")
    assert "Add --force" in refusal("data", "convert", "--to-json", "ours.json")
    assert "overwrite the recording" in refusal("data", "convert", "--to-json", "perf.data", "-f")
    ours = json.loads(pathlib.Path("ours.json").read_text())
    reperf("data", "convert", "--to-json", "ours.json", "--force", "--time", "0%-50%")
    half = json.loads(pathlib.Path("ours.json").read_text())["samples"]
    assert half == ours["samples"][: len(half)] and 0 < len(half) < len(ours["samples"])
    perf("data", "convert", "--to-json", "theirs.json")
    theirs = json.loads(pathlib.Path("theirs.json").read_text())
    for sample in ours["samples"] + theirs["samples"]:
        first = sample["callchain"][0]
        sample["callchain"] = first if "example::" in first.get("symbol", "") else first["ip"]
    assert ours == theirs and "example::" in str(ours)


def test_fields_records_and_times_of_day():
    trace = Trace([Tracepoint("a:wake", {"pid": 4, "size": 8}), Tracepoint("a:other", {})])
    trace.comm(10, 11, 'q"\n')
    for time in range(1, 9001):
        trace.hit("wake", time, size=time)
    pathlib.Path("perf.data").write_bytes(trace.file())
    document = convert("--all", "--jobs", 3)
    assert [sample["size"] for sample in document["samples"]] == [str(n) for n in range(1, 9001)]
    first = document["samples"][0]
    assert (first["pid"], first["field_pid"], first["event"]) == (10, "0", "a:wake")
    assert document["records"] == [
        {"timestamp": 0, "type": "COMM", "pid": 10, "tid": 11, "comm": 'q"\n', "exec": False}
    ]
    nothing = convert("--tid", 5)
    assert nothing["samples"] == [] and "records" not in nothing
    assert "record again with -k" in refusal("data", "convert", "--to-json", "x", "--tod")
    assert "perf's option --to-ctf" in refusal("data", "convert", "--to-ctf=x")
    assert "--to-json FILE" in refusal("data", "convert") and not pathlib.Path("x").exists()
    clock = c.record(80, struct.pack("<QIIQQ", 29, 1, 1, 10**18, 5))
    pathlib.Path("perf.data").write_bytes(c.stream(clock + c.sample(7, 1)))
    assert convert("--tod")["samples"][0]["timestamp"] == 10**18 + 2


def test_kallsyms_searches_a_list():
    lines = ["1000 T _text", "1000 T start", "1040 t twice", "1080 t twice", "9010 t m\t[kvm]"]
    pathlib.Path("list").write_text("\r\n".join(lines))
    search = lambda *words: reperf("kallsyms", "--kallsyms", "list", *words).stdout.splitlines()
    assert search("start,twice", "m", "none") == [
        "start: [kernel] [kernel.kallsyms] 0x1000-0x1040 (0x1000-0x1040)",
        "twice: [kernel] [kernel.kallsyms] 0x1040-0x1080 (0x1040-0x1080)",
        "m: [kvm] [kvm] 0x9010-0xa000 (0x9010-0xa000)",
        "none: not found",
    ]
    assert len(search("twice", "-v")) == 2 and "needs the name" in refusal("kallsyms")
    pathlib.Path("list").write_text("0000 T hidden\n")
    assert "shows no addresses" in refusal("kallsyms", "--kallsyms", "list", "hidden")


@needs_root
def test_kallsyms_prints_what_perf_does():
    found = reperf("kallsyms", "schedule").stdout
    assert found.startswith("schedule: [kernel]") and found == perf("kallsyms", "schedule").stdout
