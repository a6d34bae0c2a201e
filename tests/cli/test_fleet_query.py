"""A question about a store counts each interval once, whatever else is in the store."""

import collections
import concurrent.futures
import json
import os
import pathlib
import shutil

import pytest
from construct_store import Interval, Row, literal, write_files, write_merged, write_store
from fleet_tools import sql
from harness import refusal, reperf

pytestmark = pytest.mark.usefixtures("duckdb")
DAY = "day=2026-01-31"


def minute(number, host="web1", rows=None, **more):
    rows = [Row("main;work", 3), Row(f"main;only{number}", 1)] if rows is None else rows
    return Interval(host, f"2026-01-31T03:{number:02}:00", rows, **more)


def export(store, *options, sort="sym", **more):
    words = ["--from", store, "--format", "folded", "--sort", sort, *options]
    return reperf("fleet", "export", *words, **more)


def stacks_in(result):
    lines = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
    return {stack: int(count) for stack, count in lines}


def stacks(store, *options, **more):
    return stacks_in(export(store, *options, **more))


def stacks_of(intervals):
    sums = collections.Counter()
    for row in (row for interval in intervals for row in interval.rows):
        sums[row.stack] += row.samples
    return dict(sums)


def test_copies_count_once_and_in_any_order():
    intervals = [minute(number, host) for host in ("web1", "web2") for number in range(3)]
    write_store("plain", intervals)
    shutil.copytree("plain", "copies")
    # The first merged file counts only in part, and an agent's file only for the last interval.
    write_merged("copies", intervals[:4], generation=1)
    write_merged("copies", intervals[2:5], generation=2)
    assert stacks("copies") == stacks_of(intervals)
    assert stacks("copies", "--where", "host=web1") == stacks_of(intervals[:3])
    report = ["fleet", "report", "--json", "-g", "--sort", "host,time,sym", "--from"]
    assert reperf(*report, "copies").stdout == reperf(*report, "plain", "--jobs=1").stdout


def test_spans_join_across_drift_and_a_stepped_clock():
    starts = ["00:00", "01:00.900", "01:10", "01:05", "02:10", "04:10"]
    write_store("store", [Interval("web1", f"2026-01-31T03:{at}", [Row("work")]) for at in starts])
    report = json.loads(reperf("fleet", "report", "--json", "--from", "store").stdout)
    assert report["gaps"] == [{"from": "2026-01-31T03:03:10Z", "until": "2026-01-31T03:04:10Z"}]
    assert report["events"][0]["samples"] == len(starts)


def test_labels_are_matched_exactly_and_stay_text():
    odd = """a' OR 1=1 --","release":"1\\ é%"""
    write_store(
        "store",
        [
            minute(0, rows=[Row("one", comm="it's")], labels={"release": "1"}),
            minute(1, rows=[Row("ten")], labels={"release": "10", "pre_release": "1"}),
            minute(2, rows=[Row("odd\x1b[2J")], labels={"note": odd}),
        ],
    )
    assert stacks("store", "--where", "release=1", "--where", "comm=it's") == {"one": 1}
    assert stacks("store", "--where", "release!=1", "--where", "release!=") == {"ten": 1}
    assert stacks("store", "--where", f"note={odd}", sort="note,sym") == {f"{odd};odd\\x1b[2J": 1}

    report = ["fleet", "report", "--from", "store"]
    for mistake in (["--sort", "relase"], ["--where", "relase=1"]):
        message = refusal(*report, *mistake)
        assert "Did you mean 'release'?" in message and "note, pre_release, release" in message
    assert "Their events are cpu-clock." in refusal(*report, "-e", "cycles")
    message = refusal(*report, "--since", "2026-02-05T00:00Z", "--until", "2026-02-06T00:00Z")
    assert "from 2026-01-31T03:00:00Z to 2026-01-31T03:03:00Z. The hosts are web1." in message
    assert "one value, which must be exact" in refusal(*report, "--where", "release=1,10")


def test_a_store_of_only_bad_files_gets_a_short_error():
    os.makedirs(f"store/{DAY}")
    for number in range(13):
        pathlib.Path(f"store/{DAY}/interval-{number}.parquet").touch()
    message = refusal("fleet", "report", "--from", "store")
    assert "has no readable profiles" in message and message.count("Left out") == 10
    assert "In all, 13 files" in message and "fill the store" not in message


