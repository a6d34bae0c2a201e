"""top's options. test_views.py has its browser and its fading."""

import signal

import pytest
from harness import *
from kernel import paranoid
from simulated import Simulated
from terminal import in_terminal

pytestmark = needs_events


def top(*words, event="cpu-clock:u", command=(SPLIT, 40)):
    """The lines of the one table."""
    return reperf("top", "-d", 1000, "-e", event, *words, "--", *command).stdout.splitlines()[:-1]


def total(lines):
    return int(lines[0].split()[0])


def test_columns():
    lines = top("--fields", "sample,period,sym", "-w", "0,0,9", "-c", 250000)
    assert lines[1].split() == ["Samples", "Period", "Symbol"]
    samples, period, name = lines[2].split(None, 2)
    assert int(period) == 250000 * int(samples) and name == "[.] examp"
    lines = top("-H", "-s", "comm,sym", "--show-total-period", "--percent-limit", 2)
    assert lines[1].split() == ["Self", "Samples", "Period", "Command", "/", "Symbol"]
    assert re.fullmatch(r" +[\d.]+% +\d+ +\d+  split", lines[2]) and "    [.] example::" in lines[3]
    assert min(float(line.split("%")[0]) for line in lines[2:]) >= 2


def test_call_graph_also_says_how_to_show_chains():
    text = "\n".join(top("--no-children", "-E", 1, "--call-graph", "fp,graph,0.5,caller"))
    assert re.search(r"(?s)\] (example::\w+)\n.*\bmain\n.* \1\n", text)
    lines = top("--no-children", "--call-graph", "dwarf,4096,folded,count,callee")
    assert re.match(r"\d+ example::.*;main;", lines[3])
    assert "Start with auto, fp" in refusal("top", "--call-graph", "pf")


def test_filters():
    assert len(top("-f", 10**6)) == 2 < len(top("-f", 1, "--force"))
    assert len(top("--percent-limit", 99)) == 2
    only = ["--symbols", "example::sixty"]
    assert "100.00%" in top(*only, "--percentage", "relative")[2]
    assert "100.00%" not in top(*only, "--percentage", "absolute")[2]
    assert "hide everything" in refusal("top", "-K", "-U")
    assert "needs a terminal" in refusal("top", "--tui")


@needs_kernel
@pytest.mark.parametrize("option, shown, hidden", [("-K", "[.]", "[k]"), ("-U", "[k]", "[.]")])
def test_a_privilege_level_is_hidden(option, shown, hidden):
    both = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=40000")
    lines = top(option, "-E", 9999, event="cpu-clock", command=both)
    assert all(shown in line and hidden not in line for line in lines[2:])
    assert sum(int(line.split()[1]) for line in lines[2:]) == total(lines) > 0


def test_a_group_is_ordered_by_one_of_its_events():
    lines = top("--group-sort-idx", 1, event="{cpu-clock:u,faults/period=1/u}")
    faults = [int(line.split()[3]) for line in lines[2:]]
    assert "faults" in lines[0] and faults == sorted(faults, reverse=True) and faults[0] > 0
    assert "example::sixty" not in lines[2]


def test_code_and_symbols():
    words = ["--sym-annotate", "spin_steps", "--percent-type", "local-hits", "--asm-raw", "-D"]
    result = reperf("top", "-d", 1000, "-e", "cpu-clock:u", *words, WORKLOAD, "spin", 30)
    assert re.match(r"spin_steps in workload: \d+ samples.*local hits", result.stdout)
    shares = re.findall(r"^ +([\d.]+) : .*: . \w\w \w\w ", result.stdout, re.M)
    assert 0 < sum(map(float, shares)) < 100.5
    assert re.search(r"^ \w+-\w+ spin_steps$", result.stderr, re.M)
    assert "No sample was in" in reperf("top", "--sym-annotate", "none", "true").stderr


def test_the_branch_history():
    text = Simulated("sapphire-rapids").reperf("top", "--branch-history", SPLIT, 40).stdout
    assert "Source:Line" in text and re.search(r"\n +- [\d.]+% from .*\n +- [\d.]+% from ", text)


@needs_tracepoints
def test_fields_of_tracepoints():
    words = ["-s", "pid,prev_state"]
    options = {"event": "sched:sched_switch", "command": ("sleep", 0.01)}
    assert any(line.endswith(" S") for line in top(*words, **options))
    assert any(line.endswith(" 1") for line in top(*words, "--raw-trace", **options))


def test_the_browser_regroups_a_live_table():
    with started(WORKLOAD, "spin", 60000) as target:
        with in_terminal("top", "--tui", "-d", "0.05", "-p", target.pid) as terminal:
            terminal.expect("[.] spin_steps")
            terminal.press("g", "cpu,sym", "Enter")
            terminal.expect("starts afresh")
            assert re.search(r"% +\d+ +\d{3} +\[.\] spin_steps", terminal.expect("spin_steps"))
            terminal.press("g", "cgroup", "Enter")
            terminal.expect("Start top again")


@needs_root
@pytest.mark.skipif(paranoid() != 2, reason="kernel.perf_event_paranoid is not 2")
def test_an_ordinary_user_sees_their_own_processes_and_new_ones(public):
    user = {"user": 54321, "group": 54321, "extra_groups": []}
    with started("./reperf", "top", "-d", "0.05", "-s", "comm", **user) as viewer:
        assert "in your processes" in viewer.stdout.readline()
        # No process of that user starts it.
        with started("./workload", "spin", 60000, **user):
            next(line for line in viewer.stdout if line.endswith(" workload\n"))
        viewer.send_signal(signal.SIGINT)
        assert "only your own processes" in finish(viewer).stderr
