"""Nothing lost, nothing doubled. Each agent also writes to a directory, which shows what it made."""

import contextlib
import os
import pathlib
import re
import signal
import ssl
import time
import zlib

import pytest
from fleet_tools import sql
from harness import NOBODY, REPERF, ROOT, needs_events, needs_program, needs_root, refusal
from harness import finish, reperf, run, started, wait_until
from s3_gate import Gate, forwarding, losing_answers, refusing
from s3_server import READER, WRITER, free_ports, s3  # noqa: F401

pytestmark = [needs_events, pytest.mark.usefixtures("duckdb")]
SECRET = WRITER["AWS_SECRET_ACCESS_KEY"]


@pytest.fixture(autouse=True)
def own_spool(monkeypatch, tmp_path):
    monkeypatch.setenv("STATE_DIRECTORY", f"{tmp_path}:/another")


@pytest.fixture
def gate(s3, monkeypatch):
    gate = Gate(s3.endpoint)
    monkeypatch.setenv("AWS_ENDPOINT_URL", gate.url)
    yield gate
    gate.stop()


def names_in(folder):
    return sorted(str(file.relative_to(folder)) for file in pathlib.Path(folder).glob("*/*"))


def in_order_made(folder):
    """Base names, by the intervals' times, less any step of the clock by whole days."""
    files = f"read_parquet('{folder}/*/*', filename = true) WHERE kind = 'interval'"
    order = f"(epoch_ms(time) - {int(time.time() - 3600) * 1000} + 864000000) % 86400000"
    rows = sql(f"SELECT filename FROM {files} ORDER BY {order}")
    return [os.path.basename(row["filename"]) for row in rows]


def spooled(spool="spool", address=""):
    files = pathlib.Path(spool).glob("v1-*/*/*")
    return sorted(f for f in files if (f.parents[1] / "worked").read_text().startswith(address))


