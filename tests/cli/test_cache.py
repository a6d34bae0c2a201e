"""The build-id cache keeps what recordings need until it is told otherwise."""

import pytest
from harness import *

DAY = 86400


@pytest.fixture
def cache(monkeypatch):
    """A cache with the binaries a, b and c, last used 1, 10 and 100 days ago."""
    monkeypatch.setenv("PERF_BUILDID_DIR", os.path.abspath("new/cache"))
    for name, days in zip("abc", (1, 10, 100)):
        link(name)
        reperf("buildid-cache", "--add", name, umask=0)
        os.utime(entry(name), (time.time() - days * DAY,) * 2)
    return pathlib.Path("new/cache")


def link(name):
    run("as", "-o", "empty.o", input="nop\n")
    run("ld", f"--build-id=0x{name * 40}", "-o", name, "empty.o")


def entry(name):
    return pathlib.Path(f"new/cache/.build-id/{name * 2}/{name * 38}")


def listed():
    return "".join(line[-1] for line in reperf("buildid-cache", "--list").stdout.splitlines())


def test_nothing_is_evicted_unless_a_limit_is_set(cache):
    os.truncate(entry("b") / "elf", 3 << 30)
    link("d")
    reperf("buildid-cache", "--add", "d")
    assert listed() == "abcd"
    reperf("buildid-cache", "--update", "d", env=os.environ | {"REPERF_CACHE_LIMIT": "1G"})
    assert listed() == "ad"


def test_a_large_cache_is_mentioned_once_a_week_with_a_command_that_works(cache):
    os.truncate(entry("c") / "elf", 3 << 30)
    assert reperf("buildid-cache", "--list").stderr == ""
    os.utime(cache / ".reperf-measured", (time.time() - 8 * DAY,) * 2)
    note = reperf("buildid-cache", "--list").stderr
    assert "3072 MiB" in note and reperf("buildid-cache", "--list").stderr == ""
    reperf(*note.rpartition("reperf ")[2].split())
    assert listed() == "ab"


def test_pruning_by_age_and_size(cache):
    for option, value in [("--prune-to", "2"), ("--prune-older-than", "30")]:
        assert f"'{value}' is no" in refusal("buildid-cache", option, value)
    reperf("buildid-cache", "--prune-older-than", "15w", "--prune-to", "1G")
    assert listed() == "abc"
    assert "c" * 40 in reperf("buildid-cache", "-v", "--prune-older-than", "11d").stderr
    assert listed() == "ab"
    reperf("buildid-cache", "--prune-to", f"{os.path.getsize('a')}B")
    assert listed() == "a"


def test_others_cannot_write_to_it_whatever_the_umask(cache):
    paths = [cache.parent, *cache.parent.rglob("*")]
    assert len(paths) > 10 and [path for path in paths if path.stat().st_mode & 0o022] == []
