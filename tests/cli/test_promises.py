"""What a release stored opens with the same results, and what it documented keeps working.

tests/released/ has the release's side of each comparison. Change a result there only if it was
wrong, and then say so in CHANGELOG.md.
"""

import json
import sys
import tarfile

import pytest
from fleet_tools import sql
from harness import *

sys.path.append(str(RELEASE.parent))
import stored  # noqa: E402

EXAMPLES = BUILD / "tests/released"


def named_by_file(argument, paths):
    return pytest.mark.parametrize(argument, sorted(paths), ids=lambda path: path.stem)


def with_fields_of(released, current):
    """A JSON value less the fields that were added since, which a release may do."""
    if isinstance(released, dict) and isinstance(current, dict):
        return {
            name: with_fields_of(released[name], value)
            for name, value in current.items()
            if name in released
        }
    if isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        return [with_fields_of(*pair) for pair in zip(released, current)]
    return current


@named_by_file("results", RELEASE.glob("results/*.txt"))
def test_what_was_stored_gives_the_same_results(results, tmp_path):
    stored.unpack(RELEASE, tmp_path)
    answers = stored.read_results(results)
    assert answers and all(answers.values())
    for command, released in answers.items():
        current = stored.ask(REPERF, command, tmp_path, stored.home_for(results.stem))
        if "--json" in command:
            released, current = (
                [json.loads(line) for line in text.splitlines()] for text in (released, current)
            )
            current = with_fields_of(released, current)
        assert current == released, command


def test_the_released_cache_is_what_names_its_recordings(tmp_path):
    stored.unpack(RELEASE, tmp_path)
    command = "script -F ip,sym -i dwarf.data"
    assert "heavy" in stored.ask(REPERF, command, tmp_path, "home")
    assert "heavy" not in stored.ask(REPERF, command, tmp_path, "empty")


@needs_events
def test_recording_adds_to_the_released_cache_and_loses_nothing(tmp_path):
    stored.unpack(RELEASE, tmp_path)
    before = stored.ask(REPERF, "buildid-cache --list", tmp_path, "home").splitlines()
    reperf("record", "-e", "cpu-clock:u", SPLIT, 50, env=os.environ | {"HOME": f"{tmp_path}/home"})
    after = stored.ask(REPERF, "buildid-cache --list", tmp_path, "home").splitlines()
    assert set() < set(before) < set(after)
    assert "heavy" in stored.ask(REPERF, "script -F ip,sym -i dwarf.data", tmp_path, "home")


@needs_events
def test_a_store_and_a_spool_of_version_1_open_whole(duckdb):
    """The store has an agent's file and a merged one. The spool has a profile for `sent`."""
    with tarfile.open(RELEASE.parent / "store-version-1.tar.xz") as archive:
        archive.extractall()
    os.symlink("store", "sent")
    reperf("agent", "--to", "/proc/self/cwd/sent", "--spool", "spool", "--host", "new", "true")
    wanted = {
        "web1;1;app;[truncated];_start;serve;parse": 32,
        "web1;1;app;[truncated];_start;serve;render": 13,
        "web1;2;app;[truncated];_start;serve;parse": 33,
        "web1;2;app;[truncated];_start;serve;render": 13,
        "web2;1;app;[truncated];_start;serve;parse": 34,
        "web2;1;app;[truncated];_start;serve;render": 13,
        "web3;[none];job;[truncated];_start;flush": 16,
    }
    view = reperf("fleet", "schema", "--from", "store").stdout
    line = "concat_ws(';', host, coalesce(labels.release, '[none]'), comm, stack)"
    rows = sql(f"{view} SELECT {line} AS line, samples, weight FROM profiles WHERE host <> 'new'")
    assert sorted(tuple(row.values()) for row in rows) == [
        (stack, samples, samples * 1_001_001) for stack, samples in wanted.items()
    ]
    export = "fleet export --from store --format folded -s host,release,comm,sym --where host!=new"
    folded = [f"{stack} {samples}" for stack, samples in wanted.items()]
    assert sorted(reperf(*export.split()).stdout.splitlines()) == folded
    reperf("fleet", "compact", "--from", "store", "--grace", 0)
    assert not list(pathlib.Path("store").glob("*/interval-*"))
    assert sorted(reperf(*export.split()).stdout.splitlines()) == folded


# The lab runs those that need a KVM with exits.
@needs_tracepoints
@named_by_file(
    "page", [page for page in RELEASE.glob("commands/*.sh") if page.stem != "virtual-machines"]
)
def test_documented_commands_still_run(page):
    run_in_shell(page.read_text().splitlines())


def test_every_option_is_still_offered():
    lines = (RELEASE / "options.txt").read_text().splitlines()
    assert len(lines) > 20
    for line in lines:
        command, options = line.split(":")
        offered = stored.options_in(reperf(*command.split(), "--help").stdout)
        assert options.split() and set(options.split()) <= set(offered), command


@needs_events
def test_the_released_examples_still_count_and_sample():
    assert re.search(r"took [1-9]\d* page faults", run(EXAMPLES / "count_region").stdout)
    assert "< keep_busy < main" in run(EXAMPLES / "sample_stacks").stdout
    with started(WORKLOAD, "spin", 60000) as target:
        text = run(EXAMPLES / "count_grid", target.pid, *CPUS).stdout
    assert re.search(rf"thread {target.pid} on CPU \d+: [1-9]", text)


def test_the_released_example_reads_a_released_archive(tmp_path):
    stored.unpack(RELEASE, tmp_path)
    answers = stored.read_results(RELEASE / "results/archive-jit.txt")
    (report,) = (json.loads(text) for command, text in answers.items() if "--json" in command)
    rows = [row for row in report["events"][0]["rows"] if row["symbol"].startswith("named_in")]
    lines = run(EXAMPLES / "read_recording", "archive-jit.data").stdout.splitlines()
    assert len(rows) == 2 and {f"{row['samples']} {row['symbol']}" for row in rows} <= set(lines)
