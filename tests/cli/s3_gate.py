"""A proxy in front of the S3 server, which can be stopped, slow or refusing, or lose answers."""

import contextlib
import dataclasses
import http.client
import http.server
import ssl
import threading
import urllib.parse
from typing import Any, Callable

Answer = tuple[int, dict[str, str], bytes]


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    # What the real server said, if it was asked.
    status: int = 0


# Gets the request and a way to ask the real server. Without an answer, the connection is closed.
Behaviour = Callable[[Request, Callable[[], Answer]], Answer | None]


def forwarding(request: Request, forward: Callable[[], Answer]) -> Answer | None:
    return forward()


def losing_answers(request: Request, forward: Callable[[], Answer]) -> Answer | None:
    forward()
    return None


def refusing(status: int, code: str, message: str = "No.", **headers: str) -> Behaviour:
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request, forward: (status, named, body)


class Gate:
    def __init__(self, endpoint: str, tls: ssl.SSLContext | None = None) -> None:
        self.behaviour: Behaviour = forwarding
        self.requests: list[Request] = []
        # While this is clear, requests wait.
        self.flowing = threading.Event()
        self.flowing.set()
        self.port = 0
        self._upstream = urllib.parse.urlsplit(endpoint).netloc
        self._tls = tls
        self._server: http.server.HTTPServer | None = None
        self.start()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def start(self) -> None:
        gate = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_PUT(self) -> None:
                with contextlib.suppress(ConnectionError):
                    gate._serve(self)

            do_DELETE = do_POST = do_GET = do_HEAD = do_PUT

            def log_message(self, *words: Any, **named: Any) -> None:
                pass

        server = self._server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = server.server_port
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self) -> None:
        """Closes the port, and each open connection at its next request."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
        self.flowing.set()

    def created(self) -> list[str]:
        """The base names of the files that the real server has stored, in order."""
        stored = [each.path for each in self.requests if (each.method, each.status) == ("PUT", 200)]
        return [path.rpartition("/")[2] for path in stored if path.endswith(".parquet")]

    def _serve(self, handler: http.server.BaseHTTPRequestHandler) -> None:
        headers = {name.lower(): value for name, value in handler.headers.items()}
        body = handler.rfile.read(int(headers.get("content-length", 0)))
        request = Request(handler.command, handler.path, headers, body)
        self.requests.append(request)
        self.flowing.wait()
        answer = self._server and self.behaviour(request, lambda: self._forward(request))
        if not answer:
            handler.close_connection = True
            return
        status, named, body = answer
        handler.send_response_only(status)
        length = {} if request.method == "HEAD" else {"content-length": str(len(body))}
        for name, value in (named | length).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    def _forward(self, request: Request) -> Answer:
        with contextlib.closing(http.client.HTTPConnection(self._upstream)) as upstream:
            upstream.request(request.method, request.path, request.body, request.headers)
            answer = upstream.getresponse()
            request.status = answer.status
            named = {name.lower(): value for name, value in answer.getheaders()}
            named.pop("transfer-encoding", None)
            return answer.status, named, answer.read()
