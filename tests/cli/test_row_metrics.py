"""Ratios for each function, from a sampled group."""

import json
import re

import pytest
from harness import *
from simulated import Simulated
from terminal import in_terminal

pytestmark = needs_kernel


def rows(*words):
    return json.loads(reperf("report", "--json", "--sort", "sym", *words).stdout)["events"]


def test_each_function_gets_the_ratio_of_its_own_counts():
    reperf("record", "-e", "{cpu-clock,faults}:S", WORKLOAD, "touch", 20000)
    own = ("--metric", "per_ms=faults/cpu\\-clock*1e6")
    clock, faults = ({row["symbol"]: row for row in event["rows"]} for event in rows(*own))
    for name, row in clock.items():
        assert row["metrics"]["per_ms"] == pytest.approx(
            faults.get(name, {"period": 0})["period"] / row["period"] * 1e6
        )
    assert len({row["metrics"]["per_ms"] for row in clock.values()}) > 1
    assert re.search(r"# +Overhead +per_ms +Symbol", reperf("report", "-s", "sym", *own).stdout)
    piped = json.dumps([{"MetricName": "piped", "MetricExpr": "faults * 2"}])
    assert (
        "piped"
        in reperf("report", "--metric-file", "/dev/stdin", "-i", "perf.data", input=piped).stdout
    )


@pytest.mark.parametrize("name", ["zen4", "alder-lake"])
def test_built_in_ratios_come_unasked_and_leave_the_rows_as_they_are(name):
    machine = Simulated(name)
    machine.reperf("record", "-e", "{cycles,instructions}:S", WORKLOAD, "spin", 50)
    text = reperf("report", "--sort", "sym").stdout
    assert re.search(r"^# [\d.% ]+ 2\.00 +\[\.\] spin_steps$", text, re.M)
    assert re.search(r"^ +[\d.]+% +[\d.]+% +\[\.\] spin_steps$", text, re.M)
    named = reperf("report", "--sort", "sym", "--metrics", "ipc", "--hybrid-merge", "-q").stdout
    assert re.match(r" +[\d.]+% +[\d.]+% +2\.00 +\[\.\] spin_steps\n", named)
    with in_terminal("report") as terminal:
        assert re.search(r"2\.00 +workload +\[\.\] spin_steps", terminal.expect("ipc"))


def test_a_ratio_that_cannot_be_computed_says_why():
    reperf("record", "-e", "{cpu-clock,faults}", "-e", "cs", WORKLOAD, "spin", 20)
    for formula, cause in {
        "cycles/faults": "needs the event 'cycles'",
        "cs/faults": "different groups",
        "faults/duration_time": "needs duration_time",
    }.items():
        assert cause in refusal("report", "--metric", f"x={formula}")
    assert "--no-group" in refusal("report", "--metric", "x=faults", "--no-group")
