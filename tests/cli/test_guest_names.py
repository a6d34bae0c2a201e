"""Which VM is which: names in recordings, as targets and filters, and as sort keys."""

import glob
import json
import lzma
import sys

import browser
from harness import *
from terminal import in_terminal

VMM = BUILD / "tests/vmm"
UNNAMED = {**os.environ, "VMM_UNNAMED": "1"}
CLOCK = ["-e", "cpu-clock"]
needs_kvm = needs(kernel.runs_vms, "this user cannot run x86 VMs")

# One thread and no vCPU, so that only its descriptor gives it away.
BARE_MONITOR = """
import fcntl, os, sys, time
kvm = os.open("/dev/kvm", os.O_RDWR)
vm = fcntl.ioctl(kvm, 0xAE01, 0)
print("ready", flush=True)
while time.process_time() < float(sys.argv[1]): pass
"""


def rows(keys, *words, kvm=("--host",)):
    """Samples by the JSON fields of the keys."""
    report = ["report", "-f", "--json", "--no-children", "-g", "none", "--sort", keys]
    found = collections.Counter()
    for event in json.loads(reperf("kvm", *kvm, *report, *words).stdout)["events"]:
        for row in event["rows"]:
            values = tuple(row[key] for key in keys.split(","))
            found[values if len(values) > 1 else values[0]] += row["samples"]
    return found


def vms_in(path):
    """The error for an unknown VM lists all, even those without samples."""
    text = refusal("report", "-f", "-i", path, "--vm", "none such")
    return {name: int(pid) for name, pid in re.findall(r"[:,] (\S+) \(pid (\d+)\)", text)}


@contextlib.contextmanager
def idle_vm(name):
    environment = {**UNNAMED, "VMM_IDLE": "1"}
    with started(VMM, 2, 1, 0, "-name", name, env=environment) as process:
        calls = f"/proc/{process.pid}/task/*/syscall"
        in_run = lambda text: set(re.findall(r"^16 (\w+) 0xae80 .*[^ ]{4}$", text, re.M))
        wait_until(
            lambda: len(in_run("".join(open(path).read() for path in glob.glob(calls)))) == 2
        )
        yield process


@pytest.fixture
def profile():
    source = RECORDINGS / "qemu/qemu-2vms-profile.data.xz"
    if not source.exists():
        pytest.skip(f"{RECORDINGS} has no qemu/")
    pathlib.Path("perf.data.kvm").write_bytes(lzma.open(source).read())


@needs_kvm
@needs_kernel
def test_a_name_survives_pipes_copies_and_a_killed_recorder():
    command = [sys.executable, "-c", BARE_MONITOR, "0.2", "-name", "guest=db,,eu,debug-threads=on"]
    with open("piped.data", "w") as pipe:
        subprocess.run(
            [REPERF, "record", *CLOCK, "-o", "-", "--flush-interval=20", *command],
            stdout=pipe,
            check=True,
        )
    reperf("inject", "-i", "piped.data", "-o", "copy.data")
    reperf("archive", "-i", "copy.data", "-o", "archive.data")
    for path in ["piped.data", "copy.data", "archive.data"]:
        assert list(vms_in(path)) == ["db,,eu"]
    assert set(rows("vm", "-i", "piped.data", "--vm", "db,,eu")) == {"db,eu"}
    assert "python" in perf("report", "--stdio", "-i", "piped.data", "--sort", "comm").stdout

    with idle_vm("web") as vm:
        words = ["kvm", "--host", "record", *CLOCK, "--vm", "web", "--flush-interval=20"]
        with started(REPERF, *words, "-o", "killed.data"):
            wait_until(
                lambda: glob.glob("killed.data")
                and b"\3\0\0\0web" in open("killed.data", "rb").read()
            )
            time.sleep(0.1)
        assert vms_in("killed.data") == {"web": vm.pid}


@needs_kvm
@needs_kernel
def test_each_switched_file_names_the_vms():
    with idle_vm("web") as vm:
        words = ["kvm", "--host", "record", *CLOCK, "-p", "web", "--switch-output", "-z"]
        reperf(*words, "--", "sh", "-c", "sleep 0.1; kill -USR2 $PPID; sleep 0.1")
    assert [vms_in(path) for path in glob.glob("perf.data.kvm.*")] == [{"web": vm.pid}] * 2


@needs_kvm
@needs_tracepoints
def test_brief_vms_with_plain_thread_names_are_known():
    script = f"for name in a b c; do {VMM} 1 2000 0 -name $name; done; find . -name d"
    reperf("kvm", "stat", "record", "-e", "kvm:kvm_userspace_exit", "sh", "-c", script, env=UNNAMED)
    assert set(vms_in("perf.data.guest")) == {"a", "b", "c"}


@needs_kvm
@needs_tracepoints
def test_the_recorder_learns_which_thread_runs_which_vcpu():
    with idle_vm("web") as vm:
        threads = sorted(int(tid) for tid in os.listdir(f"/proc/{vm.pid}/task"))
        wake = f"kill -STOP {vm.pid}; sleep 0.05; kill -CONT {vm.pid}; sleep 0.1"
        reperf(
            "kvm", "stat", "record", "-e", "kvm:kvm_userspace_exit", "--vm", "web", "sh", "-c", wake
        )
    found = rows("vm,vcpu,tid", "-i", "perf.data.guest")
    assert [key[:2] for key in sorted(found, key=lambda key: key[2])] == [
        ("web", "0"),
        ("web", "1"),
    ]
    assert {key[2] for key in found} < set(threads)


