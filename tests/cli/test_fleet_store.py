"""A store's files: how DuckDB is found, what an export holds, and how `fleet compact` merges."""

import collections
import dataclasses
import os
import pathlib
import signal

import pytest
from construct_profiles import SYMFS, Profiles
from construct_store import Interval, Row, literal, write_files, write_merged, write_store
from fleet_tools import fleet_tool, sql
from harness import REPERF, SPLIT, finish, needs_events, perf, refusal, reperf, run, samples_by
from harness import started
from s3_gate import Gate
from s3_server import READER, free_ports, request, s3  # noqa: F401

pytestmark = pytest.mark.usefixtures("duckdb")

DAY = "day=2026-01-31"


def intervals(count, day="2026-01-31"):
    """Of two hosts, each with a stack of its own and two that all share."""
    return [
        Interval(
            f"web{number % 2}",
            f"{day}T03:{number:02}:00",
            [Row("main;it's", 1 + number), Row("main", comm="sh"), Row(f"main;f{number}", 2)],
            labels={"release": "1"},
        )
        for number in range(count)
    ]


def names(store="store"):
    return sorted(str(path.relative_to(store)) for path in pathlib.Path(store).glob("*/*"))


def rows_of(some):
    return collections.Counter(
        (interval.id, interval.host, row.comm, row.stack, row.samples)
        for interval in some
        for row in interval.rows
    )


def stored_rows(pattern="store/*/merged-*"):
    """Every copy counts, and a text must be in its sample's file."""
    found = sql(
        f"""CREATE TABLE t AS SELECT *, filename FROM read_parquet({literal(pattern)});
        SELECT s.interval_id, s.host, s.comm, k.stack, s.samples FROM t s LEFT JOIN t k
        ON k.kind = 'stack' AND k.stack_id = s.stack_id AND k.filename = s.filename
        WHERE s.kind = 'sample'"""
    )
    return collections.Counter(tuple(row.values()) for row in found)


def compact(*words, store="store", **options):
    return reperf("fleet", "compact", "--from", store, "--grace", 0, *words, **options)


def assert_counted_once(some, store="store"):
    """By a query, whatever copies there are."""
    result = reperf("fleet", "export", "--from", store, "--format", "folded", "--sort", "sym")
    wanted = collections.Counter()
    for row in (row for interval in some for row in interval.rows):
        wanted[row.stack] += row.samples
    assert result.stdout == "".join(f"{stack} {wanted[stack]}\n" for stack in sorted(wanted))


def test_an_export_has_the_views_columns_and_keeps_names_apart():
    write_store("store", intervals(1))
    view = reperf("fleet", "schema", "--from", "store").stdout
    Profiles().write("perf.data", {"main|a;b": 3, "main|it's\udcff": 1}, period=600_000_000)
    reperf("export", *SYMFS, "-o", "x.parquet", "--sort", "sym,pid")
    assert sql("FROM (DESCRIBE 'x.parquet')") == sql(view + "FROM (DESCRIBE profiles)")
    seconds = "(epoch(time) - min(epoch(time)) OVER ())::INT"
    rows = sql(f"SELECT {seconds}, stack, samples, weight, labels.pid FROM 'x.parquet'")
    assert [tuple(row.values()) for row in rows] == [
        (0, "main;a:b", 1, 600_000_000, "77:app"),
        (1, "main;a:b", 2, 1_200_000_000, "77:app"),
        (2, r"main;it's\xff", 1, 600_000_000, "77:app"),
    ]


@needs_events
def test_a_recording_without_times_is_exported():
    perf("record", "--per-thread", "--no-timestamp", "-e", "cpu-clock:u", SPLIT, 30)
    reperf("export", "-o", "x.parquet")
    (row,) = sql("SELECT count(DISTINCT time) AS times, sum(samples)::INT AS n FROM 'x.parquet'")
    assert row["times"] == 1 and row["n"] == samples_by("comm").total() > 0


def test_days_are_merged_in_order_and_only_once():
    store = "it's [a] *store?/host=x"
    first, second = intervals(5) + [Interval("idle", "2026-01-31T04:00")], intervals(
        2, "2026-02-01"
    )
    write_store("made", first + second)
    os.renames("made", store)
    pathlib.Path(store, DAY, ".unfinished").touch()

    assert (
        "2026-01-31: merged 6 files into 1, with 15 rows"
        in compact("--day", "2026-01-31,today", "--jobs", 1, store=store + "/").stdout
    )
    assert [name.split("/")[1][:9] for name in names(store)] == [
        ".unfinish",
        "merged-00",
        "interval-",
        "interval-",
    ]
    assert compact(store=store).stdout.startswith("2026-02-01: merged 2 files into 1")
    merged = names(store)
    assert compact(store=store).stdout == "Nothing to merge.\n" and names(store) == merged

    os.renames(store, "store")
    assert stored_rows() == rows_of(first + second)
    rows = sql(f"SELECT kind, host, time, stack FROM 'store/{DAY}/*.parquet'")
    assert [row["kind"] for row in rows] == ["interval"] * 6 + ["sample"] * 15 + ["stack"] * 7
    assert rows == sorted(rows, key=lambda row: tuple(cell or "" for cell in row.values()))
    assert os.listdir() == ["store"]


