"""`compare`, and `diff` on files of counts. The statistics have unit tests."""

import json
import signal

import browser
import construct as c
import pytest
from harness import *
from simulated import Simulated

TWO_FUNCTIONS = r"""
#include <stdlib.h>
#include <time.h>
static inline __attribute__((always_inline)) void spin(long millis) {
  for (clock_t end = clock() + millis * 1000; clock() < end;)
    for (volatile int step = 0; step < 30000; ++step) {}
}
__attribute__((noinline)) void steady(void) { spin(3); }
__attribute__((noinline)) void changed(long millis) { spin(millis); }
int main(int argc, char** argv) { steady(); changed(atoi(argv[1])); }
"""


def compared(*words, **options):
    return json.loads(reperf("compare", "--json", *words, **options).stdout)


def measures(result, command=1):
    return {measure["name"]: measure for measure in result["commands"][command]["measures"]}


def filling(size):
    return f"dd if=/dev/zero of=/dev/null bs={size} count=1"


def test_rounds_have_each_command_once_in_a_seeded_order():
    def order(seed):
        commands = [f"printf {letter} >> log" for letter in "abc"]
        words = ["-w2", "-r10", "--seed", seed, "--prepare", "printf . >> log"]
        result = compared(*words, *commands)
        assert (result["runs"], result["warmup"], result["shell"]) == (10, 2, "/bin/sh")
        assert len(measures(result, 2)["elapsed"]["values"]) == 10
        log = pathlib.Path("log").read_text()
        os.remove("log")
        assert re.fullmatch(r"(\.[abc]){36}", log)
        return re.findall("...", log.replace(".", ""))

    rounds = order(1)
    assert {"".join(sorted(each)) for each in rounds} == {"abc"} and len(set(rounds)) > 3
    assert rounds == order(1) != order(2)


def test_each_command_can_have_its_own_preparation():
    preparations = ["-p", "touch a", "-p", "touch b"]
    assert compared("-r3", *preparations, "rm a", "rm b")["shell"] is None


def test_words_are_split_as_a_shell_would_without_one():
    script = pathlib.Path("no interpreter")
    script.write_text('printf "[%s]" "$@" > words; cat')
    script.chmod(0o755)
    line = r"""./no\ interpreter 'a  $b' "c\"d\e" ''"""
    assert compared("-r1", line, "true", input="unread")["shell"] is None
    assert pathlib.Path("words").read_text() == r'[a  $b][c"d\e][]'
    compared("-r1", "-N", "'./no interpreter' $HOME;*", "true")
    assert pathlib.Path("words").read_text() == "[$HOME;*]"
    assert compared("-r1", "--shell", "bash --norc", "[[ a ]]", ":")["shell"] == "bash --norc"


@needs_events
def test_a_change_shows_in_text_json_page_and_status():
    limits = ["--fail-above", "peak-memory=5%", "--fail-above", "100000%"]
    names = ["-n", "small", "-n", "<b>large</b>\x1b"]
    kept = ["--json", "kept.json", "--html", "kept.html"]
    words = ["-r14", "-e", "page-faults", *limits, *names, *kept, filling("1"), filling("48M")]
    shown = reperf("compare", *words, status=2)
    assert re.search(r"^  peak-memory .* MiB .* MiB .* to .* (more|as much)$", shown.stdout, re.M)
    assert "\x1b" not in shown.stdout + shown.stderr and "bs=" not in shown.stdout
    assert re.match(r"reperf: 'peak-memory' of .* is above the limit of 5%", shown.stderr)

    result = json.loads(pathlib.Path("kept.json").read_text())
    assert [limit["verdict"] for limit in result["limits"]] == ["exceeded", "kept"]
    memory = measures(result)["peak-memory"]
    assert memory["median"] == pytest.approx(50 << 20, rel=0.05)
    assert 1 < memory["low"] < memory["ratio"] < memory["high"] and memory["verdict"] == "more"
    assert measures(result)["page-faults"]["verdict"] == "more"
    # The launcher's own size is the least that can be seen.
    assert SANITIZERS or measures(result, 0)["peak-memory"]["median"] < 4 << 20

    needs_program("chromium")
    with browser.page(pathlib.Path("kept.html")) as page:
        assert "<b>large</b>" in page.text("#verdicts h2")
        assert "is above the limit" in page.text("#warnings")
        assert page.evaluate("document.querySelectorAll('.interval .more').length") >= 2
        page.click("#verdicts tbody tr:nth-child(3)")
        assert page.text("#runs-title").endswith("peak-memory")
        page.press("Tab", "End")
        assert re.match(r"Round 14\nsmall: .* MiB\n<b>large", page.text("#tooltip"))
        page.go(-1)
        assert page.text("#runs-title").endswith("elapsed")


