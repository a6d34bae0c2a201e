"""A real terminal, through tmux with a server of its own."""

import contextlib
import pathlib
import shlex
from typing import Iterator

from harness import REPERF, Word, needs_program, run, wait_until


class Terminal:
    def tmux(self, *words: Word) -> str:
        return run("tmux", "-f", "/dev/null", "-S", "tmux", *words).stdout

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def expect(self, text: str, present: bool = True, early: bool = False) -> str:
        """Returns the screen once it shows the text, or once it no longer does. Only with `early`
        may that be a browser that is still reading."""

        def shown() -> str:
            screen = self.screen()
            is_ready = early or "Still reading" not in screen
            return screen if is_ready and (text in screen) == present else ""

        try:
            # The first look may have caught a half-drawn screen.
            return str(wait_until(lambda: shown() and shown()))
        except AssertionError:
            raise AssertionError(f"{text!r} is {'not ' * present}in:\n{self.screen()}") from None

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def expect_clean_exit(self, status: int = 0) -> None:
        self.expect(f"status {status}")
        assert pathlib.Path("before").read_text() == pathlib.Path("after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]


@contextlib.contextmanager
def in_terminal(*words: Word) -> Iterator[Terminal]:
    needs_program("tmux")
    terminal = Terminal()
    command = shlex.join(str(word) for word in (REPERF, *words))
    script = f'trap : INT; stty -g >before; {command}; status=$?; stty -g >after; echo "status $status"; cat'
    terminal.tmux("new-session", "-d", "-x", "130", "-y", "40", "sh", "-c", script)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")