def test_copies_from_kills_rivals_and_repeats_end_up_once():
    some = intervals(8)
    write_store("store", some[:2] + some[6:])
    for generation, part in (1, some[:3]), (1, some[:3]), (1, some[2:5]), (2, some[4:7]):
        write_merged("store", part, generation)
    compact()
    merged = names()
    assert len(merged) == 1 and stored_rows() == rows_of(some)

    write_store("store", some[:2])
    assert "removed 2 files" in compact().stdout and names() == merged


def test_files_are_bounded_and_large_ones_are_left_alone():
    some = intervals(11)
    write_store("store", some[:10])
    assert "merged 10 files into 2," in compact("--max-rows", 16).stdout
    large = names()
    write_store("store", some[10:])
    compact("--max-rows", 20)
    assert names()[:2] == large and len(names()) == 3 and stored_rows() == rows_of(some)


def test_bad_files_are_named_and_stay_and_replace_nothing():
    some = intervals(9)
    paths = write_store("store", some[:3])
    paths[2].write_bytes(paths[2].read_bytes()[:-20])
    false_text, no_text, negative = (interval.records() for interval in some[3:6])
    false_text[1]["stack"] = "main;planted"
    del no_text[1]["stack"]
    negative[1]["weight"] = -1
    other_rows = dataclasses.replace(some[7], rows=[Row("main")])
    damaged_merger = f"{DAY}/merged-000007-0.parquet"
    faults = {
        some[3].name: (false_text, "does not match its id"),
        some[4].name: (no_text, "lacks the text"),
        some[5].name: (negative, "impossible values"),
        some[6].name: (some[6].records()[:-1], "not those that its intervals count"),
        some[7].name: (other_rows.records(), "a later file has other rows"),
        some[8].name: ([], "no intervals"),
        damaged_merger: (some[0].records()[:-1], "not those that its intervals count"),
        f"{DAY}/merged-mine.parquet": (some[1].records(), "would sort after it"),
    }
    write_files("store", {name: records for name, (records, _) in faults.items()})
    write_merged("store", [some[7]])
    sql(f"COPY (SELECT *, 1 AS mine FROM '{paths[0]}') TO 'store/{DAY}/interval-0.parquet'")
    os.mkfifo(f"store/{DAY}/interval-pipe.parquet")
    pathlib.Path("store", DAY, "notes\x1b.txt").touch()
    reasons = {name: reason for name, (_, reason) in faults.items()} | {
        some[2].name: "magic bytes",
        f"{DAY}/interval-0.parquet": "a store's columns and types",
        f"{DAY}/interval-pipe.parquet": "no regular file",
        f"{DAY}/notes\x1b.txt": "not named like",
    }

    errors = compact(status=1).stderr
    for name, reason in reasons.items():
        shown = name.replace("\x1b", r"\x1b")
        assert any(shown in line and reason in line for line in errors.splitlines()), name
    assert "12 files could not be merged" in errors
    (merged,) = set(names()) - set(reasons)
    assert set(reasons) < set(names()) and merged > damaged_merger
    assert stored_rows("store/" + merged) == rows_of([*some[:2], some[7]])


def test_each_page_has_a_checksum_that_any_reader_heeds():
    write_store("store", intervals(3))
    compact()
    (name,) = names()
    path = pathlib.Path("store", name)
    chunks = sql(f"FROM parquet_metadata('{path}')")
    data = bytearray(path.read_bytes())
    # After the magic number of a zstd frame, this bit says that it ends in a checksum.
    flags = [part[0] & 4 for part in data.split(b"\x28\xb5\x2f\xfd")[1:]]
    assert len(flags) >= len(chunks) and all(flags)
    assert chunks[0]["row_group_compressed_bytes"] == sum(
        chunk["total_compressed_size"] for chunk in chunks
    )

    # So short a text is stored as it is, and only a checksum can tell "web1" from "web3".
    data[data.index(b"web1") + 3] ^= 2
    path.write_bytes(data)
    assert f"Left out '{path.absolute()}'" in refusal("fleet", "report", "--from", "store")
    assert run(fleet_tool("duckdb"), "-c", f"SELECT host FROM '{path}'", status=1).stdout == ""


def test_what_lies_beside_the_days_is_named(s3):
    some = intervals(2)
    first, _ = write_store("store", some)
    os.link(first, "store/x.parquet")
    s3.upload("store")
    for folder in "day=2026-1-31", ".hidden", "lost+found":
        os.mkdir("store/" + folder)
    for store, strays in ("store", "'day=2026-1-31', 'x.parquet'"), (s3.url, "'x.parquet'"):
        report = reperf("fleet", "report", "--from", store)
        assert "# Samples: 9 " in report.stdout
        for result in report, compact(store=store):
            assert f"Passed over {strays} at the top" in result.stderr


