"""Faults between reperf and Trino, which is a stand-in here. tests/cluster has the real one."""

import base64
import contextlib
import http.server
import json
import os
import pathlib
import signal
import ssl
import threading

import pytest
from harness import REPERF, needs_program, reperf, run, started, wait_until
from s3_server import forget_aws_settings, free_ports

PAGE = "/v1/statement/executing/1"
DROP = None


class Coordinator(http.server.BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, and then the last again: (status, body, headers)."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.asked.append((self.command, self.path, self.headers, body))
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if answer is DROP:
            return
        status, text, *headers = answer
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def coordinator(*answers, tls=None):
    with http.server.HTTPServer(("127.0.0.1", 0), Coordinator) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.asked = list(answers), []
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def without_proxies_or_passwords(monkeypatch):
    forget_aws_settings(monkeypatch)
    monkeypatch.delenv("TRINO_PASSWORD", raising=False)


def page(**members):
    return 200, json.dumps({"id": "1", "stats": {"data": [[0.5]], "error": {}}} | members)


def failure(name, message):
    return page(error={"message": message, "errorName": name, "failureInfo": {"message": "no"}})


def table_at(location, **members):
    definition = f"CREATE TABLE t WITH (\n external_location = '{location}',\n format = 'PARQUET')"
    return page(columns=[{"name": "Create Table"}], data=[[definition]], **members)


def report(url, *words):
    return ["fleet", "report", "--from", "s3://bucket/a", f"--engine=trino+{url}", *words]


def refusal(url, *words, **options):
    return reperf(*report(url, *words), status=1, **options).stderr


def test_client_follows_pages_through_faults_and_only_to_its_own_server():
    pathlib.Path("token").write_text("s3cret\r\n")
    with coordinator(page()) as other:
        onward = f"http://{other.address}{PAGE}"
        answers = [(503, ""), page(nextUri=onward), (429, ""), DROP, table_at("s3a://b/it''s/")]
        with coordinator(*answers) as server:
            errors = refusal(f"http://a%40b@{server.address}/Lake/prod/", "--token-file=token")
    assert "table lake.prod.profile_files reads 's3a://b/it's', not 's3://bucket/a'" in errors
    assert other.asked == []
    requests = [("POST", "/v1/statement")] * 2 + [("GET", PAGE)] * 3
    assert [each[:2] for each in server.asked] == requests
    for _, _, headers, _ in server.asked:
        assert (headers["X-Trino-User"], headers["Authorization"]) == ("a@b", "Bearer s3cret")


@pytest.mark.parametrize(
    "answer, words",
    [
        (failure("TABLE_NOT_FOUND", ""), "reperf fleet schema --for trino --schema hive.reperf"),
        (failure("QUERY_QUEUE_FULL", "Too\nmany \x1b"), r"says: Too many \x1b (QUERY_QUEUE_FULL)"),
        ((401, "Unauthorized"), "401: Unauthorized"),
        ((429, "", ("Retry-After", "3600")), "Try again later"),
        ((302, "", ("Location", "/elsewhere")), "status 302"),
        ((200, "<html>"), "not one of Trino's"),
        (page(columns=[{}], data=[[]]), "not one of Trino's"),
        (page(columns=[{}], data=[[2**63]]), "not one of Trino's"),
    ],
)
def test_refusal_is_told_at_once(answer, words):
    with coordinator(answer) as server:
        assert words in refusal(f"http://{server.address}")
    assert len(server.asked) == 1


def test_what_may_be_stale_is_said():
    denied = failure("PERMISSION_DENIED", "Access Denied")
    start = [table_at("s3://bucket/a"), page(columns=[{}], data=[["434"]]), denied, denied]
    with coordinator(*start, (403, ""), page()) as server:
        errors = refusal(f"http://{server.address}")
    assert "Whole days may be missing" in errors and server.asked[3][3] in errors
    assert "sync_partition_metadata" in errors and "hive.file-status-cache-tables" in errors


def test_statement_is_cancelled_on_a_signal_or_a_bad_page():
    running = page(nextUri=PAGE)
    with coordinator(running) as server:
        with started(REPERF, *report(f"http://{server.address}")) as process:
            wait_until(lambda: len(server.asked) > 1)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
    assert server.asked[-1][:2] == ("DELETE", PAGE)
    with coordinator(running, (200, '{"id": "1", "da')) as server:
        refusal(f"http://{server.address}")
    assert [each[0] for each in server.asked] == ["POST", "GET", "DELETE"]


def test_password_goes_only_over_tls():
    needs_program("openssl")
    with_password = os.environ | {"TRINO_PASSWORD": "s3cret"}
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    run("openssl", "req", "-x509", *key, *subject, "-out", "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    with coordinator((401, ""), tls=tls) as server:
        url = f"https://ann@{server.address}"
        assert "--ca-file" in refusal(url, env=with_password) and server.asked == []
        assert "401" in refusal(url, "--ca-file=ca.pem", env=with_password)
    assert (
        server.asked[0][2]["Authorization"] == "Basic " + base64.b64encode(b"ann:s3cret").decode()
    )

    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    assert "plain http" in refusal(f"http://ann@{nowhere}", env=with_password)
    errors = refusal(f"https://ann:s3/cret@{nowhere}")
    assert "TRINO_PASSWORD" in errors and "cret" not in errors
    assert f"no answer from http://{nowhere}" in refusal(f"http://{nowhere}")
