"""A real S3 server for the tests: SeaweedFS, on loopback. Import the fixture `s3` from here."""

import atexit
import contextlib
import dataclasses
import functools
import json
import os
import pathlib
import re
import socket
import subprocess
import tempfile
import urllib.parse
import uuid
from xml.etree import ElementTree

import pytest
from fleet_tools import fleet_tool
from harness import Word, run, wait_until

BUCKET = "profiles"
# Only this one may make buckets, which SeaweedFS would do at the first write.
ADMIN = {"AWS_ACCESS_KEY_ID": "admin", "AWS_SECRET_ACCESS_KEY": "secret/of+the-admin"}
WRITER = {"AWS_ACCESS_KEY_ID": "writer", "AWS_SECRET_ACCESS_KEY": "secret/of+the-writer"}
READER = {"AWS_ACCESS_KEY_ID": "reader", "AWS_SECRET_ACCESS_KEY": "secret/of+the-reader"}


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        ports = [each.getsockname()[1] for each in sockets]
    return ports


def request(url: str, *words: Word) -> str:
    """The answer to a request that curl signs, followed by its status."""
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", ":".join(ADMIN.values())]
    unsigned = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    options = ["-q", "-s", "--noproxy", "*", "-w", "%{http_code}"]
    return run("curl", *options, *signing, *unsigned, *words, url, status=None).stdout


@functools.cache
def s3_endpoint() -> str:
    """Starts the server, once for the whole session, however many modules import the fixture."""
    weed = fleet_tool("weed")
    scratch = tempfile.TemporaryDirectory(prefix="reperf-s3-")
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
        for (key, secret), actions in [
            (list(ADMIN.values()), ["Admin", "Read", "Write", "List"]),
            (list(WRITER.values()), ["Read", "Write", "List"]),
            (list(READER.values()), ["Read", "List"]),
        ]
    ]
    pathlib.Path(scratch.name, "s3.json").write_text(json.dumps({"identities": identities}))
    services = ["s3", "master", "volume", "filer"]
    names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names))))
    options = """-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
        -master.volumeSizeLimitMB=1000 -volume.max=100 -volume.minFreeSpace=0
        -s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock
        -filer.localSocket=filer.sock""".split()
    with open(f"{scratch.name}/log", "w") as log:
        server = subprocess.Popen(
            [weed, "server", *options, *(f"-{name}={port}" for name, port in ports.items())],
            cwd=scratch.name,
            env={"HOME": scratch.name, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    @atexit.register
    def end() -> None:
        server.kill()
        server.wait()
        scratch.cleanup()
        for service in services:
            name = f"seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock"
            pathlib.Path("/tmp", name).unlink(missing_ok=True)

    def listens() -> bool:
        assert server.poll() is None, pathlib.Path(scratch.name, "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    wait_until(listens, 100)
    wait_until(lambda: request(f"{endpoint}/{BUCKET}", "-X", "PUT").endswith(("200", "409")))
    # Version 4.18 takes one object, and the next only 15 s after its start. 4.09 does not pause.
    for _ in range(2):
        wait_until(lambda: request(f"{endpoint}/{BUCKET}/ready", "-X", "PUT", "-d", "x") == "200")
    return endpoint


@dataclasses.dataclass
class S3:
    """A prefix of one test's own. Names of objects are below it."""

    endpoint: str
    prefix: str
    bucket: str = BUCKET

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    def _object(self, name: str) -> str:
        return f"{self.endpoint}/{self.bucket}/{urllib.parse.quote(f'{self.prefix}/{name}')}"

    def names(self) -> list[str]:
        """The first thousand, sorted."""
        prefix = urllib.parse.quote(self.prefix + "/", safe="")
        answer = request(f"{self.endpoint}/{self.bucket}?list-type=2&prefix={prefix}")
        assert answer.endswith("200"), answer
        keys = ElementTree.fromstring(answer[:-3]).iterfind("{*}Contents/{*}Key")
        return sorted((key.text or "")[len(self.prefix) + 1 :] for key in keys)

    def put(self, name: str, file: Word) -> None:
        assert request(self._object(name), "-T", file) == "200"

    def get(self, name: str, file: Word) -> None:
        assert request(self._object(name), "--create-dirs", "-o", file) == "200"

    def remove(self, name: str) -> None:
        assert request(self._object(name), "-X", "DELETE") == "204"

    def upload(self, folder: Word) -> None:
        """Copies a store from a directory."""
        for file in pathlib.Path(str(folder)).rglob("*.parquet"):
            self.put(str(file.relative_to(str(folder))), file)


def forget_aws_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if re.fullmatch("AWS_.*|(https?|all)_proxy", name, re.I):
            monkeypatch.delenv(name)


@pytest.fixture
def s3(monkeypatch: pytest.MonkeyPatch) -> S3:
    """An empty prefix, with the AWS_* variables set for the writer. READER has the other's."""
    place = S3(s3_endpoint(), uuid.uuid4().hex)
    forget_aws_settings(monkeypatch)
    settings = WRITER | {"AWS_ENDPOINT_URL": place.endpoint, "AWS_REGION": "us-east-1"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return place
