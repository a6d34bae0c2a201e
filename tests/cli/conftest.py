import fcntl
import inspect
import os
import pathlib
import re
import shutil
import signal
import tempfile
import zlib

import pytest

pytest.register_assert_rewrite("harness")

from fleet_tools import duckdb_environment  # noqa: E402
from harness import REPERF, ROOT, WORKLOAD, SPLIT  # noqa: E402

# Options and commands that make reperf share its work among threads.
THREADED = re.compile(
    r"""--jobs|--threads|--switch-output|--overwrite|--queue-size|"(-z|top|live|latency|trace|timehist|--wall)"|"""
    r"sample_stacks|churn|growing"
)


# Targets under which a test would also see another test's programs.
WHOLE_MACHINE = re.compile(r"""needs_cpus|["' ]-[aCu][A-Za-z]?["' ,]|--all-cpus|--uid""")


# Each case of these files is another bad input, which is what the sanitizers are there for.
EVERY_CASE = {
    "test_bad_input",
    "test_collections",
    "test_damage",
    "test_limits",
    "test_text_inputs",
}


# These files spend their time in other programs, or run again what the others do.
NOT_UNDER_SANITIZERS = {
    "test_commands",
    "test_docs",
    "test_drop_in",
    "test_fleet_views",
    "test_harness",
    "test_list_and_test",
    "test_page_figures",
    "test_page_views",
    "test_promises",
    "test_runtimes",
    "test_simulator",
    "test_wall_page",
}


def pytest_addoption(parser):
    parser.addoption(
        "--share-of",
        choices=["address", "thread"],
        help="run only the tests that CI has time for under that sanitizer",
    )


def last_cases(items):
    ours = [item for item in items if item.module.__name__ not in NOT_UNDER_SANITIZERS]
    return {item.function: item for item in ours}.values()


def third_of(item):
    """By name, so that a new test does not change which others run."""
    return zlib.crc32(item.function.__name__.encode()) % 3


def share_of_threads(items):
    """Two thirds of the threaded tests."""
    threaded = [item for item in items if item.get_closest_marker("threaded")]
    return {item for item in last_cases(threaded) if third_of(item) != 0}


def share_of_addresses(items):
    """All cases of bad input, and the remaining third of all tests."""
    bad_input = {item for item in items if item.module.__name__ in EVERY_CASE}
    return {item for item in last_cases(items) if third_of(item) == 0} | bad_input


def keep_share(config, items):
    share = share_of_threads if config.getoption("--share-of") == "thread" else share_of_addresses
    kept = {item for item in share(items) if not item.get_closest_marker("heavy")}
    config.hook.pytest_deselected(items=list(set(items) - kept))
    items[:] = [item for item in items if item in kept]


def pytest_configure(config):
    config.addinivalue_line("markers", "threaded: CI also runs it under ThreadSanitizer")
    config.addinivalue_line("markers", "alone: no test of another run may overlap with it")
    config.addinivalue_line("markers", "heavy: too slow for CI to run under a sanitizer")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        parameters = repr(item.callspec.params) if hasattr(item, "callspec") else ""
        body = inspect.getsource(item.function).partition("def ")[2]
        if THREADED.search(body + parameters.replace("'", '"')):
            item.add_marker("threaded")
        if WHOLE_MACHINE.search(inspect.getsource(item.function) + parameters):
            item.add_marker("alone")
    if config.getoption("--share-of"):
        keep_share(config, items)


@pytest.fixture(autouse=True)
def taking_turns(request):
    """Runs of the tests may overlap, as in CI, apart from the tests that are marked `alone`."""
    with open(ROOT / "tests/cli/conftest.py") as turn, open(ROOT / "tests/cli/harness.py") as queue:
        # Whoever waits for its turn holds the queue, so that the other run cannot starve it.
        fcntl.flock(queue, fcntl.LOCK_EX)
        alone = request.node.get_closest_marker("alone")
        fcntl.flock(turn, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
        # A child that outlives the test may share the descriptor.
        fcntl.flock(turn, fcntl.LOCK_UN)


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """Keeps both tools' caches out of the user's home."""
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("XDG_CACHE_HOME", None)
    for name in ("PERF_BUILDID_DIR", "DEBUGINFOD_URLS", "PERF_CONFIG"):
        os.environ.pop(name, None)
    os.environ |= {"PERF_CONFIG_NOSYSTEM": "1", "PERF_PAGER": "cat"}
    os.environ["LC_ALL"] = "C"
    # A job in the background or under nohup ignores these, and its children would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return pathlib.Path(os.environ["HOME"])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, private_home):
    shutil.rmtree(private_home / ".debug", ignore_errors=True)
    (private_home / ".perfconfig").unlink(missing_ok=True)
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


@pytest.fixture(scope="module")
def duckdb(tmp_path_factory):
    """Lets reperf find DuckDB, for the rest of the module."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in duckdb_environment(tmp_path_factory.mktemp("duckdb")).items():
            patch.setenv(name, value)
        yield
