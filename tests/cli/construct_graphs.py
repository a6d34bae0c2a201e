"""Builds recordings of a kernel whose functions are named by single letters."""

import pathlib
import string
import struct

import construct as c
from construct_traces import SAMPLE_TYPE, Trace

TEXT = 0xFFFFFFFF81000000
CALLCHAIN = 0x20
SYMBOLS = ["--kallsyms", "kallsyms"]


def address(frame: str) -> int:
    """Of "c", or of "c7", which lies seven bytes further in."""
    return TEXT + 0x100 * (ord(frame[0]) - ord("a") + 1) + 16 + int(frame[1:] or 0)


def write_kallsyms(**renamed: str) -> None:
    lines = [f"{TEXT:x} T _text\n"]
    for letter in string.ascii_lowercase:
        lines.append(f"{address(letter) - 16:x} T {renamed.get(letter, letter)}\n")
    pathlib.Path("kallsyms").write_text("".join(lines))


def sized(*texts: str) -> bytes:
    return b"".join(struct.pack("<I64s", 64, text.encode()) for text in texts)


def listed(*texts: str) -> bytes:
    return struct.pack("<I", len(texts)) + sized(*texts)


class Events(Trace):
    """cpu-clock with call chains, and three events without, on two sockets of two CPUs."""

    NAMES = ["cpu-clock", "task-clock", "page-faults", "context-switches"]

    def __init__(self) -> None:
        super().__init__([])
        self.time = 0
        name = c.padded("[kernel.kallsyms]_text")
        self.add(1, self.pack("iiQQQ", -1, 0, TEXT, 0x10000, TEXT) + name + self.trailer(0), 1)
        write_kallsyms()

    def attributes(self) -> list[tuple[int, int, int]]:
        return [(1, config, SAMPLE_TYPE | (0 if config else CALLCHAIN)) for config in range(4)]

    def features(self) -> dict[int, bytes]:
        cpus = listed("0-1", "2-3") + listed("0", "1", "2", "3")
        cpus += b"".join(self.pack("ii", cpu % 2, cpu // 2) for cpu in range(4))
        cpus += listed("0-1", "2-3") + bytes(16)
        names = [
            self.pack("II120xI", 1, 128, 1) + sized(name) + self.pack("Q", number)
            for number, name in enumerate(self.NAMES, 1)
        ]
        sections = super().features() | {
            7: self.pack("II", 4, 4),
            13: cpus,
            14: self.pack("IIQQ", 1, 0, 4096, 1024) + sized("0-3"),
            20: self.pack("6I", 1, 1, 2, 64, 8, 8) + sized("Unified", "512K", "0-1"),
            22: self.pack("7Q", 1, 1 << 30, 1, 0, 8, 8, 0b10111),
            12: self.pack("II", 4, 128) + b"".join(names),
        }
        return dict(sorted(sections.items()))

    def sample(self, chain: str, event: str = "cpu-clock", tid: int = 11, cpu: int = 0) -> None:
        """The chain's frames are separated by spaces, innermost first."""
        self.time += 1000
        frames = [address(frame) for frame in chain.split()]
        number = self.NAMES.index(event) + 1
        body = self.pack("QQiiQII", number, frames[0], 10, tid, self.time, cpu, 0)
        if number == 1:
            body += self.pack(f"QQ{len(frames)}Q", len(frames) + 1, c.KERNEL, *frames)
        self.add(9, body, 1)

    def read(self, tid: int, event: str, value: int, cpu: int = 0) -> None:
        self.time += 1000
        stamp = self.pack("iiQIIQ", 10, tid, self.time, cpu, 0, self.NAMES.index(event) + 1)
        self.add(8, self.pack("iiQ", 10, tid, value) + stamp)

    def save(self) -> None:
        pathlib.Path("perf.data").write_bytes(self.file())
