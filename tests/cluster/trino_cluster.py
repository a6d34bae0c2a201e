"""A real Trino on loopback: a coordinator and a worker, with only the hive plugin."""

import base64
import contextlib
import dataclasses
import hashlib
import hmac
import json
import os
import pathlib
import re
import secrets
import subprocess
import urllib.request
from typing import Any, Iterator

from harness import ROOT, run, wait_until
from s3_server import READER, free_ports

# A conda prefix with trino-server, and its Java. ./dev makes it.
PREFIX = pathlib.Path(os.environ.get("REPERF_TRINO", ROOT / "build/trino"))
SERVER = PREFIX / "opt/trino-server"
# A quick start matters more than speed here. The zone is one that shows any shift of a time.
JAVA_OPTIONS = """-Xmx2G -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData
    -Duser.timezone=Asia/Kathmandu -Dfile.encoding=UTF-8 -Djdk.attach.allowAttachSelf=true""".split()
# All share one metastore.
CATALOGS: dict[str, dict[str, str]] = {
    "hive": {},
    "cached": {"hive.metastore-cache-ttl": "1h"},
    "listed": {"hive.file-status-cache-tables": "*", "hive.file-status-cache-expire-time": "1h"},
    "readonly": {"hive.security": "read-only"},
}


def statements_in(script: str) -> list[str]:
    return [statement for statement in re.split(r";\n", script) if statement.strip()]


@dataclasses.dataclass
class Trino:
    url: str
    # This one asks for the token.
    tls_url: str
    certificate: str
    token: str

    def sql(self, script: str) -> list[list[Any]]:
        """The rows of the last statement."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        rows: list[list[Any]] = []
        for statement in statements_in(script):
            rows = []
            url: str | None = f"{self.url}/v1/statement"
            body: bytes | None = statement.encode()
            while url:
                request = urllib.request.Request(url, body, {"X-Trino-User": "test"})
                with opener.open(request, timeout=100) as response:
                    page = json.load(response)
                if "error" in page:
                    raise RuntimeError(page["error"]["message"])
                rows += page.get("data", [])
                url, body = page.get("nextUri"), None
        return rows


def write_properties(path: pathlib.Path, properties: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))


def web_token(key: bytes, user: str) -> str:
    def encoded(part: bytes) -> bytes:
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    signed = encoded(b'{"alg":"HS256"}') + b"." + encoded(json.dumps({"sub": user}).encode())
    return (signed + b"." + encoded(hmac.digest(key, signed, hashlib.sha256))).decode()


def secure(folder: pathlib.Path, port: int) -> tuple[dict[str, Any], str]:
    """The coordinator's properties for TLS with tokens, and a token."""
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files, cwd=folder)
    both = (folder / "key.pem").read_text() + (folder / "certificate.pem").read_text()
    (folder / "server.pem").write_text(both)
    key = secrets.token_bytes(32)
    (folder / "token.key").write_bytes(base64.b64encode(key))
    return {
        "http-server.https.enabled": "true",
        "http-server.https.port": port,
        "http-server.https.keystore.path": folder / "server.pem",
        "http-server.authentication.type": "jwt",
        "http-server.authentication.jwt.key-file": folder / "token.key",
        "http-server.authentication.allow-insecure-over-http": "true",
    }, web_token(key, "alice")


@contextlib.contextmanager
def node(folder: pathlib.Path, name: str, properties: dict[str, Any]) -> Iterator[Any]:
    """Yields a function that says whether it has started."""
    write_properties(folder / f"{name}.properties", properties | {"node.id": name})
    log = folder / f"{name}.log"
    options = [*JAVA_OPTIONS, f"-Dconfig={name}.properties", "-cp", f"{SERVER}/lib/*"]
    with log.open("w") as output, subprocess.Popen(
        [PREFIX / "bin/java", *options, "io.trino.server.TrinoServer"],
        cwd=folder,
        env={"LC_ALL": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
    ) as process:

        def has_started() -> bool:
            assert process.poll() is None, log.read_text()[-5000:]
            return "SERVER STARTED" in log.read_text()

        try:
            yield has_started
        finally:
            process.kill()


@contextlib.contextmanager
def trino_cluster(folder: pathlib.Path, s3_endpoint: str) -> Iterator[Trino]:
    port, tls_port, worker_port = free_ports(3)
    (folder / "plugin").mkdir()
    (folder / "plugin/hive").symlink_to(SERVER / "plugin/hive")
    hive = {
        "connector.name": "hive",
        "hive.metastore": "file",
        "hive.metastore.catalog.dir": f"file://{folder}/metastore",
        "hive.s3.endpoint": s3_endpoint,
        "hive.s3.region": "us-east-1",
        "hive.s3.path-style-access": "true",
        "hive.s3.aws-access-key": READER["AWS_ACCESS_KEY_ID"],
        "hive.s3.aws-secret-key": READER["AWS_SECRET_ACCESS_KEY"],
    }
    for name, properties in CATALOGS.items():
        write_properties(folder / f"etc/catalog/{name}.properties", hive | properties)
    common = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "internal-communication.shared-secret": secrets.token_hex(32),
        "http-server.log.enabled": "false",
    }
    tls, token = secure(folder, tls_port)
    coordinator = {"http-server.http.port": port, "node-scheduler.include-coordinator": "false"}
    worker = {"http-server.http.port": worker_port, "coordinator": "false"}
    trino = Trino(
        f"http://127.0.0.1:{port}",
        f"https://127.0.0.1:{tls_port}",
        str(folder / "certificate.pem"),
        token,
    )
    with (
        node(folder, "coordinator", common | coordinator | tls) as coordinator_has_started,
        node(folder, "worker", common | worker) as worker_has_started,
    ):
        wait_until(lambda: coordinator_has_started() and worker_has_started(), 600)
        wait_until(lambda: len(trino.sql("SELECT * FROM system.runtime.nodes")) == 2, 100)
        yield trino
