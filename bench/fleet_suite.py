"""The size of a compacted store, and the cost of questions about it.

REPERF_BENCH_FLEET_ROWS gives it fewer rows, and keeps it for the next run with that number.
"""

import os
import pathlib
import shlex
import shutil
import subprocess
import tempfile

from duckdb_tools import TOOLS, provide_duckdb
from measuring import Command, median_seconds, run
from setting import ONE_COMPILE, Bench

ROWS = 100_000_000
STACKS = 1_000_000
ROWS_A_MINUTE = 1000
# So many stacks are in every interval. The rest are as likely as Zipf's law makes them.
HOT_STACKS = 100
# The files that the compaction starts from, each for a part of the day. It merges them in threes.
PARTS = 12
DAY = "2026-01-31"

# Each stack is the outer part of one real stack and the inner part of another, cut anywhere.
RECOMBINE = r"""
CREATE MACRO dice(seed, sides) AS (hash(seed) >> 1::UBIGINT)::BIGINT % sides;
CREATE TABLE real AS SELECT row_number() OVER (ORDER BY line) - 1 AS n,
  string_split(regexp_replace(line, ' \d+$', ''), ';') AS frames
FROM (SELECT unnest(string_split(trim(content, chr(10)), chr(10))) AS line FROM read_text({folded}));
CREATE TABLE pieces AS SELECT n, len(frames) AS depth,
  [regexp_replace(f, ' \([^ ]*\)$', '') FOR f IN frames] AS names,
  [regexp_extract(f, ' \(([^ ]*)\)$', 1) FOR f IN frames] AS files FROM real;
CREATE MACRO texts(names, files) AS [array_to_string(names, ';'), array_to_string(files, ';'),
  array_to_string([if(f LIKE '[kernel%', 'k', 'u') FOR f IN files], '')];
CREATE TABLE halves AS SELECT n, cut,
  texts(names[:ceil(depth * cut / 8)::INT], files[:ceil(depth * cut / 8)::INT]) AS outer_part,
  texts(names[depth * cut // 8 + 1:], files[depth * cut // 8 + 1:]) AS inner_part
FROM pieces, range(1, 8) AS eighths(cut) WHERE depth >= 8;
SET VARIABLE real_stacks = (SELECT count(*) FROM real);
CREATE TABLE draws AS SELECT i % 7 + 1 AS cut,
  dice(i, getvariable('real_stacks')) AS first,
  dice(hash(i), getvariable('real_stacks')) AS second FROM range({stacks} * 8 // 5) AS t(i);
CREATE TABLE joined AS SELECT a.outer_part[1] || ';' || b.inner_part[1] AS stack,
  a.outer_part[2] || ';' || b.inner_part[2] AS binaries, a.outer_part[3] || b.inner_part[3] AS kinds
FROM draws JOIN halves a ON a.n = first AND a.cut = draws.cut
JOIN halves b ON b.n = second AND b.cut = draws.cut;
CREATE TABLE kept AS SELECT any_value(rowid) AS row, row_number() OVER (ORDER BY hash(stack)) - 1 AS rank
FROM joined GROUP BY hash(stack);
DELETE FROM kept WHERE rank >= {stacks};
CREATE TABLE stacks AS SELECT rank, joined.*,
  ('0x' || left(sha256(concat_ws(chr(10), stack, binaries, kinds)), 16))::UBIGINT::BIT::BIGINT AS stack_id
FROM joined JOIN kept ON joined.rowid = row;
DROP TABLE joined;
"""

