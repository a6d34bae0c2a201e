"""Carries a released build along, so that each measurement of ours is also made of it."""

import statistics
from typing import Callable

# A row fails if it is slower or larger than the release by more than this factor.
TOLERANCE = 1.05


class Program(str):
    """The path of one of our programs, which knows its released counterpart, if there is one."""

    released: str | None = None


class Figure(float):
    """A measurement of ours, with the release's."""

    released: float
    # For a time: the ratio of the two commands' peak memory.
    memory_ratio: float | None = None


def beside(ours: float, released: float | None, memory_ratio: float | None = None) -> float:
    if released is None:
        return ours
    figure = Figure(ours)
    figure.released, figure.memory_ratio = released, memory_ratio
    return figure


def released_command(command: list[str]) -> list[str] | None:
    """The command with the release in our place; None if that changes nothing."""
    words = [(word.released or word) if isinstance(word, Program) else word for word in command]
    return words if words != command else None


def measure_both(measure: Callable[[str], float], program: Program, runs: int = 1) -> float:
    """The median of `measure` for a program and for its release, which take turns to go first."""
    programs = [str(program), *([program.released] if program.released else [])]
    values: list[list[float]] = [[] for _ in programs]
    for run in range(runs):
        for path, own in list(zip(programs, values))[:: -1 if run % 2 else 1]:
            own.append(measure(path))
    ours, *released = (statistics.median(own) for own in values)
    return beside(ours, released[0] if released else None)
