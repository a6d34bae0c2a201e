"""What --wall costs a program that switches often."""

import pathlib
import statistics

from measuring import Command, run
from setting import Bench

SOURCE = "tests/workloads/waits.c"


def wall(bench: Bench) -> None:
    program = str(bench.directory / "waits")
    run(["gcc", "-O2", "-pthread", str(pathlib.Path(__file__).parents[1] / SOURCE), "-o", program])
    record = [bench.reperf, "record", "-q", "--wall", "-o", str(bench.directory / "wall.data")]

    def seconds(prefix: Command, turns: int, work: int) -> float:
        """By the program's own clock. Each turn has two switches."""
        lines = run([*prefix, program, "turns", str(turns), str(work)]).splitlines()
        return int(dict(line.split() for line in lines)["main"]) / 1e9

    def compare(title: str, turns: int, work: int, most: float | None) -> None:
        pairs = [(seconds([], turns, work), seconds(record, turns, work)) for _ in range(9)]
        alone = statistics.median(alone for alone, _ in pairs)
        slowdown = statistics.median(observed / alone for alone, observed in pairs)
        rate = f"{2 * turns / alone:,.0f} switches a second"
        bench.table.require(
            f"slowdown {title}, at {rate}, percent", 100 * (slowdown - 1), most=most
        )

    bench.table.start("`record --wall` on two threads that take turns on one CPU")
    trial_work = 100_000
    per_switch = statistics.median(seconds([], 1000, trial_work) for _ in range(5)) / 2000
    compare("of a busy program", 5000, round(trial_work * 1e-4 / per_switch), 8)
    compare("in a storm", 500_000, 0, None)