@needs_events
def test_equal_counts_are_no_difference_and_preparations_do_not_count():
    words = ["-r12", "-e", "alignment-faults,page-faults", "-p", "ls -R /etc/apt /etc/ssl; true"]
    result = reperf("compare", *words, "true", "true", "--json=kept")
    assert re.search(r"^  alignment-faults .* no difference \(within 0.01%\)$", result.stdout, re.M)
    alone = counts(reperf("stat", "-x,", "-e", "page-faults", "true").stderr)["page-faults"]
    faults = measures(json.loads(pathlib.Path("kept").read_text()))["page-faults"]["values"]
    assert faults == pytest.approx([alone] * 12, rel=0.25)


@needs_events
@pytest.mark.parametrize("name", ["zen4", "big-little", "alder-lake"])
def test_hardware_events_and_metrics_cover_all_kinds_of_core(name):
    machine = Simulated(name)
    words = [
        "-r2",
        "-e",
        "cycles,instructions",
        "--metric",
        "mine=instructions/cycles",
        "true",
        "true",
    ]
    found = measures(json.loads(machine.reperf("compare", "--json", *words).stdout))
    assert list(found)[3:] == ["cycles", "instructions", "mine"]
    assert found["cycles"]["values"] == pytest.approx([40e6, 40e6], rel=0.01)
    assert found["mine"]["median"] == pytest.approx(
        found["instructions"]["median"] / 40e6, rel=0.01
    )


def test_too_few_runs_give_no_verdict_and_pass_no_limit():
    result = reperf("compare", "-r3", "--fail-above", "5%", "true", "true", status=1)
    assert "too few runs to tell" in result.stdout and "Raise --runs" in result.stdout
    assert "no difference" not in result.stdout and "limit of 5%" in result.stderr


def test_it_ends_when_sure_or_at_the_time_limit():
    assert compared("--precision", "100%", "-t100", "true", "true")["end"] == "sure"
    assert compared("-r1000000", "-t1s", "true", "true")["end"] == "time limit"
    assert "outlasted" in refusal("compare", "-t0.05", "sleep 100", "sleep 100")


@needs_events
@pytest.mark.threaded
def test_a_profile_names_the_function_that_changed_between_two_builds():
    run("cc", "-O1", "-xc", "-", "-o", "old", input=TWO_FUNCTIONS)
    shutil.copy("old", "new")
    words = ["--profile", "-r24", "-p", "./old 0", "--json=kept", "./old 1", "./new 11"]
    text = reperf("compare", *words).stdout
    assert re.search(r"^ +\+[\d.]+  \+[\d.]+ to \+[\d.]+ .* changed +new, old$", text, re.M)
    functions = json.loads(pathlib.Path("kept").read_text())["commands"][1]["functions"]
    assert functions[0]["name"] == "changed"
    assert functions[0]["change_ns"] == pytest.approx(10e6, rel=0.3)
    (steady,) = [function for function in functions if function["name"] == "steady"]
    assert steady["before_ns"] == pytest.approx(3e6, rel=0.4)
    assert abs(steady["change_ns"]) < 1e6


