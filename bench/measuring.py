"""Timing commands side by side, and printing the ratios."""

import dataclasses
import json
import pathlib
import shlex
import statistics
import subprocess
import tempfile
import typing

from released import TOLERANCE, Figure, beside, released_command

Command = list[str]
TURNS = 5
# A difference of 5% shows only if the runs alternate closely.
TURNS_BESIDE_RELEASE = 20


def run(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_runs(
    command: Command, runs: int, warmups: int, prepare: Command | None = None
) -> list[float]:
    """Back-to-back runs with the output discarded."""
    with tempfile.NamedTemporaryFile() as results:
        options = [
            "-N",
            "--style=none",
            f"--warmup={warmups}",
            f"--runs={runs}",
            f"--export-json={results.name}",
            *([f"--prepare={shlex.join(prepare)}"] if prepare else []),
        ]
        subprocess.run(
            ["hyperfine", *options, shlex.join(command)], check=True, stderr=subprocess.DEVNULL
        )
        return list(json.loads(pathlib.Path(results.name).read_text())["results"][0]["times"])


def take_turns(entrants: list[tuple[Command, int]], turns: int) -> list[float]:
    """Each command's runs are spread over turns, so that a slow minute falls on all alike."""
    times: list[list[float]] = [[] for _ in entrants]
    for turn in range(1, turns + 1):
        for (command, runs), own in list(zip(entrants, times))[:: 1 if turn % 2 else -1]:
            if due := round(runs * turn / turns) - len(own):
                own += time_runs(command, due, warmups=int(runs > 1 and not own))
    return [statistics.median(own) for own in times]


def medians_in_turns(*entrants: tuple[Command, int]) -> list[float]:
    """The median seconds of each command. The release runs next to each command of ours."""
    twins = [released_command(command) for command, _ in entrants]
    everyone = [
        (each, runs)
        for (command, runs), twin in zip(entrants, twins)
        for each in (command, twin)
        if each
    ]
    medians = iter(take_turns(everyone, TURNS_BESIDE_RELEASE if any(twins) else TURNS))
    figures = []
    for (command, _), twin in zip(entrants, twins):
        seconds = next(medians)
        if twin:
            memory = peak_megabytes(command)
            assert isinstance(memory, Figure)
            seconds = beside(seconds, next(medians), memory / memory.released)
        figures.append(seconds)
    return figures


def median_seconds(command: Command, runs: int) -> float:
    return medians_in_turns((command, runs))[0]


def peak_megabytes(command: Command) -> float:
    if not (twin := released_command(command)):
        return peak_of_one_run(command)
    runs = [(peak_of_one_run(command), peak_of_one_run(twin)) for _ in range(3)]
    ours, released = (statistics.median(own) for own in zip(*runs))
    return beside(ours, released)


def peak_of_one_run(command: Command) -> float:
    with tempfile.NamedTemporaryFile() as results:
        quiet = subprocess.DEVNULL
        subprocess.run(
            ["/usr/bin/time", "-f%M", "-o", results.name, *command],
            check=True,
            stdout=quiet,
            stderr=quiet,
        )
        return int(pathlib.Path(results.name).read_text()) / 1024


class Peer(typing.NamedTuple):
    """Another tool's figure, and the least ratio of it to ours."""

    value: float
    target: float | None = None


@dataclasses.dataclass
class Table:
    """Prints each comparison as it is made, and remembers the missed targets."""

    with_release: bool = False
    missed: list[str] = dataclasses.field(default_factory=list)

    def start(self, title: str, reference: str = "perf") -> None:
        columns = ["Work", reference, "reperf", "Ratio", "Target", "Debian's perf"]
        if self.with_release:
            columns += ["Released", "Cost beside it", "Memory beside it"]
        print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)

    def _release_cells(self, work: str, ours: float, unit: str, is_rate: bool = False) -> str:
        """In both ratios, less is better."""
        if not isinstance(ours, Figure):
            return " | | |" if self.with_release else ""
        cells = [figure(ours.released, unit)]
        for ratio in (ours.released / ours if is_rate else ours / ours.released, ours.memory_ratio):
            worse = ratio is not None and ratio > TOLERANCE
            cells.append("" if ratio is None else f"{ratio:.2f}x{' WORSE' if worse else ''}")
        if "WORSE" in "".join(cells):
            self.missed.append(f"{work}, beside the release")
        return f" {' | '.join(cells)} |"

    def _verdict(self, work: str, ratio: float, target: float | None) -> str:
        if target is None:
            return ""
        if ratio < target:
            self.missed.append(work)
        return f"{target:.3g}x" + (" MISSED" if ratio < target else "")

    def compare(
        self,
        work: str,
        theirs: float,
        ours: float,
        unit: str,
        target: float | None = None,
        debian: Peer | None = None,
    ) -> None:
        ratio = theirs / ours
        cells = [work, figure(theirs, unit), figure(ours, unit), f"{ratio:.2f}x"]
        cells += [self._verdict(work, ratio, target), ""]
        if debian:
            ratio = debian.value / ours
            verdict = self._verdict(f"{work}, beside Debian's perf", ratio, debian.target)
            cells[-1] = f"{figure(debian.value, unit)}: {ratio:.2f}x" + (
                verdict and f" ({verdict})"
            )
        print(f"| {' | '.join(cells)} |" + self._release_cells(work, ours, unit), flush=True)

    def require(
        self, work: str, value: float, least: float | None = None, most: float | None = None
    ) -> None:
        """A figure that has no peer."""
        met = (least is None or value >= least) and (most is None or value <= most)
        if not met:
            self.missed.append(work)
        bounds = {"at least": least, "at most": most}
        target = "".join(f"{name} {bound:g}" for name, bound in bounds.items() if bound is not None)
        release = self._release_cells(work, value, "", is_rate=least is not None)
        print(
            f"| {work} | | {value:.4g} | | {target}{'' if met else ' MISSED'} | |{release}",
            flush=True,
        )


def figure(value: float, unit: str) -> str:
    if not unit:
        return f"{value:.4g}"
    if unit == "s" and value < 1:
        return f"{value * 1000:.3g} ms"
    return f"{value:.3g} s" if unit == "s" else f"{value:,.0f} {unit}"
