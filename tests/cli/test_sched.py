"""`sched`, on constructed schedules and on workloads whose answers are known."""

import json
import pathlib
import re

import pytest
from construct_sched import OLD_STATES, START, Schedule, four_threads
from harness import ROOT, needs_program, needs_tracepoints, perf, refusal, reperf, run


def save(trace):
    pathlib.Path("perf.data").write_bytes(trace.file())


def timehist(*words):
    lines = reperf("sched", "timehist", "--json", *words).stdout.splitlines()
    return [json.loads(line) for line in lines]


def stays(tid, *words):
    """The wait, delay and run of each stay, in microseconds."""
    keys = ("wait_ns", "delay_ns", "run_ns")
    rows = [row for row in timehist(*words) if row["tid"] == tid]
    return [tuple(row[key] and row[key] // 1000 for key in keys) for row in rows]


def latency(*words):
    return json.loads(reperf("sched", "latency", "--json", *words).stdout)


def holders(delay):
    return {holder["tid"]: holder["held_ns"] // 1000 for holder in delay["holders"]}


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    needs_program("gcc")
    program = tmp_path_factory.mktemp("turns") / "turns"
    run("gcc", "-O2", "-pthread", ROOT / "tests/workloads/turns.c", "-o", program)
    return program


@pytest.mark.parametrize(
    "options, dead",
    [({}, "X"), ({"order": ">"}, "Z"), ({"wakeup": "sched_wakeup", "states": OLD_STATES}, "x")],
)
def test_times_of_a_known_schedule(options, dead):
    save(four_threads(Schedule(**options), dead))
    assert stays(11) == [(None, 3000, 1200), (3850, 50, 950)]
    assert stays(20) == [(None, None, 4000), (700, 700, 4800)]
    assert [row["state"] for row in timehist("-t", "11,30")] == ["D", dead, "S"]
    assert timehist("-t", "20")[1]["pre_migration_ns"] == 500_000

    report = latency()
    web = report["tasks"][0]
    assert (web["comm"], web["threads"], web["runtime_ns"]) == ("web", 2, 5_050_000)
    assert (web["switches"], web["delay"]["count"], web["delay"]["mean_ns"]) == (4, 3, 1_350_000)
    assert web["delay"]["p50_ns"] == pytest.approx(1_000_000, rel=0.01)
    worst = [(delay["tid"], holders(delay)) for delay in report["worst"][:3]]
    assert worst == [(11, {20: 3000}), (10, {30: 1000}), (20, {11: 500, 0: 200})]
    assert "hog:20 3.000 ms" in reperf("sched", "latency", "--worst").stdout

    [summary] = timehist("-s")
    tasks = {task["tid"]: task for task in summary["tasks"]}
    assert tasks[30]["exited"] and tasks[20]["migrations"] == 1
    assert (tasks[11]["iowait_ns"], tasks[10]["sleep_ns"]) == (3_850_000, 5_000_000)
    assert [cpu["idle_ns"] for cpu in summary["cpus"]] == [1_050_000, 3_300_000]


def test_filters_and_orders():
    save(four_threads(Schedule()))
    assert [stay[2] for stay in stays(20, "--time", "100.003,100.0085")] == [1000, 3800]
    assert {row["tid"] for row in timehist("-p", "10")} == {10, 11}
    assert {row["cpu"] for row in timehist("-C", "1", "-w")} == {1}
    assert timehist("--prio", "120-121") and not timehist("--prio", "0-119")
    assert [task["tid"] for task in latency("-p", "-s", "runtime")["tasks"]] == [20, 10, 11, 30]
    assert {task["tid"] for task in latency("-p", "-C", "1")["tasks"]} == {10, 20}
    lines = reperf("sched", "map", "--task-name", "jo", "--fuzzy-name").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["*A0", "*-"] and "job:30" in lines[0]
    assert "avg" in refusal("sched", "latency", "-s", "average")


@pytest.mark.parametrize(
    "words",
    [
        "timehist -wMVn --state -p 10",
        "timehist -S -t 11",
        "timehist -s --state -p 10",
        "timehist -IS",
        "map",
        "map --compact",
    ],
)
def test_text_equals_perfs(words):
    save(four_threads(Schedule(wakeup="sched_wakeup")))
    ours = reperf("sched", *words.split()).stdout
    assert "100.0" in ours or "web[10]" in ours
    assert ours == perf("sched", *words.split()).stdout


def test_latency_equals_perfs_where_all_delays_are_known():
    trace = Schedule(wakeup="sched_wakeup")
    trace.task(10, "web")
    for turn in range(1, 4):
        trace.wake(1000 * turn, 0, 10)
        trace.switch(1010 * turn, 0, "R", 10)
        trace.switch(1000 * turn + 500, 0, "S", 0)
    save(trace)
    ours = reperf("sched", "latency").stdout
    assert "avg:   0.020 ms" in ours and ours == perf("sched", "latency").stdout


def test_a_recording_of_tasks_shows_only_what_it_knows():
    save(four_threads(Schedule(only={11, 20})))
    assert stays(11) == [(None, None, 1200), (3850, None, 950)]
    assert stays(20)[1] == (700, 700, 4800)
    assert {task["tid"] for task in latency("-p")["tasks"]} == {11, 20}
    result = reperf("sched", "timehist", "-S")
    assert re.search(r"web\[11/10\] +3.850 +- +0.950", result.stdout)
    assert "idle for" not in result.stdout and "whole machine" in result.stderr


def test_a_loss_voids_times_on_other_cpus_before_it_is_reported():
    trace = Schedule()
    trace.task(10, "web")
    trace.switch(0, 0, "R", 10)
    trace.switch(100, 0, "R", 0)
    # It runs on CPU 0 once more, which that CPU's buffer admits only much later.
    for turn in range(1, 3000):
        trace.switch(1000 * turn, 1, "R", 10)
        trace.switch(1000 * turn + 900, 1, "R", 0)
    trace.lose(2_999_100, 0, 2)
    trace.switch(3_000_000, 0, "R", 10)
    trace.switch(3_000_100, 0, "S", 0)
    save(trace)
    assert stays(10)[1:] == [(None, None, 900)] * 2999 + [(100, 100, 100)]
    result = reperf("sched", "timehist", "--jobs", 1)
    assert "lost 2 events" in result.stderr and "-m" in result.stderr
    assert result.stdout == reperf("sched", "timehist", "--jobs", 4).stdout


def test_a_reused_tid_is_another_thread():
    trace = four_threads(Schedule())
    trace.task(30, "again", born=11000)
    trace.wake(11000, 0, 30, new=True)
    trace.switch(11300, 0, "R", 30)
    trace.switch(11400, 0, "S", 0)
    save(trace)
    assert stays(30) == [(None, 200, 1800), (None, 300, 100)]
    assert {task["comm"] for task in latency()["tasks"] if task["tid"] == 30} == {"job", "again"}
    assert timehist("-t", 30)[1]["time_ns"] == (START + 11400) * 1000


def test_a_wakeup_just_before_its_switch_counts():
    trace = Schedule()
    trace.task(10, "web")
    trace.switch(0, 0, "R", 10)
    trace.wake(99, 1, 10)
    trace.switch(100, 0, "S", 0)
    trace.switch(150, 0, "R", 10)
    trace.switch(200, 0, "S", 0)
    save(trace)
    assert stays(10)[1] == (50, 50, 50)


def test_time_on_a_cpu_that_was_not_recorded_is_no_delay():
    trace = Schedule()
    trace.task(10, "web")
    trace.switch(0, 0, "R", 10)
    trace.switch(100, 0, "R", 0)
    trace.migrate(5000, 0, 10, 1, 0)
    trace.switch(5010, 0, "R", 10)
    trace.switch(5110, 0, "S", 0)
    save(trace)
    assert stays(10)[1] == (None, None, 100)


def test_idle_time_goes_to_whoever_left_the_cpu():
    save(four_threads(Schedule()))
    [web] = timehist("-I", "-s")[0]["tasks"]
    assert (web["tid"], web["idle"]["count"], web["idle"]["total_ns"]) == (10, 2, 3_750_000)


def test_a_recording_without_switches_is_refused():
    trace = Schedule()
    trace.tracepoints.pop(0)
    save(trace)
    for view in ("latency", "timehist", "map"):
        assert "reperf sched record" in refusal("sched", view)


@needs_tracepoints
@pytest.mark.parametrize("switch_records", [[], ["--switch-events"]])
def test_sleep_is_never_run_time(turns, switch_records):
    events = "sched:sched_switch,sched:sched_waking,sched:sched_stat_runtime"
    perf("record", "-e", events, *switch_records, turns, "sleep", 5, 30, tracefs=True)
    rows = [row for row in timehist() if row["comm"] == "turns"]
    sleeps = [after for before, after in zip(rows, rows[1:]) if before["state"] == "S"]
    assert len(sleeps) == 5 and rows[-1]["state"] == "X"
    if not switch_records:
        # Nothing may have told when its last, short stay began.
        sleeps.pop()
    assert all(row["wait_ns"] > 29e6 and row["delay_ns"] is None for row in sleeps)
    assert sum(row["run_ns"] for row in sleeps) < 30e6


@needs_tracepoints
@pytest.mark.alone
def test_pinned_spinners_hold_each_others_cpu(turns):
    reperf("sched", "record", turns, "spin", 100)
    report = latency()
    assert report["scope"] == "machine"
    tasks = {task["comm"]: task for task in report["tasks"]}
    for name, other in (("left", "right"), ("right", "left")):
        assert tasks[name]["runtime_ns"] == pytest.approx(100e6, rel=0.1)
        assert tasks[name]["delay"]["total_ns"] > 50e6
        worst = latency("--tid", tasks[name]["tid"], "--worst", 100)["worst"]
        assert any(tasks[other]["tid"] in holders(delay) for delay in worst)
    assert "left:" in perf("sched", "latency").stdout
    assert "sched:sched_switch" in reperf("sched", "-i", "perf.data", "script").stdout
