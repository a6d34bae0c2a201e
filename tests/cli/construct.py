"""Builds recordings that no recorder at hand would write."""

import struct

SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x100  # IP, TID, TIME, CALLCHAIN, PERIOD
SAMPLE_ID_ALL = 1 << 18
DEFER_CALLCHAIN = 1 << 38
KERNEL, USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
PID = 77


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(text: str) -> bytes:
    data = text.encode(errors="surrogateescape")
    return data.ljust((len(data) // 8 + 1) * 8, b"\0")


def trailer(time: int) -> bytes:
    return struct.pack("<iiQ", PID, PID, time)


def attr(size: int = 128, flags: int = 0) -> bytes:
    """cpu-clock, with the bytes beyond those that we know set."""
    start = struct.pack("<IIQQQQQ", 1, size, 0, 1, SAMPLE_TYPE, 0x10, SAMPLE_ID_ALL | flags)
    return start.ljust(min(size, 144), b"\0").ljust(size, b"\xff")


def sample(
    time: int, ip: int, chain: tuple[int, ...] = (), kernel: bool = False, period: int = 1
) -> bytes:
    return record(
        9,
        struct.pack(f"<QiiQQQ{len(chain)}Q", ip, PID, PID, time, period, len(chain), *chain),
        1 if kernel else 2,
    )


def comm(time: int, name: str) -> bytes:
    return record(3, struct.pack("<ii", PID, PID) + padded(name) + trailer(time))


def mapping(start: int, length: int, path: str, build_id: bytes = b"") -> bytes:
    identity = struct.pack("<B3x20s", len(build_id), build_id)
    body = struct.pack("<iiQQQ", PID, PID, start, length, 0) + identity + struct.pack("<II", 5, 2)
    return record(10, body + padded(path) + trailer(0), 2 | (1 << 14 if build_id else 0))


def kernel_mapping(start: int, length: int, name: str = "[kernel.kallsyms]_text") -> bytes:
    return record(
        1, struct.pack("<iiQQQ", -1, 0, start, length, start) + padded(name) + trailer(0), 1
    )


def ksymbol(time: int, start: int, name: str, removed: bool = False) -> bytes:
    return record(17, struct.pack("<QIHH", start, 64, 1, removed) + padded(name) + trailer(time))


def deferred_chain(time: int, cookie: int, *chain: int) -> bytes:
    return record(22, struct.pack(f"<QQ{len(chain)}Q", cookie, len(chain), *chain) + trailer(time))


ROUND = record(68)


def stream(records: bytes, attribute: bytes = attr()) -> bytes:
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attribute) + records


def file(records: bytes, attribute: bytes = attr()) -> bytes:
    entry = attribute + bytes(16)
    sections = struct.pack("<QQQQQQ", 104, len(entry), 104 + len(entry), len(records), 0, 0)
    return (
        b"PERFILE2" + struct.pack("<QQ", 104, len(entry)) + sections + bytes(32) + entry + records
    )


def made_by(version: str, data: bytes) -> bytes:
    """A file that has no features, with one that names its recorder's version."""
    text = struct.pack("<I", len(padded(version))) + padded(version)
    table = struct.pack("<QQ", len(data) + 16, len(text))
    return data[:72] + bytes([1 << 5]) + data[73:] + table + text


def zstd_raw(data: bytes, first: bool = True) -> bytes:
    """A stored block, after a frame header if it is the first of its stream."""
    return (
        (b"\x28\xb5\x2f\xfd\x00\x58" if first else b"")
        + (len(data) << 3).to_bytes(3, "little")
        + data
    )


def zstd_run(byte: int, count: int) -> bytes:
    return (count << 3 | 2).to_bytes(3, "little") + bytes([byte])