@needs_kvm
@needs_kernel
def test_a_busy_vcpu_never_passes_for_another_thread():
    with started(VMM, 1, 10**6, 0, "-name", "busy", env=UNNAMED) as vm:
        wait_until(lambda: len(os.listdir(f"/proc/{vm.pid}/task")) > 1)
        reperf("record", *CLOCK, "-p", vm.pid, "sleep", "0.1")
    [(hottest, _)] = rows("vm,vcpu", "-i", "perf.data").most_common(1)
    assert hottest in [("busy", "0"), ("busy", "~0"), ("busy", "[unknown]")]


@needs_kvm
@needs_kernel
def test_live_targets_are_found_by_name():
    with idle_vm("web") as web, idle_vm("twin") as one, idle_vm("twin") as other:
        reperf("kvm", "record", *CLOCK, "-p", "twin", "true")
        listed = refusal("kvm", "report", "--vm", "web")
        assert f"twin (pid {one.pid}), twin (pid {other.pid})." in listed
        for command in [["record"], ["top"], ["stat", "record"], ["stat", "live"]]:
            text = refusal("kvm", *command, "--vm", "webb", "true")
            assert "Did you mean 'web'?" in text and f"web (pid {web.pid})" in text
        assert "no VM '1'" in refusal("kvm", "record", "--vm", 1, "true")


@needs_kvm
@needs_kernel
def test_top_keeps_two_vms_of_one_name_apart():
    monitor = [sys.executable, "-c", BARE_MONITOR, "60", "-name", "twin"]
    with started(*monitor) as one, started(*monitor) as other:
        assert one.stdout.readline() == other.stdout.readline() == "ready\n"
        top = ["kvm", "--host", "top", *CLOCK, "--vm", "twin", "-d", "0.2"]
        text = reperf(*top, "--sort", "vm", "sleep", "0.3").stdout
        assert f"twin ({one.pid})" in text and f"twin ({other.pid})" in text
        with in_terminal(*top) as terminal:
            terminal.expect(f"twin ({other.pid})")


def test_real_guests_are_told_apart_and_guesses_are_marked(profile):
    db = "qemu-system-x86"
    hot = rows("vm,vcpu", kvm=["-i", "perf.data.kvm"])
    assert hot.total() == 1985 + 882 and hot[db, "~0"] >= 969
    assert {key for key in hot} <= {("web", "0"), ("web", "1"), (db, "~0")}
    everything = rows("vm,vcpu")
    assert everything.total() == 3133 and ("[host]", "[host]") in everything
    assert rows("vm,vcpu", "--jobs", 1) == everything
    text = reperf("kvm", "--host", "report", "-f", "--sort", "vm").stdout
    assert f"{db} (228)" in text and "web (" not in text


def test_filters_take_names_pids_and_stand_ins(profile):
    by_pid = rows("vm", "--pid", 165)
    assert list(by_pid) == ["web"]
    assert (
        rows("vm", "--pid", "web") == rows("vm", "--vm", "web") == rows("vm", "--vm", 165) == by_pid
    )
    assert set(rows("vm", "--pid", "qemu-system-x86,165")) == {"web", "qemu-system-x86"}
    script = reperf("script", "-f", "-i", "perf.data.kvm", "--vm", "web", "-F", "pid").stdout
    assert script.split() == ["165"] * by_pid["web"]
    for command in [
        ["report"],
        ["export", "-o", "x.folded"],
        ["diff", "perf.data.kvm", "perf.data.kvm"],
    ]:
        text = refusal("kvm", "--host", *command, "-f", "--vm", "db")
        assert "web (pid 165), qemu-system-x86 (pid 228)" in text
    assert not os.path.exists("x.folded")


def test_diff_matches_vms_by_name(profile):
    data = pathlib.Path("perf.data.kvm").read_bytes()
    ids = lambda pid, tid: pid.to_bytes(4, "little") + tid.to_bytes(4, "little")
    for tid in [228, 233]:
        data = data.replace(ids(228, tid), ids(9228, tid + 9000))
    pathlib.Path("later.data").write_bytes(data)
    assert vms_in("later.data")["qemu-system-x86"] == 9228
    diff = ["kvm", "diff", "-f", "--sort", "vm", "perf.data.kvm", "later.data"]
    lines = reperf(*diff, "-q").stdout.split("\n")
    assert sorted(re.findall(r"web|qemu\S*|\(\d+\)", " ".join(lines))) == ["qemu-system-x86", "web"]
    reperf(*diff, "--html", "diff.html")
    page = pathlib.Path("diff.html").read_text()
    assert page.count('"qemu-system-x86"') == 2 and "(9228)" not in page


def test_every_export_has_vms_and_vcpus(profile):
    export = ["kvm", "--host", "export", "-f"]
    folded = reperf(*export, "--format", "folded", "--sort", "vm,vcpu").stdout
    assert f"web;vcpu 0 {rows('vm,vcpu')['web', '0']}\n" in folded and ";vcpu ~0 " in folded
    threads = json.loads(reperf(*export, "--format", "firefox").stdout)["threads"]
    assert "web: CPU 0/KVM" in [thread["name"] for thread in threads]
    needs_program("go")
    reperf(*export, "-o", "profile.pb.gz")
    labels = run("go", "tool", "pprof", "-raw", "profile.pb.gz").stdout
    assert "vcpu:[0] vm:[web]" in labels


def test_the_page_starts_stacks_with_their_vm(profile):
    needs_program("chromium")
    reperf("kvm", "-i", "perf.data.kvm", "export", "-f", "-o", "page.html")
    with browser.page(pathlib.Path("page.html")) as page:
        page.press("t")
        assert "web: CPU 0/KVM (173)" in page.text("#thread-list")
        page.press("Escape")
        page.drag("#flame", (0.98, 19 + 9))
        assert page.text("#details h2") in ["web", "qemu-system-x86 (228)"]
