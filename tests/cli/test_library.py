"""The library's examples, and what an installation holds."""

import pytest
from harness import *

pytestmark = needs_events

EXAMPLES = BUILD / "examples"


def test_a_region_is_counted():
    faults, nanos = map(
        int,
        re.search(
            r"took (\d+) page faults and (\d+) ns", run(EXAMPLES / "count_region").stdout
        ).groups(),
    )
    # Huge pages take fewer, and a sanitizer's shadow memory more.
    assert 32 <= faults < (200000 if SANITIZERS else 40000) and nanos > 0


def test_each_thread_is_counted_on_each_cpu():
    with started("taskset", "-c", CPUS[-1], WORKLOAD, "spin", 60000) as target:
        wait_until(lambda: pathlib.Path(f"/proc/{target.pid}/comm").read_text() == "workload\n")
        found = re.findall(
            rf"thread {target.pid} on CPU (\d+): (\d+)",
            run(EXAMPLES / "count_grid", target.pid, *CPUS).stdout,
        )
    assert {int(cpu): int(nanos) > 0 for cpu, nanos in found} == {
        cpu: cpu == CPUS[-1] for cpu in CPUS
    }
    assert "99999999" in run(EXAMPLES / "count_grid", 99999999, status=1).stderr


def test_a_program_receives_its_own_named_stacks():
    result = run(EXAMPLES / "sample_stacks")
    assert (
        int(re.search(r"(\d+) < keep_busy < main", result.stdout)[1]) > 50 and result.stderr == ""
    )


def test_a_recording_gives_the_reports_samples():
    reperf("record", "-z", "-e", "cpu-clock:u", SPLIT, 100)
    assert (
        f"\n{samples_by('sym')['example::sixty']} example::sixty\n"
        in "\n" + run(EXAMPLES / "read_recording").stdout
    )
    assert "is not a recording" in run(EXAMPLES / "read_recording", SPLIT, status=1).stderr


@pytest.mark.threaded
def test_several_threads_use_it_at_once():
    reperf("record", "-e", "cpu-clock", SPLIT, 50)
    expected = samples_by("sym")["example::sixty"]
    lines = run(BUILD / "tests/library_user", "threads", "perf.data").stdout.splitlines()
    assert len(lines) == 6 and expected > 0
    for line in lines:
        refused, millis, at_work, foreign, named = map(int, line.split())
        assert (refused, foreign, named) == (1, 0, expected) and millis >= 90 and at_work > 20


def test_a_forked_child_that_exits_leaves_its_parent_observing():
    # The child has a copy of the memory of a thread that it lacks.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    result = run(BUILD / "tests/library_user", "fork", env=environment)
    millis, at_work = map(int, result.stdout.split())
    assert millis >= 180 and at_work > 50


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if SANITIZERS:
        pytest.skip("a sanitized library needs a sanitized user")
    directory = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", directory)
    return directory


def test_the_installed_library_is_found_by_cmake_and_pkg_config(prefix):
    source = ROOT / "examples/count_region.cpp"
    run(
        "cmake",
        "-S",
        ROOT / "tests/packages/consumer",
        "-B",
        ".",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-GNinja",
    )
    run("ninja")
    assert "page faults" in run("./consumer").stdout
    needs_program("pkg-config")
    flags = run(
        "pkg-config", "--cflags", "--libs", next(prefix.glob("**/reperf.pc"))
    ).stdout.split()
    run("g++", "-std=c++20", source, *flags)
    assert "page faults" in run("./a.out").stdout


def test_the_headers_include_only_the_standard_library_and_each_other(prefix):
    included = re.findall(
        r'#include [<"](.*)[>"]',
        "".join(path.read_text() for path in prefix.glob("include/reperf/*")),
    )
    assert len(included) > 10 and all(
        name.startswith("reperf/") or "." not in name for name in included
    )


def test_the_manual_pages_are_well_formed(prefix):
    needs_program("man")
    pages = sorted(prefix.glob("share/man/man1/*"))
    texts = {page.stem: run("man", "--warnings", "-l", page) for page in pages}
    assert [name for name, result in texts.items() if result.stderr] == []
    assert (
        "--percentiles" in texts["reperf-kvm-stat-live"].stdout
        and "reperf-top(1)" in texts["reperf"].stdout
    )


@pytest.mark.parametrize(
    "shell, script",
    [
        (
            "bash",
            ". {}/bash-completion/completions/reperf; COMP_WORDS=(reperf kvm --host stat live --prom); COMP_CWORD=5; _reperf reperf --prom; echo $COMPREPLY",
        ),
        (
            "zsh",
            "compadd() {{ print -l -- ${{(M)@:#--prom*}} }}; _files() {{ :; }}; words=(reperf kvm --host stat live --prom); CURRENT=6; . {}/zsh/vendor-completions/_reperf",
        ),
        (
            "fish",
            "source {}/fish/vendor_completions.d/reperf.fish; complete -C 'reperf kvm --host stat live --prom'",
        ),
    ],
)
def test_options_are_completed(prefix, shell, script):
    needs_program(shell)
    assert run(shell, "-c", script.format(prefix / "share")).stdout.split()[0] == "--prometheus"
