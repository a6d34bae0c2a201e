"""Drives headless Chromium over its debugging pipe."""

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
        self.loads = 0
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.resize(1280)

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

    def resize(self, width: int, height: int = 860) -> None:
        size = {"width": width, "height": height}
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **size)
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path: pathlib.Path, fragment: str = "") -> None:
        """Loads it anew, as a link does that was passed on."""
        self.loads += 1
        address = f"{path.resolve().as_uri()}?{self.loads}{fragment}"
        self.call("Page.navigate", url=address)
        while not self.evaluate(
            f'location.search == "?{self.loads}" && document.readyState == "complete"'
        ):
            pass

    def go(self, steps: int) -> None:
        """Back or Forward, within the page."""
        self.evaluate(
            f"new Promise((done) => {{ onpopstate = () => setTimeout(done); history.go({steps}); }})"
        )

    def press(self, *keys: str) -> None:
        """Each is a character or a key's name, perhaps after "Shift+"."""
        for key in keys:
            name = key.removeprefix("Shift+")
            text = {"Enter": "\r"}.get(name, name if len(name) == 1 else "")
            code = {"Tab": 9, "Enter": 13, "Escape": 27}.get(name, 0)
            common = {"key": name, "windowsVirtualKeyCode": code, "modifiers": 8 * (name != key)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **common)
            self.call("Input.dispatchKeyEvent", type="keyUp", **common)

    def rows(self, table: str) -> list[list[str]]:
        cells = "(row) => [...row.cells].map((it) => it.textContent)"
        return list(
            self.evaluate(f"[...document.querySelector({table!r}).tBodies[0].rows].map({cells})")
        )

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
        self.evaluate(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest'}})")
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

    def choose(self, selector: str, index: int) -> None:
        """An option of a menu."""
        self.fill(selector, self.evaluate(f"document.querySelector({selector!r})[{index}].value"))

    def choose_threads(self, kind: str, *keys: str) -> None:
        """Toggles some of the "command", "process" or "thread" choices; without keys, the first."""
        self.click("#thread")
        for wanted in [f'[value="{key}"]' for key in keys] or [""]:
            self.click(f"#thread-list [name={kind}]{wanted}")
        self.press("Escape")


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
    assert kinds.count("Network.requestWillBeSent") == opened.loads
