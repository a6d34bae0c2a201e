import json
import os
import pathlib
import subprocess

from construct_store import Interval, write_store
from harness import ROOT, reperf
from mixed_store import in_order, view_in_duckdb, write_mixed_store
from trino_cluster import PREFIX, statements_in

# A conda prefix with pyspark. It runs on Trino's Java.
SPARK = pathlib.Path(os.environ.get("REPERF_SPARK", ROOT / "build/spark"))
SESSION = """
import json, os, sys
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "2")
    .config("spark.sql.maxMetadataStringLength", "1000")
    .config("spark.sql.session.timeZone", "Asia/Kathmandu")
    .getOrCreate()
)
for statement in json.load(sys.stdin):
    spark.sql(statement)
found = {"rows": spark.sql("SELECT * FROM profiles").collect()}
where = "day = '2026-01-31' AND host = 'web1' AND time > TIMESTAMP_NTZ '2026-01-31 03:00:00'"
found["plan"] = spark.sql(f"EXPLAIN SELECT stack FROM profiles WHERE {where}").first()[0]
os.renames(*sys.argv[1:])
spark.sql("REFRESH TABLE profile_files")
try:
    spark.sql("SELECT count(*) FROM profiles").collect()
except Exception as error:
    found["refusal"] = str(error)
print(json.dumps(found, default=str))
"""


def test_view_is_the_same_in_spark():
    store = "host=other/it's [a] ${st}*re"
    write_mixed_store(store)
    expected = view_in_duckdb(store)
    newer = Interval("web1", "2026-02-01T03:00:00", version=2)
    (later,) = write_store("later", [newer])
    script = reperf("fleet", "schema", "--from", store, "--for", "spark").stdout
    settings = {
        "PATH": f"{SPARK}/bin:{os.environ['PATH']}",
        "JAVA_HOME": f"{PREFIX}/lib/jvm",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": os.getcwd(),
    }
    result = subprocess.run(
        [SPARK / "bin/python", "-c", SESSION, later, f"{store}/{newer.name}"],
        input=json.dumps(statements_in(script)),
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    assert in_order(found["rows"]) == expected
    assert "EqualTo(host,web1)" in found["plan"] and "GreaterThan(time," in found["plan"]
    scans = [line.partition("PartitionFilters")[2] for line in found["plan"].splitlines()]
    assert sum("= 2026-01-31" in scan for scan in scans) == 2
    assert "A file of 2026-02-01 has version 2 of the layout" in found["refusal"]
