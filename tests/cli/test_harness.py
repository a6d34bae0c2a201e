"""The checks themselves can fail."""

import sys

import kernel
import pytest
from harness import *


@pytest.mark.parametrize(
    "probe, words",
    [
        (kernel.counts_own_tasks, "-e cpu-clock:u"),
        (kernel.counts_whole_cpus, "-a -e cpu-clock"),
        (kernel.counts_cycles, "-e cycles:u"),
        (kernel.has_breakpoints, "-e mem:0x400000/8:w:u"),
    ],
)
def test_perf_finds_what_the_probes_find(probe, words):
    result = perf("stat", *words.split(), "true", status=None)
    assert probe() == (result.returncode == 0 and "<not supported>" not in result.stderr)


@needs_root
def test_perf_finds_the_tracepoint_that_the_probe_finds():
    result = perf("stat", "-e", CALL, "true", tracefs=True, status=None)
    assert kernel.traces_system_calls() == (result.returncode == 0)


def judged(status):
    script = ROOT / "tests/cli/allowed_skips.py"
    return run(sys.executable, "-B", script, "report.xml", status=status).stdout


@pytest.mark.parametrize(
    "reason, excused",
    [
        ("it was too hard", False),
        ("perf is not installed", False),
        ("this user may not open events", not kernel.counts_own_tasks()),
        ("with a PMU, perf's default events vary by processor", kernel.counts_cycles()),
        ("this kernel has no time slices to choose", kernel.version() < (6, 12)),
        ("samply is not installed", not shutil.which("samply")),
    ],
)
def test_a_skip_needs_a_listed_reason_that_is_true(reason, excused):
    case = f'<testcase name="test_lazy"><skipped message="{reason}"/></testcase>'
    pathlib.Path("report.xml").write_text(f"<testsuite>{case}</testsuite>")
    assert ("test_lazy" in judged(0 if excused else 1)) != excused


def test_a_run_without_tests_fails():
    pathlib.Path("report.xml").write_text("<testsuite/>")
    assert "no test ran" in judged(1)


@pytest.mark.parametrize(
    "ours, theirs, same",
    [
        ("\t1040 puts@plt+0x0 (/a)", "\t1040 _init+0x40 (/a)", True),
        ("\t1040 f(int, long)@plt (/a)", "\t1040 [unknown] (/a)", True),
        ("\t1020 [unknown] (/a)", "\t1020 _init+0x20 (/a)", True),
        ("\t1040 puts@plt+0x0 (/a)", "\t1040 main+0x40 (/a)", False),
        ("\t1040 puts@plt+0x0 (/a)", "\t1040 _init+0x40 (/b)", False),
        ("a 7 1.5: 1040 puts@plt (/a)", "a 8 1.5: 1040 _init (/a)", False),
        ("\t1040 main+0x0 (/a)", "\t1040 _init+0x40 (/a)", False),
    ],
)
def test_only_the_name_of_a_stub_may_differ_from_perfs(ours, theirs, same):
    assert (without_stub_name(ours) == without_stub_name(theirs)) == same