def test_a_failure_is_an_error_with_the_last_output():
    late = "[ -e ran ] || exec touch ran; seq 100; printf 'it\\033 broke' >&2; exit 3"
    message = refusal("compare", "true", late, "--html", "page")
    assert "failed with status 3" in message and "\n    100\n    it\\x1b broke\n" in message
    assert "\n    50\n" not in message and not os.path.exists("page")
    assert "signal: Killed" in refusal("compare", "true", "kill -9 $$")
    assert "--prepare" in refusal("compare", "-i", "-p", "false", "true", "true")
    assert "not found" in refusal("compare", "true", "no-such-program")
    assert "cannot run './absent'" in reperf("compare", "true", "./absent", status=127).stderr
    assert compared("-i", "-r2", "false", "head -c 1M /dev/zero")["runs"] == 2


@pytest.mark.parametrize("number, send", [(signal.SIGTERM, os.kill), (signal.SIGINT, os.killpg)])
def test_an_interruption_ends_the_command_and_gives_the_result_so_far(number, send):
    stalls = "echo >> log; [ $(wc -l < log) -le 13 ] || { echo $$ > pid; exec sleep 100; }"
    words = ["compare", "-r99", "true", stalls]
    with started(REPERF, *words, start_new_session=True) as process:
        pid = wait_until(lambda: os.path.exists("pid") and pathlib.Path("pid").read_text().strip())
        send(process.pid, number)
        result = finish(process, -number)
    assert "12 runs of each" in result.stdout and "until interrupted" in result.stdout
    assert result.stderr == "" and not os.path.exists(f"/proc/{pid}")


@pytest.mark.parametrize(
    "words, message",
    [
        (["sleep 1"], "from 2 to 26 commands"),
        (["true", " "], "is empty"),
        (["-N", "true", "echo 'a"], "quote is left open"),
        (["-n", "one", "true", "true"], "once for each"),
        (["-p:", "-p:", "true", "true", "true"], "2 times for 3 commands"),
        (["--fail-above", "much", "true", "true"], "not a limit"),
        (["--fail-above", "peak-memroy=1", "true", "true"], "Did you mean 'peak-memory'"),
        (["--html", "absent/page", "touch ran", "true"], "cannot write"),
        (["-e", "no-such-event", "touch ran", "true"], "no-such-event"),
    ],
)
def test_a_wrong_request_is_refused(words, message):
    assert message in refusal("compare", *words)
    assert not os.path.exists("ran")


@needs_events
def test_diff_compares_files_of_counts():
    def record(name, events, *words):
        reperf("stat", "record", "-o", name, "-e", events, *words)
        shown = csv_rows(reperf("stat", "report", "-x,", "-i", name).stderr)
        return sum(int(row[-7]) for row in shown if "page-faults" in row and row[-7].isdigit())

    before = record("perf.data.old", "page-faults,task-clock", "true")
    after = record("perf.data", "minor-faults,page-faults", "-I10", "sh", "-c", "sleep 0.05; ls")
    rows = {row[5]: row for row in csv_rows(reperf("diff", "-t,").stdout)}
    change = f"{100 * (after / before - 1):+.2f}%"
    assert rows["page-faults"][:4] == [str(before), str(after), f"+{after - before}", change]
    assert rows["task-clock"][4:] == ["msec", "task-clock", "(not recorded after)"]
    assert rows["minor-faults"][0] == "" and float(rows["time elapsed"][1]) > 50
    ratios = reperf("diff", "-bq", "-c", "ratio").stdout
    assert f" {after / before:.6f} " in ratios and "minor" not in ratios and "#" not in ratios

    piped = "perf stat record -e page-faults true | cat > piped"
    if shutil.which("perf"):
        run("sh", "-c", piped)
        assert re.search(
            rf"^ +\d+ +{after} .* page-faults$", reperf("diff", "piped", "perf.data").stdout, re.M
        )
    assert "no samples to sort" in refusal("diff", "--sort", "sym")
    pathlib.Path("samples").write_bytes(c.file(c.sample(1, 1)))
    assert "'perf.data' holds counts, and 'samples' samples" in refusal(
        "diff", "samples", "perf.data"
    )
