"""Timing commands side by side, and printing the ratios."""

import dataclasses
import json
import pathlib
import shlex
import statistics
import subprocess
import tempfile

Command = list[str]
TURNS = 5


def run(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_runs(command: Command, runs: int, warmups: int) -> list[float]:
    """Back-to-back runs with the output discarded."""
    with tempfile.NamedTemporaryFile() as results:
        options = [
            "-N",
            "--style=none",
            f"--warmup={warmups}",
            f"--runs={runs}",
            f"--export-json={results.name}",
        ]
        subprocess.run(
            ["hyperfine", *options, shlex.join(command)], check=True, stderr=subprocess.DEVNULL
        )
        return list(json.loads(pathlib.Path(results.name).read_text())["results"][0]["times"])


def medians_in_turns(*entrants: tuple[Command, int]) -> list[float]:
    """Each command's runs are spread over turns, so that a slow minute falls on all alike."""
    times: list[list[float]] = [[] for _ in entrants]
    for turn in range(1, TURNS + 1):
        for (command, runs), own in zip(entrants, times):
            if due := round(runs * turn / TURNS) - len(own):
                own += time_runs(command, due, warmups=int(runs > 1 and not own))
    return [statistics.median(own) for own in times]


def median_seconds(command: Command, runs: int) -> float:
    return medians_in_turns((command, runs))[0]


def peak_megabytes(command: Command) -> float:
    with tempfile.NamedTemporaryFile() as results:
        quiet = subprocess.DEVNULL
        subprocess.run(
            ["/usr/bin/time", "-f%M", "-o", results.name, *command],
            check=True,
            stdout=quiet,
            stderr=quiet,
        )
        return int(pathlib.Path(results.name).read_text()) / 1024


@dataclasses.dataclass
class Table:
    """Prints each comparison as it is made, and remembers the missed targets."""

    missed: list[str] = dataclasses.field(default_factory=list)

    def start(self, title: str, reference: str = "perf") -> None:
        print(
            f"\n{title}\n\n| Work | {reference} | reperf | Ratio | Target |\n|---|---|---|---|---|",
            flush=True,
        )

    def compare(
        self, work: str, theirs: float, ours: float, unit: str, target: float | None = None
    ) -> None:
        ratio = theirs / ours
        verdict = "" if target is None else f"{target:.2g}x" + (" MISSED" if ratio < target else "")
        if "MISSED" in verdict:
            self.missed.append(work)
        print(
            f"| {work} | {figure(theirs, unit)} | {figure(ours, unit)} | {ratio:.2f}x | {verdict} |",
            flush=True,
        )

    def require(
        self, work: str, value: float, least: float | None = None, most: float | None = None
    ) -> None:
        """A figure that has no peer."""
        met = (least is None or value >= least) and (most is None or value <= most)
        if not met:
            self.missed.append(work)
        target = f"at least {least:g}" if least is not None else f"at most {most:g}"
        print(f"| {work} | | {value:.4g} | | {target}{'' if met else ' MISSED'} |", flush=True)


def figure(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{value * 1000:.3g} ms"
    return f"{value:.3g} s" if unit == "s" else f"{value:,.0f} {unit}"
