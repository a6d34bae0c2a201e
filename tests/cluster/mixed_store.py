"""A store with all that a reader must cope with, and its view's rows as DuckDB has them."""

import datetime
import json
from typing import Any, Iterable

from construct_store import Interval, Row, write_merged, write_store
from fleet_tools import sql
from harness import reperf

ODD_TEXTS = ["it's", 'a"b\\c', "'); DROP TABLE x; --", "${env:HOME}%_", "é 漢字 🔥", "<b>&amp"]


def rows_of(seed: int) -> list[Row]:
    odd = ODD_TEXTS[seed % len(ODD_TEXTS)]
    return [
        Row("main;serve;parse", 5 + seed, unit="web.service"),
        Row("main;serve;write;vfs_write", 2, kinds="uuuk", binaries="app;app;libc.so.6;[kernel]"),
        Row(f"main;{odd.replace(';', ':')}", 1 + seed % 3, comm=odd, pod=odd),
        # No double holds this weight.
        Row("main;fault", 1, 2**53 + 1, event="page-faults", weight_unit="count"),
        Row("", 0, 100 + seed, event="vm:exits", weight_unit="count", vm="db"),
    ]


def intervals_at(hour: str, count: int) -> list[Interval]:
    return [
        Interval(
            ["web1", "web2", ODD_TEXTS[2]][at % 3],
            f"{hour}:{at // 3:02}:00.250",
            rows_of(at),
            {"release": f"v{at % 2}", "note": ODD_TEXTS[at % len(ODD_TEXTS)]},
            lost=at % 2,
        )
        for at in range(count)
    ]


def write_mixed_store(store: str) -> None:
    """A merged day, one whose compaction was killed, and one of small files."""
    write_merged(store, intervals_at("2026-01-29T23", 12))
    halfway = intervals_at("2026-01-30T00", 12)
    write_merged(store, halfway[:4])
    write_merged(store, halfway[:9], generation=2)
    write_store(store, halfway[6:] + intervals_at("2026-01-31T23", 9))


def in_order(rows: Iterable[Iterable[Any]]) -> list[str]:
    """The rows of `SELECT * FROM profiles`, the same from any engine."""
    return sorted(
        json.dumps([datetime.datetime.fromisoformat(time).isoformat(), *rest], sort_keys=True)
        for time, *rest in rows
    )


def view_in_duckdb(store: str) -> list[str]:
    view = reperf("fleet", "schema", "--from", store).stdout
    rows = sql(view + "SELECT * REPLACE (to_json(labels) AS labels) FROM profiles;")
    assert len(rows) == 33 * len(rows_of(0))
    return in_order(row.values() for row in rows)
