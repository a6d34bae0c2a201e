"""Builds recordings of tracepoints, in either byte order."""

import dataclasses
import struct

SAMPLE_TYPE = 0x10000 | 0x1 | 0x2 | 0x4 | 0x80  # IDENTIFIER, IP, TID, TIME, CPU
RAW = 0x400


@dataclasses.dataclass
class Tracepoint:
    """Its fields are named with their sizes, 4 or 8, and lie packed after the common ones."""

    name: str
    fields: dict[str, int]
    print_format: str = '""'

    def format_file(self, number: int) -> bytes:
        text = f"name: {self.name.split(':')[1]}\nID: {number}\nformat:\n"
        text += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
        offset = 8
        for name, size in self.fields.items():
            text += f"\tfield:u{8 * size} {name};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
            offset += size
        return f"{text}\nprint fmt: {self.print_format}\n".encode()


def symbolic(field: str, names: dict[int, str]) -> str:
    entries = ", ".join(f'{{ {value}, "{name}" }}' for value, name in names.items())
    return f"__print_symbolic(REC->{field}, {entries})"


class Trace:
    def __init__(self, tracepoints: list[Tracepoint], order: str = "<", cpu_id: str = "") -> None:
        self.tracepoints = tracepoints
        self.order = order
        self.cpu_id = cpu_id
        self.records = bytearray()

    def pack(self, layout: str, *values: object) -> bytes:
        return struct.pack(self.order + layout, *values)

    def add(self, kind: int, body: bytes, misc: int = 0) -> None:
        self.records += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def trailer(self, time: int, tid: int = 0, cpu: int = 0) -> bytes:
        return self.pack("iiQIIQ", tid, tid, time, cpu, 0, 1)

    def comm(self, pid: int, tid: int, name: str) -> None:
        self.add(3, self.pack("ii16s", pid, tid, name.encode()) + self.trailer(0, tid))

    def lost(self, time: int, count: int, cpu: int = 0, event_id: int = 1) -> None:
        self.add(2, self.pack("QQ", event_id, count) + self.trailer(time, 0, cpu))

    def hit(
        self, name: str, time: int, pid: int = 10, tid: int = 11, cpu: int = 0, **values: int
    ) -> None:
        index = [point.name.split(":")[1] for point in self.tracepoints].index(name)
        data = self.pack("H6x", index + 1)
        for field, size in self.tracepoints[index].fields.items():
            data += self.pack("Q" if size == 8 else "I", values.get(field, 0))
        data += bytes(-(len(data) + 4) % 8)
        self.add(
            9, self.pack("QQiiQIII", index + 1, 0, pid, tid, time, cpu, 0, len(data)) + data, 1
        )

    def attributes(self) -> list[tuple[int, int, int]]:
        """Each event's type, config and sample type."""
        return [(2, number + 1, SAMPLE_TYPE | RAW) for number in range(len(self.tracepoints))]

    def features(self) -> dict[int, bytes]:
        def sized(layout: str, text: bytes) -> bytes:
            return self.pack(layout, len(text)) + text

        page = b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        data = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + sized("Q", page) + b"header_event\0" + sized("Q", b"")
        data += self.pack("II", 0, len(self.tracepoints))
        for number, point in enumerate(self.tracepoints):
            data += point.name.split(":")[0].encode() + b"\0" + self.pack("I", 1)
            data += sized("Q", point.format_file(number + 1))
        texts = {3: "constructed", 6: "s390x" if self.order == ">" else "x86_64", 9: self.cpu_id}
        features = {bit: sized("I", text.encode().ljust(64, b"\0")) for bit, text in texts.items()}
        return ({1: data + bytes(16)} if self.tracepoints else {}) | features

    def file(self) -> bytes:
        attributes, features = self.attributes(), self.features()
        ids = b"".join(self.pack("Q", number + 1) for number in range(len(attributes)))
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        entries = b""
        for number, (kind, config, fields) in enumerate(attributes):
            entries += self.pack("IIQQQQQ80x", kind, 128, config, 1, fields, 0, sample_id_all)
            entries += self.pack("QQ", 104 + 8 * number, 8)
        start = 104 + len(ids) + len(entries)
        header = self.pack(
            "QQQQQQQ16x",
            0x32454C4946524550,
            104,
            144,
            104 + len(ids),
            len(entries),
            start,
            len(self.records),
        )
        header += self.pack("Q24x", sum(1 << bit for bit in features))
        table, offset = b"", start + len(self.records) + 16 * len(features)
        for section in features.values():
            table += self.pack("QQ", offset, len(section))
            offset += len(section)
        return header + ids + entries + bytes(self.records) + table + b"".join(features.values())
