"""Builds what only an s390 machine with its real PMU or KVM could record."""

import struct

from construct_traces import SAMPLE_TYPE, Trace, Tracepoint, symbolic

PROBLEM_STATE, WAITING, INVALID = 1 << 35, 1 << 36, 1 << 32
HOST_LEVEL, GUEST_LEVEL = 1 << 30, 2 << 30
CLOCK_BASE = 0xD000_0000_0000_0000
MIXED_COUNTS = {"k": 18, ".": 6, "g": 4, "u": 10}
KVM_COUNTS = {
    "Wait state": 1,
    "STSI": 2,
    "EXTERNAL_CALL": 3,
    "DIAG (0x9c) time slice end directed": 4,
    "Prog Operation": 5,
    "LCTLG": 6,
}


def entry(
    flags: int, ip: int = 0x1000, guest: int = 0, host: int = 1 << 63 | 401, space: int = 0xFFFF
) -> bytes:
    return struct.pack(">QQQQ", 1 << 48 | flags | space, ip, guest, host)


def block(
    entries: list[bytes],
    seconds: int = 1,
    lost: int = 0,
    diagnostic: int = 85,
    stated: bool = True,
    extended: bool = False,
) -> bytes:
    body = b"".join(basic + b"\x80\x01".ljust(diagnostic, b"\0") for basic in entries)
    clock = struct.pack(">Q", CLOCK_BASE + seconds * 4096 * 10**6)
    trailer = struct.pack(">IHHQ", 1 << 31 | extended << 29, 32 * stated, diagnostic * stated, lost)
    trailer += (b"\0" * extended + clock).ljust(32, b"\0") + struct.pack(">QQ", 1 << 63, CLOCK_BASE)
    return body.ljust(4032, b"\0") + trailer


class Blocks(Trace):
    def __init__(self, blocks: list[bytes]) -> None:
        super().__init__([], ">", "IBM,2827,700,H20")
        self.add(70, self.pack("II", 5, 0))
        self.comm(400, 401, "database")
        # perf decodes only blocks that lie between two records with times.
        self.add(11, self.pack("QQQ", 0, 0, 0) + self.trailer(1))
        payload = b"".join(blocks)
        self.blocks_at = len(self.records)
        self.add(71, self.pack("QQQIiII", len(payload), 0, 0, 0, -1, 0, 0))
        self.records += payload
        self.add(11, self.pack("QQQ", 0, len(payload), 0) + self.trailer(100 * 10**9))

    def attributes(self) -> list[tuple[int, int, int]]:
        return [(4, 0xBD000, SAMPLE_TYPE)]

    def features(self) -> dict[int, bytes]:
        index = self.pack("QQQ", 1, 256 + self.blocks_at, 48)
        return super().features() | {18: index}


def mixed_recording() -> bytes:
    """Every way of telling host from guest."""
    entries = [entry(HOST_LEVEL, guest=1)] * 3 + [entry(0)] + [entry(PROBLEM_STATE)] * 3
    entries += [entry(GUEST_LEVEL), entry(0, guest=5)] + [entry(PROBLEM_STATE, space=1)] * 5
    # perf takes only full blocks.
    entries += [entry(0)] * 5
    return Blocks([block(entries, time, diagnostic=173, extended=True) for time in (1, 2)]).file()


def kvm_recording() -> bytes:
    def point(name: str, field: str, size: int, names: dict[int, str]) -> Tracepoint:
        return Tracepoint(
            f"kvm:kvm_s390_{name}",
            {"id": 4, "spare": 4, field: size},
            '"%s", ' + symbolic(field, names),
        )

    trace = Trace(
        [
            Tracepoint("kvm:kvm_s390_sie_enter", {"id": 4}),
            point(
                "sie_exit",
                "icptcode",
                4,
                {4: "Instruction", 8: "Program interruption", 0x1C: "Wait state"},
            ),
            point(
                "intercept_instruction",
                "instruction",
                8,
                {0xB27D: "STSI", 0xEB2F: "LCTLG", 0xAE: "SIGP", 0x83: "DIAG"},
            ),
            point("handle_sigp", "order_code", 4, {2: "EXTERNAL_CALL"}),
            point("handle_diag", "code", 4, {0x9C: "DIAG (0x9c) time slice end directed"}),
            point("intercept_prog", "code", 4, {1: "Prog Operation"}),
        ],
        ">",
        "IBM,8561,700,T01",
    )
    instruction = "intercept_instruction"
    exits: list[tuple[int, list[tuple[str, dict[str, int]]]]] = [
        (0x1C, []),
        (4, [(instruction, {"instruction": 0xB27D << 48})]),
        (4, [(instruction, {"instruction": 0xAE13 << 48}), ("handle_sigp", {"order_code": 2})]),
        (4, [(instruction, {"instruction": 0x8324 << 48}), ("handle_diag", {"code": 0x9C})]),
        (8, [("intercept_prog", {"code": 1})]),
        (4, [(instruction, {"instruction": 0xEB01_2000_002F << 16})]),
    ]
    time = 1000
    trace.hit("kvm_s390_sie_enter", time)
    for count, (code, details) in enumerate(exits, 1):
        steps: list[tuple[str, dict[str, int]]] = [("sie_exit", {"icptcode": code}), *details]
        steps.append(("sie_enter", {}))
        for name, values in steps * count:
            time += 1000
            trace.hit(f"kvm_s390_{name}", time, **values)
    return trace.file()
