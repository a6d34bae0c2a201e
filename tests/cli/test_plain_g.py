"""Plain -g unwinds while it records."""

import pytest
from harness import *
from stacks import build, in_leaf, stacks

pytestmark = needs_events
CLOCK = ["-e", "cpu-clock:u", "-g"]
TRUE_STACK = re.compile(r"leaf;awkward;(recurse;)+(main|thread_main);")


def whole_share(found):
    return sum(bool(TRUE_STACK.search(";".join(stack))) for stack in found) / len(found)


def lost():
    return int(re.findall(r"Total Lost Samples: (\d+)", reperf("report", "-g", "none").stdout)[0])


@pytest.mark.parametrize("options", ["", "-z", "--threads", "--per-thread -m 8M"])
def test_code_without_frame_pointers_gets_ordinary_chains(options):
    build()
    notes = reperf("record", *CLOCK, "-F", "1000", *options.split(), "./stacks", "deep").stderr
    assert "frame pointers" not in notes
    assert whole_share([stack for stack in in_leaf() if "awkward" in stack]) == 1
    assert whole_share([stack for stack in in_leaf(tool=perf) if "awkward" in stack]) == 1
    assert b"SECRET!!" not in pathlib.Path("perf.data").read_bytes()
    assert not re.search("STACK_USER|REGS_USER", reperf("evlist", "-v").stdout)


def test_a_stream_is_unwound_though_the_program_is_deleted_at_once():
    build()
    record = f"{REPERF} record -o - {' '.join(CLOCK)} sh -c './stacks; rm stacks' >perf.data"
    run("sh", "-c", record)
    assert whole_share(in_leaf()) == 1


def test_each_build_of_a_path_is_unwound_by_its_own_table():
    build()
    build("-O0 -fomit-frame-pointer", name="other")
    reperf("record", *CLOCK, "sh", "-c", "./stacks; sleep 0.05; cat other >stacks; ./stacks")
    assert whole_share([stack for stack in in_leaf() if "between" not in stack]) == 1


def test_more_binaries_than_descriptors_are_unwound_and_checked():
    spin = "int main(void) { for (volatile int i = 0; i < 4000000; i++) {} return 0; }"
    run("gcc", "-O2", "-Wl,--build-id=none", "-xc", "-", "-o", "spin", input=spin)
    for number in range(80):
        pathlib.Path(f"spin{number}").write_bytes(pathlib.Path("spin").read_bytes() + bytes(number))
        os.chmod(f"spin{number}", 0o755)
    limited = ["prlimit", f"--nofile={56 + 3 * len(CPUS)}", REPERF]
    for method, caller in [("auto", "__libc_start_main"), ("fp", "[truncated]")]:
        loop = "for n in $(seq 0 79); do ./spin$n; done"
        run(*limited, "record", *CLOCK, "--call-graph", method, "sh", "-c", loop)
        folded = run(*limited, "export", "--format", "folded", "-o", "-").stdout.splitlines()
        in_main = [stack for stack in folded if ";main " in stack]
        assert len(in_main) > 70 and all(caller in s or "[missing" in s for s in in_main)


def test_the_registers_that_were_asked_for_stay():
    build()
    register = "sp" if os.uname().machine != "s390x" else "r15"
    reperf("record", *CLOCK, f"--user-regs={register}", "./stacks")
    lines = reperf("script", "-F", "uregs").stdout.lower().split("\n")[:-1]
    assert lines and all(re.search(rf"\b{register}:0x\w{{6}}", line) for line in lines)
    assert "ax:" not in lines[0] and whole_share(in_leaf()) == 1


def test_top_shows_true_callers():
    build()
    table = reperf("top", "--stdio", *CLOCK, "--", "./stacks").stdout
    assert float(re.findall(r"([\d.]+)% .* recurse$", table, re.M)[0]) > 90


@needs_root
def test_an_ordinary_user_gets_whole_stacks(public):
    build()
    as_nobody("./reperf", "record", "-N", *CLOCK, "./stacks")
    assert whole_share(in_leaf("-f")) == 1


@pytest.mark.parametrize(
    "options, cause",
    [("-F 20000", "would cost too much"), ("-m 16", "hold only"), ("--overwrite", "--overwrite")],
)
def test_where_copies_cost_too_much_frame_pointers_serve_and_it_says_so_once(options, cause):
    build("-fno-omit-frame-pointer")
    notes = reperf("record", *CLOCK, *options.split(), "./stacks").stderr
    if "the most that the kernel allows" not in notes:
        assert notes.count("follow frame pointers") == 1 and cause in notes
    assert any("recurse" in stack for stack in stacks())


@needs_tracepoints
@pytest.mark.parametrize("turns", [50, 40000])
def test_a_tracepoint_loses_no_hit_and_gets_no_other_hits_stack(turns):
    run("gcc", "-O2", ROOT / "tests/workloads/two_callers.c", "-o", "program")
    notes = reperf("record", "-g", "-e", CALL, "./program", turns).stderr
    text = reperf("script", "-F", "trace,ip,sym").stdout
    callers = collections.Counter(
        re.findall(r"pid: 0x0*(\d)\d+.*\n\t.*\n\t.* (first|second)\n", text)
    )
    assert text.count("pid: ") == 2 * turns and lost() == 0
    assert set(callers) == {("1", "first"), ("2", "second")}
    assert notes.count("follow frame pointers") == (turns > 50)
    assert turns > 50 or callers.total() == 2 * turns