class Agent:
    def __init__(self, process, copy):
        self.process, self.copy = process, copy

    def log(self):
        return pathlib.Path(f"{self.copy}.log").read_text()

    def says(self, words, times=1):
        wait_until(lambda: self.log().count(words) >= times or self.process.poll() is not None)
        assert self.log().count(words) >= times, self.log()

    def makes(self, count):
        wanted = len(names_in(self.copy)) + count
        wait_until(lambda: len(names_in(self.copy)) >= wanted or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def end(self, status=0):
        self.process.communicate(timeout=60)
        assert self.process.returncode == status, self.log()
        assert SECRET not in self.log() and "Sanitizer" not in self.log()
        return self.log()


@contextlib.contextmanager
def agent(*words, copy="copy", before=":", prefix=(), **options):
    """It runs until `end`. `before` is a shell command."""
    shell = [*prefix, "sh", "-ec", f'{before}; exec "$@" 2>{copy}.log', "sh"]
    pathlib.Path(f"{copy}.log").touch()
    command = [REPERF, "agent", "--interval", "0.1", "--to", copy, *words, "--", "cat"]
    with started(*shell, *command, **options) as process:
        running = Agent(process, copy)
        running.makes(1)
        yield running


@pytest.mark.threaded
def test_a_store_that_is_stopped_slow_or_refusing_gets_each_interval_once(s3, gate):
    s3.prefix += "/a b+c=é%20'"
    with agent("--to", s3.url, "--to", s3.url + "/") as running:
        gate.stop()
        running.says(f"no answer from {gate.url}")
        running.makes(2)
        [queue] = {file.parents[1] for file in spooled(address="s3://")}
        assert queue.stat().st_mode & 0o777 == 0o700
        gate.start()
        running.says("takes profiles again")

        # The directory does not wait for the bucket.
        gate.flowing.clear()
        running.makes(3)
        gate.flowing.set()

        for again, behaviour, words in [
            (2, losing_answers, "Empty reply"),
            (3, refusing(503, "SlowDown", "Wait\x1b[2J" + "x" * 9000), r"SlowDown: Wait\x1b[2Jxx"),
            (4, refusing(403, "AccessDenied"), "s3:PutObject"),
        ]:
            gate.behaviour = behaviour
            running.says("wait in the spool", again)
            gate.behaviour = forwarding
            running.says("takes profiles again", again)
            assert words in running.log()
        log = running.end()
    assert s3.names() == names_in("copy") and len(log) < 4000
    assert gate.created() == in_order_made("copy")
    assert any(each.status == 412 for each in gate.requests)
    assert spooled() == []
    s3.get(s3.names()[-1], "got")
    assert pathlib.Path("got").read_bytes() == pathlib.Path("copy", s3.names()[-1]).read_bytes()


@pytest.mark.threaded
def test_what_killed_agents_left_is_sent_after_a_start_during_the_outage(s3, gate):
    with agent("--to", s3.url, copy="one") as one, agent("--to", s3.url, copy="two") as two:
        wait_until(gate.created)
        gate.stop()
        for each in (one, two):
            each.makes(3)
        for each in (one, two):
            each.process.kill()
            each.process.wait()
    left = spooled(address="s3://")
    assert {file.parent.name for file in left} == {"0", "1"}
    # Later releases must read this format.
    for file in left:
        checksum, name = re.fullmatch(r"\d{16}-([0-9a-f]{8})-(.*)", file.name).groups()
        assert int(checksum, 16) == zlib.crc32(name.encode() + file.read_bytes())
        assert file.stat().st_mode & 0o777 == 0o600 and SECRET.encode() not in file.read_bytes()
    digest = 0xCBF29CE484222325
    for byte in f"{s3.url} at {gate.url}".encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    assert left[0].parents[1].name == f"v1-{digest:016x}"
    left[-1].write_bytes(left[-1].read_bytes()[:-1] + b"?")
    damaged = left[-1].name[26:]

    # Another bucket or server has not worked before.
    assert "no answer" in refusal("agent", "--to", s3.url + "x", "--", "true")
    with agent("--to", s3.url, "--to", "one", "--to", "two") as running:
        running.says(f"An earlier run left {len(left)} profiles to send to {s3.url}")
        running.says("wait in the spool")
        gate.start()
        running.says("takes profiles again")
        log = running.end()
    assert re.search(f"{damaged}' is damaged", log) and "Dropped 1 profile for s3://" in log
    kept = {os.path.basename(name) for name in s3.names()}
    last = set(in_order_made("copy"))
    for copy in ("one", "two"):
        made = [n for n in in_order_made(copy) if n not in last and damaged not in n]
        # A kill may fall between the two queues' copies of the current interval.
        assert set(made[:-1]) <= kept
    assert {f"interval-{file.name[26:]}.parquet" for file in left[:-1]} | last <= kept
    assert set(s3.names()) <= {*names_in("one"), *names_in("two")} and damaged not in str(kept)
    assert len(gate.created()) == len(s3.names()) and spooled() == []


def test_a_full_spool_drops_the_oldest_and_the_rest_waits_for_the_next_run(s3, gate):
    with agent("--to", s3.url, "--spool", "small", "--spool-size", "40K") as running:
        wait_until(gate.created)
        gate.behaviour = refusing(500, "InternalError")
        running.says("The spool is full")
        running.makes(2)
        running.process.send_signal(signal.SIGTERM)
        log = running.end()
    assert 0 < sum(file.stat().st_size for file in spooled("small")) <= 20 * 1024
    assert log.count("The spool is full, so the oldest profiles for s3://") == 1
    assert f"Left {len(spooled('small'))} profile" in log and "The next agent" in log
    made, sent, kept = in_order_made("copy"), len(gate.created()), len(spooled("small"))
    assert f"Dropped {len(made) - sent - kept} profiles for s3://" in log

    gate.behaviour = forwarding
    reperf("agent", "--to", s3.url, "--spool", "small", "--", "true")
    assert gate.created()[:-1] == made[:sent] + made[-kept:]


@needs_root
@pytest.mark.threaded
def test_a_full_disk_under_the_spool_or_a_store_loses_nothing():
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=1m none disk"
    words = ["--to", "disk/store", "--spool", "disk/spool"]
    with agent(*words, prefix=["unshare", "--mount"], before=mount) as running:
        disk = pathlib.Path(f"/proc/{running.process.pid}/root{os.getcwd()}/disk")
        with open(disk / "filler", "ab", buffering=0) as filler:

            def store_lags():
                with contextlib.suppress(OSError):
                    filler.write(bytes(1 << 20))
                said = all(f"wait in {at}" in running.log() for at in ("memory", "the spool"))
                return said and len(names_in("copy")) > len(names_in(disk / "store")) + 3

            # The other directory gets its profiles all the while, from memory.
            wait_until(store_lags)
            filler.truncate(0)
        running.says("takes profiles again")
        held = os.open(disk, os.O_RDONLY)
        assert "No space left on device" in running.end()
    store = pathlib.Path(f"/proc/self/fd/{held}/store")
    assert names_in(store) == names_in("copy") and spooled(store.parent / "spool") == []
    assert all((store / n).read_bytes() == open(f"copy/{n}", "rb").read() for n in names_in(store))
    os.close(held)


def test_a_stepped_clock_changes_neither_the_order_nor_the_pauses(s3, gate):
    needs_program("gcc")
    run("gcc", "-shared", "-fPIC", ROOT / "tests/workloads/stepped_clock.c", "-o", "clock.so")
    stepped = os.environ | {
        "LD_PRELOAD": os.path.abspath("clock.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }

    def step(seconds):
        pathlib.Path("next").write_text(f"{seconds:+}")
        os.rename("next", "clock-step")

    with agent("--to", s3.url, env=stepped) as running:
        gate.behaviour = refusing(403, "RequestTimeTooSkewed")
        for days in (2, -2):
            step(days * 86400)
            running.makes(3)
        running.says("Set this machine's clock")
        running.end()
    assert len(os.listdir("copy")) >= 3
    gate.behaviour = forwarding
    reperf("agent", "--to", s3.url, "--", "true")
    assert gate.created()[:-1] == in_order_made("copy")


def test_tls_profiles_renewed_credentials_and_a_store_without_conditions(s3, monkeypatch):
    needs_program("openssl")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", *key, *names, "-out", "own.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("own.pem", "key.pem")
    gate = Gate(s3.endpoint, tls)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", gate.url + "/")
    assert re.search("cannot trust.*AWS_CA_BUNDLE", start_error(s3.url), re.S)
    monkeypatch.setenv("AWS_CA_BUNDLE", "own.pem")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"https://localhost:{gate.port}")
    assert "cannot trust" in start_error(s3.url) and gate.requests == []
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", gate.url)

    def save(keys):
        lines = ["# saved on Windows", "[default]", "[fleet]"]
        lines += [f"{name.lower()} = {value} ; a remark" for name, value in keys.items()]
        pathlib.Path("next").write_text("\r\n".join(lines), encoding="utf-8-sig")
        os.rename("next", "keys")

    for name in (*WRITER, "AWS_REGION"):
        monkeypatch.delenv(name)
    files = {"AWS_SHARED_CREDENTIALS_FILE": "keys", "AWS_CONFIG_FILE": "config"}
    for name, value in (files | {"AWS_PROFILE": "fleet"}).items():
        monkeypatch.setenv(name, value)
    pathlib.Path("config").write_text("[profile fleet]\ns3 =\n  region = no\nregion='eu-west-3'\n")
    save(WRITER | {"AWS_SESSION_TOKEN": "short-lived"})

    def picky(request, forward):
        if "if-none-match" in request.headers:
            return refusing(501, "NotImplemented")(request, forward)
        if "x-amz-security-token" not in request.headers:
            return forward()
        if ".parquet" not in request.path:
            return 200, {"etag": "0"}, b""
        return refusing(400, "ExpiredToken", "short-lived is over")(request, forward)

    gate.behaviour = picky
    with agent("--to", s3.url) as running:
        running.says("ExpiredToken: [secret] is over")
        save(WRITER)
        running.says("takes profiles again")
        assert "short-lived" not in running.end()
    gate.stop()
    assert s3.names() == names_in("copy")
    # Amazon wants both headers, and signed.
    first = gate.requests[0].headers
    assert first["x-amz-content-sha256"] == "UNSIGNED-PAYLOAD"
    assert re.search("/eu-west-3/s3/.*sha256;x-amz-date;x-amz-security-t", first["authorization"])


def start_error(destination, *words, **variables):
    """Neither is the command run, nor a secret shown."""
    words = ["agent", "--to", destination, *words, "--", "touch", "ran"]
    message = refusal(*words, env=os.environ | variables)
    assert not os.path.exists("ran") and "hunter2" not in message and SECRET not in message
    return message


def test_wrong_settings_of_s3_are_errors_at_the_start(s3, gate):
    nobody = f"127.0.0.1:{free_ports(1)[0]}"
    pathlib.Path("sso").write_text("[default]\nsso_session = work\n")
    no_keys = dict.fromkeys(WRITER, "")
    # Having worked before excuses only silence.
    reperf("agent", "--to", s3.url, "--", "true")
    for variables, words in [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "Correct AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ACCESS_KEY_ID": "stranger"}, "Correct AWS_ACCESS_KEY_ID"),
        (READER, "s3:PutObject"),
        (no_keys, "does not ask the instance's metadata"),
        (no_keys | {"AWS_CONFIG_FILE": "sso"}, "by sso_session"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "not its secret"),
        ({"AWS_PROFILE": "none"}, "no such profile"),
        ({"AWS_REGION": "a:b"}, "not a region"),
        ({"AWS_CA_BUNDLE": "none.pem"}, "cannot read 'none.pem'"),
        ({"AWS_ENDPOINT_URL": nobody}, "not an http or https URL"),
        ({"AWS_ENDPOINT_URL": f"http://{nobody}"}, f"no answer from http://{nobody}"),
        ({"AWS_ENDPOINT_URL": f"http://me:hunter2@{nobody}"}, "cannot have a user"),
        ({"AWS_ENDPOINT_URL": s3.endpoint, "http_proxy": f"no://me:hunter2@{nobody}"}, "no answer"),
    ]:
        assert words in start_error(s3.url, **variables)
    assert re.search("NoSuchBucket|bucket's name", start_error("s3://missing/x"))
    for behaviour, words in [
        (refusing(301, "PermanentRedirect", x_amz_bucket_region="eu-west-3"), "to eu-west-3"),
        (refusing(404, "NoSuchBucket"), "Create the bucket"),
        (lambda request, forward: (200, {}, b"<html>"), "200, not as S3 would"),
        (lambda request, forward: (302, {"location": s3.endpoint}, b""), "302"),
    ]:
        gate.behaviour = behaviour
        assert words in start_error(s3.url)
    assert len(s3.names()) == 1

    gate.flowing.clear()
    gate.requests.clear()
    with started(REPERF, "agent", "--to", s3.url + "x", "--", "true") as process:
        wait_until(lambda: gate.requests)
        process.send_signal(signal.SIGINT)
        assert "interrupted while waiting for s3://" in finish(process, 1).stderr