def test_a_newer_version_is_refused_by_name():
    write_store("store", intervals(2))
    sql(f"COPY (SELECT 2 AS version) TO 'store/{DAY}/interval-new.parquet'")
    before = names()
    assert "interval-new.parquet' has version 2" in compact(status=1).stderr
    assert names() == before


def test_replaced_files_outlast_the_grace_and_signals_leave_nothing_behind(monkeypatch, tmp_path):
    os.mkdir("scratch")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    some = intervals(3)
    write_store("store", some)
    for number, left in (signal.SIGKILL, 1), (signal.SIGINT, 0):
        earlier = set(os.listdir("scratch"))
        with started(REPERF, "fleet", "compact", "--from", "store", "--grace", "2m") as process:
            assert process.stdout.readline().startswith("2026-01-31: ")
            (folder,) = set(os.listdir("scratch")) - earlier
            assert os.stat("scratch/" + folder).st_mode & 0o777 == 0o700
            process.send_signal(number)
            finish(process, -number)
        assert len(names()) == 4 and len(os.listdir("scratch")) == left
    # As if it had been killed between two deletions.
    os.remove("store/" + some[1].name)
    assert_counted_once(some)
    compact()
    assert len(names()) == 1 and stored_rows() == rows_of(some)


def test_rivals_lose_and_double_nothing():
    some = intervals(6)
    write_store("store", some)
    words = [REPERF, "fleet", "compact", "--from", "store", "--grace", 0, "--max-rows"]
    with started(*words, 6) as first, started(*words, 9) as second:
        assert_counted_once(some)
        assert finish(first).stderr == finish(second).stderr == ""
    compact()
    assert len(names()) == 1 and stored_rows() == rows_of(some)


def test_a_bucket_is_merged(s3):
    some = intervals(3)
    write_store("store", some)
    s3.upload("store")
    before = s3.names()
    wrong = {"AWS_SECRET_ACCESS_KEY": "it's-hidden", "AWS_SESSION_TOKEN": "hidden-too"}
    for keys, cause in (READER, "cannot write"), (wrong, "cannot list"):
        message = compact(store=s3.url, env=os.environ | keys, status=1).stderr
        assert cause in message and "hidden" not in message and s3.names() == before
    assert "merged 3 files into 1" in compact(store=s3.url).stdout
    (merged,) = s3.names()
    s3.get(merged, "merged.parquet")
    assert stored_rows("merged.parquet") == rows_of(some)


def test_a_bucket_is_listed_to_its_last_page(s3, monkeypatch):
    """SeaweedFS repeats a page for some prefixes, and ends after the first for others."""
    some = intervals(5) + intervals(1, "2026-02-01")
    s3.prefix += "/it's a+b é"
    write_store("store", some)
    s3.upload("store")
    gate = Gate(s3.endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL", gate.url)

    def short_pages(asked, forward):
        if "list-type" not in asked.path:
            return forward()
        if len(gate.requests) == 1:
            return 503, {}, b""
        answer = request(s3.endpoint + asked.path.replace("&prefix", "&max-keys=2&prefix"))
        return 200, {}, answer[:-3].encode()

    gate.behaviour = short_pages
    assert_counted_once(some, s3.url)
    assert "merged 5 files into 1" in compact("--day", "2026-01-31", store=s3.url).stdout
    view = reperf("fleet", "schema", "--from", s3.url).stdout
    assert sql(view + "SELECT sum(samples)::INT AS n FROM profiles") == [{"n": 34}]
    gate.stop()
    assert any("continuation-token" in each.path for each in gate.requests)
    assert all(each.path.endswith("%2F") for each in gate.requests if "list-type" in each.path)


def test_wrong_stores_days_and_libraries_are_explained(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    for words, cause in [
        (["--from", "missing"], "cannot list"),
        (["--from", __file__], "is a file, and a store is the directory"),
        (["--from", f"store/{DAY}/"], "is one day of a store"),
        (["--from", "-"], "fits in no pipe"),
        (["--from", "gs://bucket"], "not s3"),
        (["--from", "s3://key:hidden@bucket"], "takes no credentials"),
        (["--from", "s3://127.0.0.1:9000/bucket"], "AWS_ENDPOINT_URL"),
        (["--from", "s3://bucket/r&d"], "cannot list a prefix"),
        (["--from", ".", "--day", "2026-02-30"], "not a day"),
    ]:
        message = refusal("fleet", "compact", *words)
        assert cause in message and "hidden" not in message
    assert not os.path.exists("missing")
    monkeypatch.setenv("REPERF_DUCKDB", "nowhere")
    assert "micromamba create" in compact(store=".", status=1).stderr

    pathlib.Path("old.c").write_text('const char* duckdb_library_version() { return "v1.1.3"; }')
    run("gcc", "-shared", "-fPIC", "old.c", "-o", "old.so")
    monkeypatch.setenv("REPERF_DUCKDB", "old.so")
    assert "old.so is DuckDB v1.1.3, and this needs 1.5" in compact(store=".", status=1).stderr
