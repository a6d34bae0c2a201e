"""A stand-in for Pyroscope and for an OTLP receiver, and readers of what they are sent.

The readers assert what those servers and Parca require of a profile, under their default limits.
"""

import collections
import contextlib
import gzip
import http.server
import re
import ssl
import threading
import time
import uuid
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from perfetto_trace import Message, decode

PYROSCOPE_PATH = "/push.v1.PusherService/Push"
OTLP_PATH = "/v1development/profiles"


class Sample(NamedTuple):
    labels: dict[str, str]
    # From the root: each function with its binary.
    frames: tuple[tuple[str, str], ...]
    # By TYPE:UNIT.
    values: dict[str, int]


class Profile(NamedTuple):
    start: int
    nanos: int
    period_type: str
    period: int
    samples: list[Sample]
    labels: dict[str, str] = {}
    id: uuid.UUID | None = None


def total(profiles: Iterable[Profile], value: str) -> int:
    return sum(sample.values.get(value, 0) for each in profiles for sample in each.samples)


def number(message: Message, field: int) -> int:
    value: int = message[field][-1] if message[field] else 0
    return value


def packed(message: Message, field: int) -> list[int]:
    varints = re.findall(rb"[\x80-\xff]*[\x00-\x7f]", b"".join(message[field]))
    return [sum((byte & 0x7F) << 7 * at for at, byte in enumerate(each)) for each in varints]


def only(message: Message, field: int) -> Message:
    (data,) = message[field]
    return decode(data)


