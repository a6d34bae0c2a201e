"""Reads a Perfetto trace by the rules that its trace processor follows."""

import collections
import pathlib
from typing import Any, NamedTuple

Message = collections.defaultdict[int, list[Any]]
EVENT_NAMES, FUNCTION_NAMES, FRAMES, CALLSTACKS, MAPPING_PATHS, MAPPINGS = 2, 5, 6, 7, 17, 19
BEGIN, END, INSTANT = 1, 2, 3


def decode(data: bytes) -> Message:
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    fields: Message = collections.defaultdict(list)
    while at < len(data):
        number, kind = divmod(varint(), 8)
        if kind == 0:
            fields[number].append(varint())
            continue
        size = {1: lambda: 8, 2: varint}[kind]()
        assert at + size <= len(data)
        fields[number].append(data[at : at + size])
        at += size
    return fields


class Item(NamedTuple):
    """A sample, a slice, or an instant, which lasts None."""

    tid: int
    track: str
    name: str
    start: int
    nanos: int | None = None
    stack: tuple[str, ...] = ()
    depth: int = 0
    notes: dict[str, Any] = {}


class Timeline:
    def __init__(self, path: str) -> None:
        self.processes: dict[int, str] = {}
        self.threads: dict[int, tuple[int, str]] = {}
        self.samples: list[Item] = []
        self.slices: list[Item] = []
        self.lost = 0
        self._tracks: dict[int, tuple[int, str]] = {}
        self._events: dict[int, str] = {}
        self._interned: dict[tuple[int, int, int], Message] = {}
        self._marks: list[tuple[int, int, int, Item]] = []
        for packet in decode(pathlib.Path(path).read_bytes())[1]:
            self._read(decode(packet))
        self._pair()

    def on(self, tid: int, track: str) -> list[tuple[str, int, int | None]]:
        """The names, starts and lengths of a track's slices."""
        own = [item for item in self.slices if (item.tid, item.track) == (tid, track)]
        return [(item.name, item.start, item.nanos) for item in own]

    def _read(self, packet: Message) -> None:
        (sequence,) = packet[10]
        if packet[13] == [1]:
            self._events[sequence] = decode(decode(decode(packet[59][0])[12][0])[1][0])[10][
                0
            ].decode()
            return
        assert packet[13] == [2] and sequence in self._events
        for data in packet[12]:
            for table, entries in decode(data).items():
                for entry in map(decode, entries):
                    assert entry[1][0] > 0 and (sequence, table, entry[1][0]) not in self._interned
                    self._interned[sequence, table, entry[1][0]] = entry
        for track in packet[60]:
            self._describe(decode(track))
        for sample in map(decode, packet[66]):
            self.lost += sum(sample[17])
            if not sample[17]:
                assert self.threads[sample[3][0]][0] == sample[2][0]
                event, stack = self._events[sequence], self._stack(sequence, sample[4])
                self.samples.append(Item(sample[3][0], event, "", packet[8][0], stack=stack))
        for mark in map(decode, packet[11]):
            name = "".join(self._text(sequence, EVENT_NAMES, iid) for iid in mark[10])
            notes = {each[10][0].decode(): (each[4] + each[6])[0] for each in map(decode, mark[4])}
            stack = self._stack(sequence, mark[56])
            item = Item(*self._tracks[mark[11][0]], name, packet[8][0], stack=stack, notes=notes)
            self._marks.append((item.start, mark[11][0], mark[9][0], item))

    def _describe(self, track: Message) -> None:
        for process in map(decode, track[3]):
            self.processes[process[1][0]] = b"".join(process[6]).decode()
        for thread in map(decode, track[4]):
            assert thread[1][0] in self.processes
            self.threads[thread[2][0]] = (thread[1][0], b"".join(thread[5]).decode())
            self._tracks[track[1][0]] = (thread[2][0], "")
        for parent in track[5]:
            self._tracks[track[1][0]] = (self._tracks[parent][0], track[2][0].decode())

    def _text(self, sequence: int, table: int, iid: int) -> str:
        return str(self._interned[sequence, table, iid][2][0].decode())

    def _stack(self, sequence: int, iids: list[int]) -> tuple[str, ...]:
        names = []
        for frame_iid in self._interned[sequence, CALLSTACKS, iids[0]][2] if iids else []:
            frame = self._interned[sequence, FRAMES, frame_iid]
            self._text(
                sequence, MAPPING_PATHS, self._interned[sequence, MAPPINGS, frame[3][0]][7][0]
            )
            names.append(self._text(sequence, FUNCTION_NAMES, frame[2][0]))
        return tuple(names)

    def _pair(self) -> None:
        """After a stable sort by time, each end closes the latest open slice of its track."""
        open_slices: dict[int, list[Item]] = collections.defaultdict(list)
        for time, track, kind, item in sorted(self._marks, key=lambda mark: mark[0]):
            if kind == BEGIN:
                open_slices[track].append(item._replace(depth=len(open_slices[track])))
            elif kind == END:
                begun = open_slices[track].pop()
                self.slices.append(begun._replace(nanos=time - begun.start))
            else:
                assert kind == INSTANT
                self.slices.append(item)
        assert not any(open_slices.values())
        self.slices.sort(key=lambda item: (item.start, item.depth))