# An interval takes one stack from each band of ranks, so its rows are distinct. Bands widen
# geometrically. The first intervals by `turn` go through a band in order, so no stack is left out.
# A stack belongs to one of 20 services, each with two threads' names. Hosts get the second release
# one after the other.
SAMPLES = """
CREATE TABLE bands AS SELECT band, low, lead(low, 1, {stacks}) OVER (ORDER BY band) - low AS width
FROM (SELECT band, if(band < {hot}, band, greatest(band,
    floor({hot} * pow({stacks} / {hot}, (band - {hot}) / ({bands} - {hot})))))::BIGINT AS low
  FROM range({bands}) AS t(band));
CREATE TABLE intervals AS SELECT minute, hash(i)::BIT::BIGINT AS interval_id,
  row_number() OVER (ORDER BY hash(i)) - 1 AS turn,
  TIMESTAMP '{day}' + to_minutes(minute) + to_milliseconds(dice(machine, 1000) + dice(-i, 9)) AS time,
  printf('host%03d', machine) AS host,
  if(minute < 600 + machine * 3, '{{"release":"1.41"}}', '{{"release":"1.42"}}') AS labels
FROM (SELECT i, i // 1440 AS machine, i % 1440 AS minute FROM range({intervals}) AS t(i));
CREATE VIEW samples AS SELECT * EXCLUDE (service), samples * 52631578 AS weight FROM (
  SELECT minute, turn, interval_id, time, host, labels, 'cpu-clock' AS event,
    'nanoseconds' AS weight_unit,
    low + if(turn < width, turn, dice(turn * {bands} + band, width)) AS rank,
    'service' || dice(rank, 20) AS service,
    service || if(dice(-turn * {bands} - band, 2) = 0, '-io', '-work') AS comm,
    service || '.service' AS unit, '' AS container, '' AS pod, '' AS vm,
    '' AS state,
    greatest(1, round({hot} / (rank + 1) * -ln((dice(hash(turn * {bands} + band), 9999) + 1) / 10000)))::BIGINT
      AS samples
  FROM intervals, bands);
CREATE TABLE layout (version INTEGER, kind TEXT, interval_id BIGINT, time TIMESTAMP, host TEXT,
  labels TEXT, length_ms BIGINT, cpus INTEGER, lost BIGINT, sample_rows BIGINT, event TEXT,
  weight_unit TEXT, comm TEXT, unit TEXT, container TEXT, pod TEXT, vm TEXT, state TEXT,
  samples BIGINT, weight BIGINT, stack_id BIGINT, stack TEXT, binaries TEXT, kinds TEXT);
"""

FILE = """
COPY (FROM layout UNION ALL BY NAME SELECT 1 AS version, * FROM (
  SELECT 'interval' AS kind, interval_id, time, host, labels, 60000 AS length_ms, 2 AS cpus,
    0 AS lost, {bands} AS sample_rows FROM intervals WHERE {chosen}
  UNION ALL BY NAME {rest}) {order}) TO {path} (FORMAT parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false);
"""
MERGED_ROWS = """
SELECT 'sample' AS kind, samples.* EXCLUDE (minute, turn, rank), stack_id
FROM samples JOIN stacks USING (rank) WHERE {chosen}
UNION ALL BY NAME SELECT 'stack' AS kind, * EXCLUDE (rank) FROM stacks
WHERE rank IN (SELECT rank FROM samples WHERE {chosen})
"""
AGENT_ROWS = """
SELECT 'sample' AS kind, * EXCLUDE (minute, turn, rank)
FROM samples JOIN stacks USING (rank) WHERE {chosen}
"""


def duckdb(script: str) -> str:
    shell = [str(TOOLS / "bin/duckdb"), "-bail", "-list", "-noheader"]
    return subprocess.run(shell, input=script, check=True, stdout=subprocess.PIPE, text=True).stdout


