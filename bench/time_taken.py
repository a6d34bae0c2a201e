"""The time that recording takes from a program that watches its own clock.

One copy of bench/interruptions.cpp runs under each recorder, and one under none. All of them share
one CPU with the recorders, so a recorder's own turns are lost time too, like its interrupts. The
copies take turns, for a short window each, so that a change in the machine's speed falls on all
alike. A window spans several of a recorder's wake-ups, and a round is shorter than the interval
at which reperf flushes, so each recorder does its work within its own windows.
"""

import contextlib
import os
import statistics
import subprocess
from typing import Iterable

from measuring import Command
from setting import WITH_TRACEFS, Bench

ROUNDS = 20


def measure_window(program: subprocess.Popen[bytes]) -> int:
    assert program.stdin and program.stdout
    program.stdin.write(b"\n")
    return int(program.stdout.readline())


def middle_mean(values: Iterable[float]) -> float:
    """The mean of the middle half, which a window that the host has disturbed does not move."""
    ordered = sorted(values)
    quarter = len(ordered) // 4
    return statistics.mean(ordered[quarter : len(ordered) - quarter])


def take_windows(commands: list[Command]) -> list[list[int]]:
    """By command, the nanoseconds of each of its windows."""
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    pipe = subprocess.PIPE
    with contextlib.ExitStack() as stack:
        programs = [
            stack.enter_context(subprocess.Popen([*pinned, *each], 0, stdin=pipe, stdout=pipe))
            for each in commands
        ]
        # The recorders are still starting during this round.
        for program in programs:
            measure_window(program)
        windows: list[list[int]] = [[] for _ in programs]
        for _ in range(ROUNDS):
            for program, own in zip(programs, windows):
                own.append(measure_window(program))
    return windows


def nanoseconds_per_sample(
    bench: Bench, tools: list[str], options: Command, window: Command
) -> list[float]:
    """By tool, for each sample that reaches its file. `window` is the program's arguments."""
    program = [str(bench.build / "bench/interruptions"), *window]
    paths = [bench.directory / f"taken-{number}.data" for number in range(len(tools))]
    recorders = [
        [*WITH_TRACEFS, tool, "record", "-q", "-o", str(path), *options, "--", *program]
        for tool, path in zip(tools, paths)
    ]
    unrecorded, *recorded = take_windows([program, *recorders])
    costs = []
    for path, windows in zip(paths, recorded):
        samples = bench.samples(path) / (ROUNDS + 1)
        costs.append([(own - alone) / samples for own, alone in zip(windows, unrecorded)])
        path.unlink()
    # Neighbouring windows share the machine's speed, so their ratios are steadier than they are.
    first = middle_mean(costs[0])
    return [first * middle_mean(a / b for a, b in zip(own, costs[0])) for own in costs]
