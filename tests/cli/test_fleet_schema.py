"""The view `profiles`, in DuckDB's own shell. tests/cluster has it in Trino and Spark."""

import pathlib
import re

from construct_store import Interval, Row, write_merged, write_store
from fleet_tools import fleet_tool, sql
from harness import reperf, run
from s3_server import WRITER, s3  # noqa: F401

# What a pattern, a literal or a partitioned path could take for its own.
STORE = "host=other/it's [a] st*re?"


def schema(*words, **options):
    return reperf("fleet", "schema", *words, **options).stdout


def test_view_has_each_row_once_during_and_after_a_compaction():
    same = [Row("main;work", 3), Row("main;work", 3, comm="other")]
    counter = Row("", 0, 7, event="vm:exits", weight_unit="count", vm="db")
    old = [Interval("web1", "2026-01-30T23:59:00", same, {"release": 'v"1'}) for _ in range(2)]
    new = Interval("web2", "2026-01-31T00:00:00", [Row("main;it's", 2, unit="a.service"), counter])
    files = write_store(STORE, [*old, new])
    write_store("host=other/it's a store!", [new, Interval("stray", new.time, same)])
    view = schema("--from", STORE + "/")
    rows = "SELECT * REPLACE (labels['release'] AS labels) FROM profiles ORDER BY ALL;"
    before = sql(view + rows)
    columns = "time host comm event stack samples weight weight_unit binaries"
    assert list(before[0]) == f"{columns} unit container pod vm state labels day".split()
    assert [(r["host"], r["stack"], r["samples"], r["labels"], r["day"]) for r in before] == [
        *[("web1", "main;work", 3, 'v"1', "2026-01-30")] * 4,
        ("web2", "main;it's", 2, None, "2026-01-31"),
        ("web2", "", 0, None, "2026-01-31"),
    ]
    assert (before[0]["time"], before[0]["binaries"]) == ("2026-01-30 23:59:00", "app;app")
    assert (before[4]["unit"], before[5]["vm"], before[5]["weight"]) == ("a.service", "db", 7)

    write_merged(STORE, old)
    write_merged(STORE, old, generation=2)
    files[0].unlink()
    assert sql(view + rows) == before
    files[1].unlink()
    assert sql(view + rows) == before

    where = "day = '2026-01-31' AND host = 'h' AND time > '2026-01-31' AND labels['release'] = 'r'"
    explain = f"EXPLAIN (FORMAT json) SELECT stack FROM profiles WHERE {where};"
    plan = run(fleet_tool("duckdb"), input=view + explain).stdout
    assert plan.count('"Scanning Files": "1/3"') == 2
    pushed = "".join(re.findall(r'"Filters": (\[.*?\]|".*?")', plan, re.S))
    assert all(part in pushed for part in ("host='h'", "time>", "'release'"))


def test_view_refuses_a_newer_file_by_name():
    write_store("store", [Interval("web1", "2026-01-31T03:00:00", [Row("main")])])
    (newer,) = write_store("store", [Interval("web2", "2026-01-31T03:01:00", version=2)])
    script = schema("--from", "store") + "SELECT count(*) FROM profiles;"
    refusal = run(fleet_tool("duckdb"), "-bail", input=script, status=1).stderr
    assert f"{newer} has version 2 of the layout, and this view reads 1" in refusal


def test_view_reads_s3_and_holds_no_secret(s3):  # noqa: F811
    write_store("store", [Interval("web1", "2026-01-31T03:00:00", [Row("main", 5)])])
    s3.upload("store")
    view = schema("--from", s3.url)
    assert s3.endpoint.removeprefix("http://") in view
    assert sql(view + "SELECT stack, samples FROM profiles;") == [{"stack": "main", "samples": 5}]
    for engine in ("duckdb", "trino", "spark"):
        text = schema("--from", s3.url, "--for", engine)
        assert "credentials" in text and not any(secret in text for secret in WRITER.values())


def test_schema_needs_no_store_and_names_trinos_place():
    here = pathlib.Path.cwd()
    trino = schema("--from", "it's", "--for", "trino", "--schema", "Lake.prod")
    assert f"external_location = 'file://{here}/it''s'" in trino
    assert 'VIEW "lake"."prod"."profiles"' in trino and '"hive"' not in trino
    assert "path 's3a://bucket/a'" in schema("--from", "s3://bucket/a/", "--for", "spark")
    for words, cause in [
        (["--for", "presto"], "no engine 'presto'"),
        (["--schema", "a.b"], "Add --for trino"),
        (["--for", "trino", "--schema", 'a".b'], "names no schema"),
    ]:
        assert cause in reperf("fleet", "schema", "--from", "s", *words, status=None).stderr
