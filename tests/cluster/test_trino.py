import pathlib
import re
import shutil
import subprocess
import uuid

import pytest
from construct_store import Interval, Row, write_files, write_merged, write_store
from fleet_tools import sql
from harness import REPERF, reperf
from mixed_store import ODD_TEXTS, in_order, intervals_at, view_in_duckdb, write_mixed_store
from s3_server import forget_aws_settings

QUESTIONS = [
    "report -n --show-total-period",
    "report -g graph --sort host,release,comm,sym",
    "report --json --sort time,note,pod --time-quantum 2m",
    "report -n --since 2026-01-30T00:01:00Z --until 2026-01-31T23:01:00Z --where host!=web1",
    "report -e vm:exits --sort vm,host --show-total-period",
    f"report --where note={ODD_TEXTS[1]}",
    f"report --where comm={ODD_TEXTS[0]}",
    "diff --before release=v0 --after release=v1",
    "export --format folded --periods -e page-faults",
    "export --format pprof -o out",
    "export --format html -o out",
]


def define(trino, store):
    """Runs the printed SQL, and returns the name of its new schema."""
    name = f"s{uuid.uuid4().hex}"
    words = ["--from", store, "--for", "trino", "--schema", f"hive.{name}"]
    trino.sql(reperf("fleet", "schema", *words).stdout)
    return name


def ask(question, store, *engine, status=0):
    """What it printed or wrote, and its notes."""
    written = pathlib.Path("out")
    written.unlink(missing_ok=True)
    words = [REPERF, "fleet", *question.split(), "--from", store, *engine]
    # Each statement takes seconds in a young JVM, and a search for bad files makes dozens.
    result = subprocess.run(words, capture_output=True, text=True, timeout=900)
    assert result.returncode == status, result.stderr
    return written.read_bytes() if written.exists() else result.stdout, result.stderr


def engine(trino, schema, catalog="hive"):
    return f"--engine=trino+{trino.url}/{catalog}/{schema}"


def test_engines_agree_on_s3(trino, s3, monkeypatch):
    write_mixed_store("store")
    s3.upload("store")
    schema = define(trino, s3.url)
    assert in_order(trino.sql(f"SELECT * FROM hive.{schema}.profiles")) == view_in_duckdb(s3.url)

    write_store("later", intervals_at("2026-02-01T00", 3))
    s3.upload("later")
    expected = [ask(question, s3.url) for question in QUESTIONS]
    assert "2026-02-01" in expected[0][0] and all(len(output) > 20 for output, _ in expected)
    forget_aws_settings(monkeypatch)
    monkeypatch.setenv("REPERF_DUCKDB", "/nonexistent")
    for question, answer in zip(QUESTIONS, expected):
        assert ask(question, s3.url, engine(trino, schema)) == answer, question


def test_views_filters_reach_the_files_and_a_newer_file_is_refused(trino):
    write_mixed_store("store")
    schema = define(trino, "store")
    view = f"hive.{schema}.profiles"
    where = """day = DATE '2026-01-31' AND host = 'web1' AND time > TIMESTAMP '2026-01-31 03:00'
        AND element_at(labels, 'release') = 'v1'"""
    ((plan,),) = trino.sql(f"EXPLAIN SELECT stack FROM {view} WHERE {where}")
    assert len(re.findall(r"PARTITION_KEY\s+:: \[\[2026-01-31\]\]", plan)) == 2
    (scan,) = [line for line in plan.splitlines() if "ScanFilter" in line and "web1" in line]
    assert "2026-01-31 03:00" in scan and "'release'" in scan

    (newer,) = write_store("store", [Interval("web1", "2026-01-31T03:00:00", version=2)])
    with pytest.raises(RuntimeError, match=f"{newer} has version 2 of the layout"):
        trino.sql(f"SELECT count(*) FROM {view}")
    refusal = ask("report", "store", engine(trino, schema), status=1)
    assert refusal == ask("report", "store", status=1) and str(newer) in refusal[1]