def test_bad_files_are_named_and_the_rest_is_answered():
    good = [minute(0), minute(1)]
    first, _ = write_store("store", good)

    def changed(number, index, **cells):
        records = minute(number).records()
        records[index] |= cells
        return records

    files = {
        "negative": changed(2, 1, weight=-1),
        "miscounted": changed(3, 0, sample_rows=3),
        "textless": changed(4, 2, stack=None),
        "endless": changed(5, 0, length_ms=-1),
        "twice": minute(6).records() * 2,
        "headless": minute(7).records()[1:],
    }
    bad = write_files("store", {f"{DAY}/interval-{k}.parquet": v for k, v in files.items()})
    # These sort last and claim a good interval, whose own file must then count.
    selections = {"columns": "1 AS x", "types": "* REPLACE (weight::DOUBLE AS weight)"}
    bad += [first.with_name(f"merged-{name}.parquet") for name in selections]
    sql(
        "".join(
            f"COPY (SELECT {columns} FROM {literal(first)}) TO {literal(path)};"
            for columns, path in zip(selections.values(), bad[-2:])
        )
    )
    whole = first.read_bytes()
    pages = sql(f"FROM parquet_metadata({literal(first)}) WHERE path_in_schema = 'weight'")
    page = pages[0]["data_page_offset"]
    contents = {
        "merged-pages.parquet": whole[:page] + b"\xff" * 20 + whole[page + 20 :],
        "merged-cut.parquet": whole[:-100],
        "interval-empty.parquet": b"",
        "notes.txt": b"hello",
    }
    for name, content in contents.items():
        bad.append(first.with_name(name))
        bad[-1].write_bytes(content)
    bad.append(first.with_name("interval-pipe.parquet"))
    os.mkfifo(bad[-1])

    result = export("store", status=None)
    assert stacks_in(result) == stacks_of(good)
    assert result.stderr.count("Left out '") == len(bad)
    assert all(f"Left out '{path}'" in result.stderr for path in bad)


@pytest.mark.parametrize("columns", ["* REPLACE (2 AS version)", "2 AS version, 'x' AS anything"])
def test_a_newer_version_is_refused_by_name(columns):
    (first,) = write_store("store", [minute(0)])
    newer = first.with_name("interval-newer.parquet")
    sql(f"COPY (SELECT {columns} FROM {literal(first)}) TO {literal(newer)}")
    assert f"{newer}' has version 2" in refusal("fleet", "report", "--from", "store")


def test_weights_are_exact_or_scaled_but_never_wrap():
    rows = [Row("hot", weight=2**62 - 1), Row("cold", weight=2**61)]
    write_store("store", [minute(number, f"web{number}", rows) for number in range(6)])
    exact = stacks("store", "--periods", "--where", "host=web0")
    assert exact == {"hot": 2**62 - 1, "cold": 2**61}
    result = export("store", "--periods")
    assert stacks_in(result) == {row.stack: (6 * row.weight + 500_000) // 10**6 for row in rows}
    assert "its weights are in milliseconds" in result.stderr


@pytest.mark.heavy
def test_many_rows_are_summed_by_function():
    rows = [Row("main;work"), Row("other;work"), Row("work;rest")]
    copies = 170_000
    path = write_merged("store", [minute(0, "web1", rows), minute(0, "web2", rows)])
    sql(
        f"CREATE TABLE t AS FROM read_parquet({literal(path)}, hive_partitioning = false);"
        f"COPY (SELECT t.* REPLACE (sample_rows * {copies} AS sample_rows) FROM t, range({copies}) "
        f"WHERE kind = 'sample' OR range = 0) TO {literal(path)}"
    )
    text = reperf("fleet", "report", "--from", "store", "--sort", "host,sym", "-nqt,").stdout
    cells = [line.split(",") for line in text.splitlines() if line]
    assert {(row[-2], row[-1]): int(row[1]) for row in cells} == {
        (host, f"[.] {name}"): count
        for host in ("web1", "web2")
        for name, count in (("work", 2 * copies), ("rest", copies))
    }

    # So many rows take other statements, which must heed agents' files, conditions and damage too.
    write_store("store", [minute(1, "web1", [Row("main;late", comm="other")])])

    def stacks(*words, status=0):
        export = ["fleet", "export", "--from", "store", "--sort", "sym", "--format", "folded"]
        return reperf(*export, *words, status=status).stdout.splitlines()

    many = [f"{stack} {2 * copies}" for stack in ("main;work", "other;work", "work;rest")]
    assert stacks() == ["main;late 1", *many]
    assert stacks("--where", "comm=other") == ["main;late 1"]
    sql(
        f"CREATE TABLE t AS FROM read_parquet({literal(path)}, hive_partitioning = false);"
        f"UPDATE t SET weight = -1 WHERE rowid = (SELECT max(rowid) FROM t WHERE kind = 'sample');"
        f"COPY t TO {literal(path)}"
    )
    assert stacks(status=1) == ["main;late 1"]


@pytest.mark.threaded
def test_questions_during_compaction():
    intervals = [minute(number, host) for host in ("web1", "web2") for number in range(20)]
    write_store("store", intervals)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        compaction = pool.submit(reperf, "fleet", "compact", "--from", "store", "--grace", "0")
        while True:
            has_ended = compaction.done()
            result = export("store")
            assert stacks_in(result) == stacks_of(intervals) and "Left out" not in result.stderr
            if has_ended:
                break
        compaction.result()
    assert len(list(pathlib.Path("store", DAY).iterdir())) == 1
