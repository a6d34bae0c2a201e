"""Builds recordings of the scheduler's tracepoints. Times are in microseconds."""

import dataclasses

from construct_traces import Trace, Tracepoint

STATES = {1: "S", 2: "D", 4: "T", 8: "t", 16: "X", 32: "Z", 64: "P", 128: "I"}
# Before Linux 4.14.
OLD_STATES = {1: "S", 2: "D", 4: "T", 8: "t", 16: "Z", 32: "X", 64: "x", 128: "K", 256: "W"}
START = 100_000_000


@dataclasses.dataclass
class SchedTracepoint(Tracepoint):
    """Its fields of 16 bytes are names."""

    def format_file(self, number: int) -> bytes:
        text = super().format_file(number).decode()
        for name in self.fields:
            text = text.replace(f"u128 {name};", f"char {name}[16];")
        return text.encode()


def tracepoints(wakeup: str, states: dict[int, str]) -> list[Tracepoint]:
    letters = ", ".join(f'{{ {bit}, "{letter}" }}' for bit, letter in states.items())
    mask = 2 * max(states) - 1
    state = f'REC->prev_state & {mask} ? __print_flags(REC->prev_state & {mask}, "|", {letters})'
    switch = {"prev_comm": 16, "prev_pid": 4, "prev_prio": 4, "prev_state": 8}
    switch |= {"next_comm": 16, "next_pid": 4, "next_prio": 4}
    task = {"comm": 16, "pid": 4}
    return [
        SchedTracepoint("sched:sched_switch", switch, f'"%s pid=%d", {state} : "R", REC->next_pid'),
        SchedTracepoint(f"sched:{wakeup}", task | {"prio": 4, "target_cpu": 4}),
        SchedTracepoint("sched:sched_wakeup_new", task | {"prio": 4, "target_cpu": 4}),
        SchedTracepoint("sched:sched_stat_runtime", task | {"runtime": 8}),
        SchedTracepoint(
            "sched:sched_migrate_task", task | {"prio": 4, "orig_cpu": 4, "dest_cpu": 4}
        ),
    ]


class Schedule(Trace):
    """With `only`, it is a recording of those threads, and not of the whole machine."""

    def __init__(
        self,
        order: str = "<",
        wakeup: str = "sched_waking",
        states: dict[int, str] = STATES,
        only: set[int] | None = None,
    ) -> None:
        super().__init__(tracepoints(wakeup, states), order)
        self.wakeup = wakeup
        self.bits = {letter: bit for bit, letter in states.items()} | {"R": 0}
        self.only = only
        self.names = {0: "swapper"}
        self.pids = {0: 0}
        self.running: dict[int, tuple[int, int | None]] = {}

    def features(self) -> dict[int, bytes]:
        return dict(sorted((super().features() | {7: self.pack("II", 2, 2)}).items()))

    def task(self, tid: int, name: str, pid: int = 0, born: int | None = None) -> None:
        self.names[tid], self.pids[tid] = name, pid or tid
        if self.only is None or tid in self.only:
            time = 0 if born is None else (START + born) * 1000
            trailer = self.trailer(time, tid)
            self.add(7, self.pack("iiiiQ", pid or tid, pid or 1, tid, pid or 1, time) + trailer)
            self.add(3, self.pack("ii16s", pid or tid, tid, name.encode()) + trailer)

    def event(self, name: str, time: int, cpu: int, *values: int | str) -> None:
        tid = self.running.get(cpu, (0, None))[0]
        if self.only is not None and tid not in self.only:
            return
        index = [point.name for point in self.tracepoints].index(f"sched:{name}")
        sizes = self.tracepoints[index].fields.values()
        layout = "".join({4: "i", 8: "Q", 16: "16s"}[size] for size in sizes)
        fields = [value.encode() if isinstance(value, str) else value for value in values]
        data = self.pack("H6x" + layout, index + 1, *fields)
        data += bytes(-(len(data) + 4) % 8)
        head = (index + 1, 0, self.pids[tid], tid, (START + time) * 1000, cpu, 0, len(data))
        self.add(9, self.pack("QQiiQIII", *head) + data, 1)

    def switch(self, time: int, cpu: int, state: str, after: int) -> None:
        before, since = self.running.get(cpu, (0, None))
        if before != 0 and since is not None:
            name = self.names[before]
            self.event("sched_stat_runtime", time, cpu, name, before, (time - since) * 1000)
        leaving = (self.names[before], before, 120, self.bits[state])
        self.event("sched_switch", time, cpu, *leaving, self.names[after], after, 120)
        self.running[cpu] = (after, time)

    def wake(self, time: int, cpu: int, tid: int, new: bool = False) -> None:
        name = "sched_wakeup_new" if new else self.wakeup
        self.event(name, time, cpu, self.names[tid], tid, 120, cpu)

    def migrate(self, time: int, cpu: int, tid: int, source: int, target: int) -> None:
        self.event("sched_migrate_task", time, cpu, self.names[tid], tid, 120, source, target)

    def lose(self, time: int, cpu: int, count: int) -> None:
        self.lost((START + time) * 1000, count, cpu)


def four_threads(trace: Schedule, dead: str = "X") -> Schedule:
    """`web` has two threads, `hog` is preempted and moves, and `job` is born and exits."""
    trace.task(10, "web")
    trace.task(11, "web", pid=10)
    trace.task(20, "hog")
    trace.switch(0, 0, "R", 20)
    trace.switch(100, 1, "R", 10)
    trace.wake(1000, 1, 11)
    trace.switch(2000, 1, "S", 0)
    trace.switch(4000, 0, "R", 11)
    trace.migrate(4500, 1, 20, 0, 1)
    trace.switch(4700, 1, "R", 20)
    trace.task(30, "job", born=4900)
    trace.wake(5000, 0, 30, new=True)
    trace.switch(5200, 0, "D", 30)
    trace.wake(6000, 0, 10)
    trace.switch(7000, 0, dead, 10)
    trace.switch(8000, 0, "S", 0)
    trace.wake(9000, 0, 11)
    trace.switch(9050, 0, "R", 11)
    trace.switch(9500, 1, "S", 0)
    trace.switch(10000, 0, "S", 0)
    return trace
