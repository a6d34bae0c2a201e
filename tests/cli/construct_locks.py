"""Builds recordings of the kernel's lock tracepoints."""

from construct_traces import Trace, Tracepoint

CONTENTION = [
    Tracepoint("lock:contention_begin", {"lock_addr": 8, "flags": 4}),
    Tracepoint("lock:contention_end", {"lock_addr": 8, "ret": 4}),
]
FUTEX = [
    Tracepoint("syscalls:sys_enter_futex", {"uaddr": 8, "op": 8, "val": 8}),
    Tracepoint("syscalls:sys_exit_futex", {"ret": 8}),
]


class LockdepPoint(Tracepoint):
    def format_file(self, number: int) -> bytes:
        return super().format_file(number).replace(b"u32 place;", b"__data_loc char[] name;")


class Lockdep(Trace):
    """Each record ends in 8 bytes of text, at which its field `name` points."""

    def __init__(self, order: str = "<") -> None:
        fields = {"flags": 4, "place": 4, "lockdep_addr": 8, "text": 8}
        steps = "acquire", "acquired", "contended", "release"
        points: list[Tracepoint] = [LockdepPoint(f"lock:lock_{step}", fields) for step in steps]
        super().__init__(points, order)

    def step(self, step: str, time: int, tid: int, name: str, address: int, flags: int = 0) -> None:
        text = int.from_bytes(
            name.encode().ljust(8, b"\0"), "big" if self.order == ">" else "little"
        )
        values = {"flags": flags, "place": 8 << 16 | 24, "lockdep_addr": address, "text": text}
        self.hit(f"lock_{step}", time, 10, tid, 0, **values)