@pytest.mark.parametrize("place, count", [("directory", 100), ("s3", 4)])
def test_bad_files_are_named_and_left_out(trino, s3, place, count):
    folder = "it's é %41"
    # A hundred are more than Trino is told of one by one.
    files = write_store(folder, intervals_at("2026-01-31T03", count))
    day, good = files[0].parent, files[0].read_bytes()
    files[1].write_bytes(good[: len(good) // 2])
    files[2].write_bytes(good[:4] + b"\xff" * 400 + good[404:])
    files[3].write_bytes(b"PAR1")
    (day / "notes (1).parquet").write_text("no Parquet file at all")
    sql("COPY (SELECT 1 AS other) TO 'a.parquet'; COPY (SELECT 'x' AS version) TO 'b.parquet';")
    for name in ("a.parquet", "b.parquet"):
        shutil.move(name, day)
    short = Interval("web1", "2026-01-31T04:00:00", [Row("a"), Row("b")])
    write_files(folder, {short.name: short.records()[:-1]})
    store = folder if place == "directory" else s3.url
    if place == "s3":
        s3.upload(folder)

    question = "report -q -n --sort host,sym"
    rows, notes = ask(question, store, engine(trino, define(trino, store)), status=1)
    expected_rows, expected_notes = ask(question, store, status=1)
    named = re.findall(r"Left out '(.*?parquet)'", notes)
    assert rows == expected_rows and "web1" in rows
    assert named == re.findall(r"Left out '(.*?parquet)'", expected_notes) and len(named) == 7


def test_no_cache_hides_a_change_silently(trino):
    first = intervals_at("2026-01-30T03", 3)
    files = write_store("store", first)
    schema = define(trino, "store")

    def answer(catalog, question="report -n"):
        return ask(question, "store", engine(trino, schema, catalog))

    assert answer("cached") == ask("report -n", "store")
    assert "Trino has used a cached list of files" in answer("listed")[1]

    write_store("store", intervals_at("2026-01-31T03", 3))
    assert "Whole days may be missing" in answer("readonly")[1]
    assert "sync_partition_metadata" in answer("readonly", "report --since 2026-01-30")[1]
    known = "report --since 2026-01-30T00:00:00Z --until 2026-01-31T00:00:00Z"
    assert answer("readonly", known) == ask(known, "store")

    # Another catalog tells the metastore first, so this one's cache is behind it.
    write_merged("store", first)
    files[0].unlink()
    assert answer("hive") == answer("cached") == ask("report -n", "store")
    shutil.rmtree(files[0].parent)
    stray = pathlib.Path("store/day=old")
    stray.mkdir()
    assert "day=old" in ask("report", "store", engine(trino, schema), status=1)[1]
    stray.rmdir()
    assert answer("cached") == ask("report -n", "store")


def test_table_must_be_that_of_the_store(trino):
    write_store("store", intervals_at("2026-01-30T03", 1))
    schema = define(trino, "store")
    _, notes = ask("report", "other", engine(trino, schema), status=1)
    assert f"reads 'file://{pathlib.Path.cwd()}/store', not " in notes
    _, notes = ask("report", "store", f"--engine=trino+{trino.url}", status=1)
    assert "has no table hive.reperf.profile_files" in notes and "schema --for trino" in notes


def test_tls_and_token(trino):
    write_store("store", intervals_at("2026-01-30T03", 1))
    secure = f"--engine=trino+{trino.tls_url}/hive/{define(trino, 'store')}"
    pathlib.Path("token").write_text(trino.token + "\n")
    trust, token = f"--ca-file={trino.certificate}", "--token-file=token"
    assert ask("report", "store", secure, trust, token)[0] == ask("report", "store")[0]
    assert "status 401" in ask("report", "store", secure, trust, status=1)[1]
    assert "--ca-file" in ask("report", "store", secure, token, status=1)[1]


def test_engines_agree_on_more_than_a_million_rows(trino):
    """So many are summed by another statement, and their stacks come in many pages."""
    count = 1_100_000
    (file,) = write_store("store", [Interval("web1", "2026-01-31T03:00:00", [Row("main")])])
    sql(
        f"""CREATE TABLE t AS FROM read_parquet('{file}', hive_partitioning = false);
        COPY (SELECT * REPLACE ({count}::BIGINT AS sample_rows) FROM t WHERE kind = 'interval'
          UNION ALL SELECT t.* REPLACE (i % 100000 AS stack_id, 'c' || i // 100000 AS comm,
            'main;f' || i % 100000 || ';g' || i % 50 AS stack, 'a;a;a' AS binaries, 'uuu' AS kinds)
          FROM t, range({count}) r(i) WHERE kind = 'sample') TO '{file}';"""
    )
    choice = engine(trino, define(trino, "store"))
    for question, lines in [
        ("report -q --sort comm,sym", 550),
        ("export --format folded -s sym", 10**5),
    ]:
        expected = ask(question, "store")
        assert ask(question, "store", choice) == expected
        assert expected[0].count("\n") >= lines
