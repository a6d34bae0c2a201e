"""Stores of a fleet, from plain values. It follows src/fleet/store/layout.h, and runs no reperf.

    write_store("store", [Interval("web1", "2026-01-31T03:00:00", [Row("main;work", 3)])])
"""

import dataclasses
import datetime
import hashlib
import json
import os
import pathlib
import random
import tempfile
from typing import Any, Iterable, Mapping, Sequence

from fleet_tools import sql

Path = str | os.PathLike[str]
ROW_LABELS = ("comm", "unit", "container", "pod", "vm", "state")
COLUMNS = {
    "version": "INTEGER",
    "kind": "TEXT",
    "interval_id": "BIGINT",
    "time": "TIMESTAMP",
    "host": "TEXT",
    "labels": "TEXT",
    "length_ms": "BIGINT",
    "cpus": "INTEGER",
    "lost": "BIGINT",
    "sample_rows": "BIGINT",
    **dict.fromkeys(("event", "weight_unit", *ROW_LABELS), "TEXT"),
    **dict.fromkeys(("samples", "weight", "stack_id"), "BIGINT"),
    **dict.fromkeys(("stack", "binaries", "kinds"), "TEXT"),
}
# The weight of a sample, unless a row says otherwise.
PERIOD = 50_000_000


@dataclasses.dataclass
class Row:
    """By default each frame is user code of the binary "app". A VM's counter has no stack."""

    stack: str
    samples: int = 1
    weight: int | None = None
    event: str = "cpu-clock"
    weight_unit: str = "nanoseconds"
    comm: str = "app"
    unit: str = ""
    container: str = ""
    pod: str = ""
    vm: str = ""
    state: str = ""
    binaries: str | None = None
    kinds: str | None = None

    def cells(self) -> dict[str, Any]:
        frames = len(self.stack.split(";")) if self.stack else 0
        usual = {
            "weight": self.samples * PERIOD,
            "binaries": ";".join(["app"] * frames),
            "kinds": "u" * frames,
        }
        cells: dict[str, Any] = usual | {k: v for k, v in vars(self).items() if v is not None}
        texts = "\n".join(cells[name] for name in ("stack", "binaries", "kinds"))
        digest = hashlib.sha256(texts.encode()).digest()
        return cells | {"stack_id": int.from_bytes(digest[:8], "big", signed=True)}


@dataclasses.dataclass
class Interval:
    host: str
    # In UTC, as "2026-01-31T03:00:00".
    time: str
    rows: Sequence[Row] = ()
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    length_ms: int = 60_000
    cpus: int = 2
    lost: int = 0
    version: int = 1
    id: int = dataclasses.field(default_factory=lambda: random.getrandbits(64) - 2**63)

    @property
    def name(self) -> str:
        """That of its own file, below the store."""
        start = datetime.datetime.fromisoformat(self.time)
        return f"day={start:%F}/interval-{start:%Y%m%dT%H%M%SZ}-{self.id % 2**64:016x}.parquet"

    def records(self) -> list[dict[str, Any]]:
        labels = json.dumps(self.labels, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        shared = {"version": self.version, "interval_id": self.id, "labels": labels}
        shared |= {"time": self.time, "host": self.host}
        own = {"length_ms": self.length_ms, "cpus": self.cpus, "lost": self.lost}
        return [shared | own | {"kind": "interval", "sample_rows": len(self.rows)}] + [
            shared | row.cells() | {"kind": "sample"} for row in self.rows
        ]


def literal(text: Path) -> str:
    return "'" + os.fspath(text).replace("'", "''") + "'"


def write_files(
    store: Path, files: Mapping[str, Iterable[Mapping[str, Any]]]
) -> list[pathlib.Path]:
    """Writes each name's records as they are, with NULL for the columns that they lack."""
    paths = [pathlib.Path(store, name).absolute() for name in files]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as source:
        for number, records in enumerate(files.values()):
            source.writelines(json.dumps({**record, "file": number}) + "\n" for record in records)
        source.flush()
        columns = COLUMNS | {"file": "INTEGER"}
        script = f"CREATE TABLE t AS FROM read_ndjson({literal(source.name)}, columns={columns});"
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            query = f"SELECT * EXCLUDE (file) FROM t WHERE file = {number}"
            script += f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd);\n"
        sql(script)
    return paths


def write_store(store: Path, intervals: Iterable[Interval]) -> list[pathlib.Path]:
    """A file for each interval, as agents write them."""
    return write_files(store, {interval.name: interval.records() for interval in intervals})


def write_merged(store: Path, intervals: Sequence[Interval], generation: int = 1) -> pathlib.Path:
    """One merged file with these intervals, which are of one day."""
    records = [record for interval in intervals for record in interval.records()]
    stacks = {}
    for record in records:
        if record["kind"] == "sample":
            texts = {name: record.pop(name) for name in ("stack", "binaries", "kinds")}
            head = {name: record[name] for name in ("version", "stack_id")}
            stacks[record["stack_id"]] = head | texts | {"kind": "stack"}
    folder = intervals[0].name.partition("/")[0]
    name = f"{folder}/merged-{generation:06}-{random.getrandbits(64):016x}.parquet"
    records.sort(key=lambda record: str(record["kind"]))
    return write_files(store, {name: records + list(stacks.values())})[0]
