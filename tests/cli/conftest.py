import os
import pathlib
import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness import REPERF, WORKLOAD, SPLIT  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """Keeps both tools' caches out of the user's home."""
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("XDG_CACHE_HOME", None)
    for name in ("PERF_BUILDID_DIR", "DEBUGINFOD_URLS"):
        os.environ.pop(name, None)
    os.environ["LC_ALL"] = "C"
    return pathlib.Path(os.environ["HOME"])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, private_home):
    shutil.rmtree(private_home / ".debug", ignore_errors=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def public(monkeypatch):
    """A working directory with copies of the programs, that any user can reach and write."""
    with tempfile.TemporaryDirectory(prefix="reperf-test-") as directory:
        os.chmod(directory, 0o777)
        for program in (REPERF, WORKLOAD, SPLIT):
            shutil.copy(program, directory)
        monkeypatch.chdir(directory)
        yield pathlib.Path(directory)
