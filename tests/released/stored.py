"""Reads what a release stored, in the same way for that release and for this build.

A release's folder has stored.tar.xz, with recordings and the home folder that holds their cache.
Nothing here looks at the machine's own binaries, kernel or cache.
"""

import os
import pathlib
import re
import shlex
import subprocess
import tarfile

# Starts each command in a file of results.
PROMPT = "$ reperf "


def unpack(release: pathlib.Path, directory: pathlib.Path) -> None:
    with tarfile.open(release / "stored.tar.xz") as archive:
        archive.extractall(directory)
    (directory / "empty").mkdir()


def ask(program: pathlib.Path, command: str, directory: pathlib.Path, home: str) -> str:
    """What a command prints as its result. It must succeed."""
    words = shlex.split(command)
    settings = {"HOME": str(directory / home), "LC_ALL": "C", "TZ": "UTC"}
    sanitizers = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
    piped = (directory / words.pop()).read_bytes() if words[-2] == "<" else b""
    done = subprocess.run(
        [program, *(word for word in words if word != "<")],
        input=piped,
        capture_output=True,
        cwd=directory,
        env=settings | sanitizers,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr.decode()
    on_stderr = command.startswith("stat report")
    return (done.stderr if on_stderr else done.stdout).decode()


def home_for(name: str) -> str:
    """An archive must need no cache."""
    return "empty" if name.startswith("archive") else "home"


def read_results(path: pathlib.Path) -> dict[str, str]:
    """What each command printed."""
    parts = re.split(rf"^{re.escape(PROMPT)}(.*)\n", path.read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def options_in(help_text: str) -> list[str]:
    """The names at the start of each option's line."""
    starts = re.findall(r"^ {2,6}(-[\w-]+(?:, -[\w-]+)*)", help_text, re.M)
    return [name for start in starts for name in start.split(", ")]