def distinct(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    listed = list(pairs)
    assert len(dict(listed)) == len(listed) <= 30
    for name, value in listed:
        assert re.fullmatch(r"[a-z_][a-z0-9_.]*", name) and 0 < len(value.encode()) <= 2048
    return dict(listed)


def type_name(message: Message, texts: list[str]) -> str:
    name = f"{texts[number(message, 1)]}:{texts[number(message, 2)]}"
    assert re.fullmatch(r"[A-Za-z_]\w*:(count|nanoseconds)", name)
    return name


def read_pprof(data: bytes) -> Profile:
    profile = decode(gzip.decompress(data))
    texts = [text.decode() for text in profile[6]]
    assert texts[0] == ""
    mappings, locations, functions = ([decode(each) for each in profile[at]] for at in (3, 4, 5))
    for table in (mappings, locations, functions):
        assert [number(entry, 1) for entry in table] == list(range(1, len(table) + 1))
    # Nothing is left to be named, and no address, build id or source file goes along.
    assert all(number(each, 7) and not any(each[2] + each[3] + each[6]) for each in mappings)
    assert not any(number(each, 3) for each in locations)
    assert not any(number(each, 4) for each in functions)
    binaries = [""] + [texts[number(each, 5)] for each in mappings]
    frames = [
        (texts[number(functions[number(only(each, 4), 1) - 1], 2)], binaries[number(each, 2)])
        for each in locations
    ]
    types = [type_name(decode(each), texts) for each in profile[1]]
    samples = [
        Sample(
            distinct((texts[each[1][0]], texts[each[2][0]]) for each in map(decode, sample[3])),
            tuple(frames[at - 1] for at in reversed(packed(sample, 1))),
            dict(zip(types, packed(sample, 2), strict=True)),
        )
        for sample in map(decode, profile[2])
    ]
    period_type = type_name(only(profile, 11), texts)
    return Profile(profile[9][0], profile[10][0], period_type, number(profile, 12), samples)


def read_push_request(body: bytes) -> list[Profile]:
    profiles = []
    for series in map(decode, decode(body)[1]):
        labels = distinct(
            (each[1][0].decode(), each[2][0].decode()) for each in map(decode, series[1])
        )
        assert labels["service_name"] and re.fullmatch(r"\w+", labels["__name__"])
        for raw in map(decode, series[2]):
            assert len(gzip.decompress(raw[1][0])) < 2_000_000
            profile = read_pprof(raw[1][0])
            profiles.append(profile._replace(labels=labels, id=uuid.UUID(raw[2][0].decode())))
    return profiles


def read_export_request(body: bytes) -> list[Profile]:
    request = decode(gzip.decompress(body))
    tables = only(request, 2)
    for field in (1, 2, 3, 5, 6, 7):
        assert tables[field][0] == b"" and len(set(tables[field])) == len(tables[field])
    assert dict(only(tables, 4)) == {1: [bytes(16)], 2: [bytes(8)]}
    texts = [text.decode() for text in tables[5]]
    mappings, locations, functions, attributes, stacks = (
        [decode(each) for each in tables[field]] for field in (1, 2, 3, 6, 7)
    )

    def labels_at(indexes: list[int]) -> dict[str, str]:
        chosen = [attributes[at] for at in indexes]
        return distinct((texts[each[1][0]], only(each, 2)[1][0].decode()) for each in chosen)

    def frame(location: Message) -> tuple[str, str]:
        assert not location[2] and list(labels_at(packed(location, 4)).items()) in (
            [],
            [("profile.frame.type", "native")],
            [("profile.frame.type", "kernel")],
        )
        function = functions[number(only(location, 3), 1)]
        return texts[number(function, 1)], texts[number(mappings[number(location, 1)], 4)]

    frames = [("", "")] + [frame(each) for each in locations[1:]]
    resource_profiles = only(request, 1)
    labels = distinct(
        (each[1][0].decode(), only(each, 2)[1][0].decode())
        for resource in map(decode, resource_profiles[1])
        for each in map(decode, resource[1])
    )
    profiles = []
    for profile in map(decode, only(resource_profiles, 2)[2]):
        types = [type_name(only(profile, 1), texts)]
        samples = [
            Sample(
                labels_at(packed(sample, 2)),
                tuple(frames[at] for at in reversed(packed(stacks[number(sample, 1)], 1))),
                dict(zip(types, packed(sample, 4), strict=True)),
            )
            for sample in map(decode, profile[2])
        ]
        start = int.from_bytes(profile[3][0], "little")
        period = type_name(only(profile, 5), texts), number(profile, 6)
        identity = uuid.UUID(bytes=profile[7][0])
        profiles.append(Profile(start, number(profile, 4), *period, samples, labels, identity))
    return profiles


class Answer(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = {}


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes
    time: float

    def profiles(self) -> list[Profile]:
        if self.path.endswith(PYROSCOPE_PATH):
            assert self.headers["content-type"] == "application/proto"
            profiles = read_push_request(self.body)
        else:
            assert self.path.endswith(OTLP_PATH)
            assert self.headers["content-type"] == "application/x-protobuf"
            assert self.headers["content-encoding"] == "gzip"
            profiles = read_export_request(self.body)
        for profile in profiles:
            assert 0 < len(profile.samples) <= 16_000 and profile.period > 0 and profile.nanos > 0
            assert -600 < time.time() - profile.start / 1e9 < 3600
        return profiles

    def is_check(self) -> bool:
        """Whether it has no profile."""
        return not self.body or self.path.endswith(OTLP_PATH) and len(self.body) < 80


class ProfileServer(http.server.ThreadingHTTPServer):
    """Any folder of it is a server of both kinds. `answers` overrides what a folder says."""

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answers: dict[str, Callable[[Request], Answer | None]] = {}
        self.asked: dict[str, list[Request]] = collections.defaultdict(list)
        self.taken: dict[str, list[Request]] = collections.defaultdict(list)

    def answer(self, request: Request) -> Answer:
        folder = request.path.split("/")[1]
        self.asked[folder].append(request)
        if answer := self.answers.get(folder, lambda _: None)(request):
            return answer
        if not request.body:
            return Answer(400, b'{"code":"invalid_argument","message":"no profiles received"}')
        self.taken[folder].append(request)
        return Answer()

    def profiles(self, folder: str) -> list[Profile]:
        return [profile for request in self.taken[folder] for profile in request.profiles()]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ProfileServer

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        answer = self.server.answer(Request(self.path, headers, body, time.monotonic()))
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_: Any) -> None:
        pass


@contextlib.contextmanager
def profile_server(tls: ssl.SSLContext | None = None) -> Iterator[ProfileServer]:
    with ProfileServer(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