def literal(path: pathlib.Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def file_sql(path: pathlib.Path, chosen: str, rows: str, order: str = "") -> str:
    rest = rows.format(chosen=chosen)
    return FILE.format(
        path=literal(path), chosen=chosen, rest=rest, order=order, bands=ROWS_A_MINUTE
    )


def generate(bench: Bench, folder: pathlib.Path, rows: int) -> None:
    """Makes `store`, as earlier compactions of the day would leave it, and `minute.parquet`."""
    day = folder / f"store/day={DAY}"
    day.mkdir(parents=True)
    recording, folded = str(folder / "compile.data"), folder / "compile.folded"
    run([bench.reperf, "record", "-q", "-g", "-F2000", "-o", recording, *shlex.split(ONE_COMPILE)])
    run([bench.reperf, "export", "-i", recording, "--sort", "sym,dso", "-o", str(folded)])
    script = (
        f"SET temp_directory = {literal(folder / 'spill')}; SET preserve_insertion_order = false;"
    )
    script += RECOMBINE.format(folded=literal(folded), stacks=STACKS)
    script += SAMPLES.format(
        stacks=STACKS, hot=HOT_STACKS, bands=ROWS_A_MINUTE, day=DAY, intervals=rows // ROWS_A_MINUTE
    )
    script += file_sql(
        folder / "minute.parquet",
        f"turn = {rows // ROWS_A_MINUTE - 1}",
        AGENT_ROWS,
        "ORDER BY kind, stack",
    )
    for part in range(PARTS):
        path = day / f"merged-000001-{part:016x}.parquet"
        script += file_sql(path, f"minute * {PARTS} // 1440 = {part}", MERGED_ROWS)
    duckdb(script)


def seconds_and_megabytes(command: Command) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile() as results:
        timed = ["/usr/bin/time", "-f%e %M", "-o", results.name, *command]
        result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        seconds, kilobytes = pathlib.Path(results.name).read_text().split()
    return float(seconds), int(kilobytes) / 1024


def measure_questions(bench: Bench, store: pathlib.Path) -> None:
    def measure(work: str, command: Command, seconds: float | None, megabytes: int | None) -> None:
        taken, memory = sorted(seconds_and_megabytes(command) for _ in range(3))[1]
        bench.table.require(f"{work}, seconds", taken, most=seconds)
        bench.table.require(f"{work}, MB", memory, most=megabytes)

    # No release has these commands to run beside.
    report = [str(bench.build / "reperf"), "fleet", "report", "--from", str(store)]
    measure("`fleet report` on all", report, 10, 2048)
    hour = ["--where", "host=host003", "--since", f"{DAY}T03:00Z", "--until", f"{DAY}T04:00Z"]
    bench.table.require("one host's hour, seconds", median_seconds([*report, *hour], 5), most=1)
    measure("all, by host and function", [*report, "--sort", "host,sym"], None, None)
    view = run([report[0], "fleet", "schema", "--from", str(store)])
    total = "SELECT count(*) FROM (SELECT stack, sum(weight) FROM profiles GROUP BY stack)"
    script = (
        f"SET threads = 2; SET temp_directory = {literal(store.parent / 'spill')}; {view}{total}"
    )
    seconds, megabytes = seconds_and_megabytes([str(TOOLS / "bin/duckdb"), "-c", script])
    bench.table.require("the sum by stack through the view `profiles`, seconds", seconds)
    bench.table.require("the sum by stack through the view `profiles`, MB", megabytes)


def fleet(bench: Bench) -> None:
    if not provide_duckdb("fleet"):
        return
    scaled = os.environ.get("REPERF_BENCH_FLEET_ROWS")
    folder = bench.directory.absolute() / f"fleet-{scaled or 'whole'}"
    store, costs = folder / "store", folder / "compaction"
    if not costs.exists():
        shutil.rmtree(folder, ignore_errors=True)
        generate(bench, folder, int(scaled or ROWS))
        compact = [
            str(bench.build / "reperf"),
            "fleet",
            "compact",
            "--grace=0",
            "--from",
            str(store),
        ]
        costs.write_text("%f %f" % seconds_and_megabytes(compact))

    files = literal(store / "*/*.parquet")
    counts = duckdb(
        f"SELECT count(*), count(DISTINCT stack_id), count(DISTINCT host) FROM {files} "
        f"WHERE kind = 'sample'; SELECT avg(len(kinds)), avg(strlen(stack)) FROM {files};"
    )
    rows, stacks, hosts, frames, size = map(float, counts.replace("|", " ").split())
    table = bench.table
    table.start(
        f"A store of {rows:,.0f} rows from {hosts:.0f} hosts, with {stacks:,.0f} stacks "
        f"of {frames:.0f} frames and {size:.0f} bytes on average"
    )
    stored = sum(path.stat().st_size for path in store.glob("*/*.parquet"))
    table.require("bytes for a row", stored / rows, most=12)
    minute = (folder / "minute.parquet").stat().st_size
    table.require("bytes for a row of a one-minute file", minute / ROWS_A_MINUTE)
    seconds, megabytes = map(float, costs.read_text().split())
    table.require("`fleet compact`, seconds", seconds)
    table.require("`fleet compact`, MB", megabytes)
    measure_questions(bench, store)
    if not scaled:
        shutil.rmtree(folder)
