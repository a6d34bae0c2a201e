"""What --wall costs a program that switches often."""

import pathlib
import statistics

from measuring import Command, run
from setting import Bench

SOURCE = pathlib.Path(__file__).parents[1] / "tests/workloads/waits.c"


def wall(bench: Bench) -> None:
    program = str(bench.directory / "waits")
    run(["cc", "-O2", "-pthread", str(SOURCE), "-o", program])
    record = [bench.reperf, "record", "-q", "--wall", "-o", str(bench.directory / "wall.data")]

    def seconds(command: Command) -> float:
        """By the program's own clock."""
        return int(dict(line.split() for line in run(command).splitlines())["main"]) / 1e9

    bench.table.start("The slowdown by `record --wall`, in percent")
    for title, words, switches, most in (
        ("two threads that take turns", "turns 5000 95000", 10_000, 8),
        ("a thread that naps", "naps 10000 20000", 10_000, 8),
        ("two threads that do nothing else", "turns 400000 0", 800_000, None),
    ):
        command = [program, *words.split()]
        pairs = [(seconds(command), seconds([*record, *command])) for _ in range(9)]
        rate = switches / statistics.median(alone for alone, _ in pairs)
        slowdown = statistics.median(observed / alone for alone, observed in pairs) - 1
        bench.table.require(f"{title}, {rate:,.0f} switches a second", 100 * slowdown, most=most)