def test_wrong_addresses_and_tokens_are_errors_at_the_start(gate):
    server = f"127.0.0.1:{gate.port}"
    for destination in (f"http://me:hunter2@{server}", "gs://bucket", "s3:bucket"):
        assert "pyroscope+URL or otlp+URL" in start_error(destination)
    for url in (f"http://me:hunter2@{server}", f"http://{server}/?token=hunter2"):
        assert "cannot have a user" in start_error("otlp+" + url)
    token = pathlib.Path("token")
    token.write_text("hunter2\n")
    # This address leads to our own server too, but is not one of loopback.
    assert "unencrypted" in start_error(f"otlp+http://0.0.0.0:{gate.port}", "--token-file", token)
    for text in ("", "hunter2 too\n", "hunter2\nhunter2\n"):
        token.write_text(text)
        assert "'token'" in start_error(f"otlp+http://{server}", "--token-file", token)
    assert gate.requests == []

    gate.behaviour = lambda request, forward: (401, {}, str(request.headers).encode())
    for text, sent in [
        ("\ufeffhunter2\r\n", {"authorization": "Bearer hunter2"}),
        ("me:hunter2\nX-Scope-OrgID: a", {"authorization": "Basic bWU6aHVudGVyMg=="}),
        ("Api-Key: hunter2\nX-Scope-OrgID: a", {"api-key": "hunter2", "x-scope-orgid": "a"}),
    ]:
        token.write_text(text)
        assert "[secret]" in start_error(f"otlp+http://{server}", "--token-file", token)
        assert sent.items() <= gate.requests[-1].headers.items()
    assert "AWS_CA_BUNDLE" in start_error("store", "--ca-file", "token")
    assert "in the way" in start_error("token/store")
    assert "--spool" in start_error("store", "--spool", "token")


@needs_root
def test_planted_links_are_not_followed():
    os.mkdir("private")
    os.symlink("private", "planted")
    os.lchown("planted", NOBODY, NOBODY)
    assert "another user's symbolic link" in start_error("planted")

    os.mkdir("store")
    os.symlink("store", "own")
    with agent("--to", "own", umask=0o027) as running:
        [name, *_] = wait_until(lambda: names_in("store"))
        assert os.stat(f"store/{name}").st_mode & 0o777 == 0o640
        # The agent has made only the first of them.
        assert os.stat("copy").st_mode & 0o777 == 0o700 != os.stat("store").st_mode & 0o777
        os.mkdir("trap")
        os.symlink("../private", "trap/" + os.path.dirname(name))
        os.symlink("trap", "next")
        os.rename("next", "own")
        running.says("a symbolic link or another kind of file is in the way")
        running.end()
    assert os.listdir("private") == []

    for queue in pathlib.Path("spool").iterdir():
        os.chown(queue, NOBODY, NOBODY)
    assert "another user may write" in start_error("own")
