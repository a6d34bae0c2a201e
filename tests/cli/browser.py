"""Drives headless Chromium over its debugging pipe."""

import base64
import contextlib
import json
import os
import pathlib
import subprocess
import tempfile
from typing import Any, Iterator

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --remote-debugging-pipe"


class Page:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._received = b""
        self._calls = 0
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=1280,
            height=860,
            deviceScaleFactor=1,
            mobile=False,
        )

    def _next_message(self) -> dict[str, Any]:
        assert self._process.stdout
        while b"\0" not in self._received:
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "the browser has ended"
            self._received += chunk
        message, self._received = self._received.split(b"\0", 1)
        return dict(json.loads(message))

    def call(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters, **self._session}
        os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while (message := self._next_message()).get("id") != self._calls:
            self.events.append(message)
        return message["result"]

    def open(self, path: pathlib.Path) -> None:
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.evaluate(
            'location.protocol == "file:" && document.readyState == "complete"'
        ):
            pass

    def evaluate(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({selector!r}).innerText"))

    def drag(
        self, selector: str, start: tuple[float, float], end: tuple[float, float] | None = None
    ) -> None:
        """A point is a share of the element's width, and pixels from its top. With one, this clicks."""
        box = self.evaluate(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()"
        )
        for kind, (share, down) in [
            ("Moved", start),
            ("Pressed", start),
            ("Moved", end or start),
            ("Released", end or start),
        ]:
            self.call(
                "Input.dispatchMouseEvent",
                type=f"mouse{kind}",
                x=box["x"] + share * box["width"],
                y=box["y"] + down,
                button="left",
                clickCount=1,
            )

    def click(self, selector: str) -> None:
        self.drag(selector, (0.5, 5))

    def fill(self, selector: str, value: str) -> None:
        self.evaluate(
            f"{{ const field = document.querySelector({selector!r}); field.value = {value!r}; field.dispatchEvent(new Event('input')); }}"
        )

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextlib.contextmanager
def page(path: pathlib.Path) -> Iterator[Page]:
    """Fails if the page throws, or asks for anything but itself."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                opened = Page(process)
                opened.open(path)
                yield opened
            finally:
                process.terminate()
    kinds = [event.get("method") for event in opened.events]
    assert "Runtime.exceptionThrown" not in kinds, opened.events[
        kinds.index("Runtime.exceptionThrown")
    ]
    assert kinds.count("Network.requestWillBeSent") == 1
