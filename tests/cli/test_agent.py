"""What `reperf agent` collects. Where it goes is in the tests of each destination."""

import signal

import pytest
from fleet_tools import sql
from harness import *
from test_kvm_counters import needs_vms, start_monitor, step, stepped_vm  # noqa: F401

pytestmark = [pytest.mark.usefixtures("duckdb"), needs_events]

AGENT = ["agent", "--to", "store", "--spool", "spool"]
FAST = [*AGENT, "-F", 997, "--interval", 0.2]
ID = "0123456789ab" + "c" * 52
UID = "72f7f152-440c-46ac-9084-e0fc1d8a910c"
POD_SLICE = f"kubepods-burstable-pod{UID.replace('-', '_')}.slice"


def stored(select, where="kind = 'sample'"):
    if not list(pathlib.Path("store").glob("*/*.parquet")):
        return []
    return sql(f"SELECT {select} FROM 'store/*/*.parquet' WHERE {where};")


def intervals():
    """The start and end of each, in milliseconds."""
    rows = stored("epoch_ms(time) AS start, length_ms", "kind = 'interval' ORDER BY time")
    return [(row["start"], row["start"] + row["length_ms"]) for row in rows]


def gaps():
    found = intervals()
    return [b[0] - a[1] for a, b in zip(found, found[1:]) if b[0] != a[1]]


def stacks_by_comm():
    found = collections.defaultdict(set)
    for row in stored("comm, stack"):
        found[row["comm"]].add(row["stack"])
    return found


def is_whole(stacks):
    return any(re.match(r"_start;.*;main;example::round;example::sixty", s) for s in stacks)


def await_intervals(count):
    wanted = count + len(list(pathlib.Path("store").glob("*/*.parquet")))
    wait_until(lambda: len(list(pathlib.Path("store").glob("*/*.parquet"))) >= wanted)


@contextlib.contextmanager
def running(*words, prefix=()):
    """An agent that has started, and that SIGTERM ends."""
    with started(*prefix, REPERF, *words) as agent:
        # A buffer would keep later notes from `finish`.
        assert b"Making a profile every" in agent.stderr.buffer.raw.readline()
        yield agent
        agent.terminate()
        agent.notes = finish(agent).stderr


@pytest.fixture
def cgroup():
    """The folder of a new cgroup, and its name. All below it is removed in the end."""
    mounts = [line.split() for line in open("/proc/self/mounts")]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    if not kernel.may_create_cgroups():
        pytest.skip("cannot create cgroups")
    top = pathlib.Path(roots[0], f"reperf-test-{os.getpid()}")
    top.mkdir()
    yield top
    for folder, _, _ in os.walk(top, topdown=False):
        os.rmdir(folder)


def inside(folder, command):
    folder.mkdir(parents=True, exist_ok=True)
    return f"""sh -c 'echo $$ >"$0/cgroup.procs"; exec {command}' '{folder}'"""


@pytest.mark.threaded
def test_a_command_is_named_and_labelled_and_only_names_leave():
    os.mkdir("hidden-folder")
    run("strip", "-R", ".note.gnu.build-id", "-o", "hidden-folder/stripped", SPLIT)
    script = f"""
        cp {SPLIT} gone; (exec ./gone 150) & sleep 0.1; rm gone; wait
        hidden-folder/stripped 30 hidden-argument
        exec 3<hidden-folder/stripped; rm hidden-folder/stripped; /dev/fd/3 100
        cp {SPLIT} brief; for i in $(seq 20); do ./brief 2; /bin/true; done
        sh -c 'for name in unseen seen; do printf $name >/proc/$$/comm; done
          i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; printf last >/proc/$$/comm'
        sleep 0.3; exit 7"""
    labels = ["--label", "release=it's 1.4", "--label", "env=prod", "--host", "web 1"]
    result = reperf(*FAST, *labels, "--", "sh", "-c", script, status=7)
    assert result.stderr.startswith("reperf: Making a profile every 0.2 s for ")

    stacks = stacks_by_comm()
    assert is_whole(stacks["gone"]) and is_whole(stacks["brief"])
    # The same file, before and after it was deleted.
    alike = stacks["stripped"] & stacks["3"]
    assert any(re.search(r"(;stripped\+0x[0-9a-f]+){3}$", stack) for stack in alike)
    assert stacks["seen"]
    everything = str(stored("*")).replace("operator/", "")
    assert not re.search(r"hidden|[^+]0x[0-9a-f]|\(deleted|@@|/", everything)
    assert stored("DISTINCT host, labels, weight_unit, vm, state") == [
        {
            "host": "web 1",
            "labels": """{"env":"prod","release":"it's 1.4"}""",
            "weight_unit": "nanoseconds",
            "vm": "",
            "state": "",
        }
    ]
    [gone] = stored("sum(weight)::BIGINT AS weight", "comm = 'gone' AND event LIKE 'cpu-clock%'")
    assert 100e6 < gone["weight"] < 300e6
    assert len(intervals()) >= 2 and gaps() == []


def test_the_defaults_and_an_interval_without_samples():
    reperf(*AGENT, "--", SPLIT, 150)
    [row] = stored("DISTINCT host, weight // samples AS period")
    assert row == {"host": os.uname().nodename, "period": 10**9 // 19}
    shutil.rmtree("store")
    # None of these lasts until its first sample.
    script = f"for i in $(seq 30); do {WORKLOAD} spin 20; done; times"
    times = reperf(*AGENT, "--", "sh", "-c", script).stdout
    used = sum(map(float, re.findall(r"0m([\d.]+)s", times)))
    [row] = stored("sum(weight) / 1e9 AS seconds")
    assert used > 0.5 and used - 0.2 < row["seconds"] < 1.5 * used
    assert stored("DISTINCT stack", "comm = '[brief threads]'") == [{"stack": "[not sampled]"}]
    shutil.rmtree("store")
    reperf(*AGENT, "-e", "major-faults", "-c", 10**9, "--", "true")
    assert stored("kind", "true") == [{"kind": "interval"}]


@needs_tracepoints
def test_each_hit_of_a_tracepoint_counts():
    reperf(*AGENT, "-e", CALL, "--", WORKLOAD, "calls", 1000)
    assert stored("sum(samples)::INT AS n, sum(weight)::INT AS weight") == [
        {"n": 1000, "weight": 1000}
    ]


def test_intervals_follow_a_stepped_clock():
    needs_program("gcc")
    if SANITIZERS:
        pytest.skip("a sanitized library needs a sanitized user")
    source = """
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec* time) {
          int result = syscall(SYS_clock_gettime, clock, time);
          if (clock == CLOCK_REALTIME && access("stepped", F_OK) == 0) time->tv_sec -= 86400;
          return result;
        }"""
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", "clock.so", input=source)
    with started("cat") as target:
        with running(*FAST, "-p", target.pid, prefix=["env", "LD_PRELOAD=./clock.so"]):
            await_intervals(1)
            pathlib.Path("stepped").touch()
            await_intervals(2)
    [gap] = gaps()
    lengths = [end - start for start, end in intervals()]
    assert abs(gap + sum(lengths) - 86_400_000) < 500 and sum(lengths) < 60_000


def test_wall_time_beside_another_event():
    script = f"sleep 0.3; {WORKLOAD} touch 1000"
    reperf(*AGENT, "--wall", "-e", "page-faults", "-c", 100, "--", "sh", "-c", script)
    rows = stored("event, state, weight_unit, comm, weight")
    waits = [r for r in rows if r["comm"] == "sleep" and r["state"].startswith("sleeping")]
    assert sum(row["weight"] for row in waits) > 250e6
    faults = [row for row in rows if row["event"].startswith("page-faults")]
    assert {(row["state"], row["weight_unit"]) for row in faults} == {("", "count")}
    assert sum(row["weight"] for row in faults) >= 900


@pytest.mark.threaded
def test_a_stopped_agent_leaves_a_gap_and_goes_on_with_later_children():
    shutil.copy(SPLIT, "later")
    with started(
        "sh", "-c", "read _; (echo ready; read _ <&3; ./later 50; echo done; read _ <&3) 3<&0"
    ) as target:
        with running(*FAST, "-p", target.pid) as agent:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
            await_intervals(2)
            agent.send_signal(signal.SIGSTOP)
            time.sleep(1.7)
            agent.send_signal(signal.SIGCONT)
            await_intervals(3)
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "done\n"
    assert "that time is a gap" in agent.notes
    assert max(gaps()) >= 1600 and is_whole(stacks_by_comm()["later"])


@needs_cpus
@pytest.mark.heavy
def test_the_whole_machine_has_no_idle_rows():
    with running(*AGENT, "-F", 199, "--call-graph", "fp"):
        run(SPLIT, 100)
        time.sleep(0.1)
    stacks = stacks_by_comm()
    assert any("example::sixty" in stack for stack in stacks["split"]) and "swapper" not in stacks


@needs_root
def test_a_users_later_process_is_found(public):
    user = {"user": 64123, "group": 64123, "extra_groups": []}
    with running(*FAST, "--call-graph", "fp", "-u", user["user"]) as agent:
        with started("./split", 60_000, **user):
            wait_until(lambda: await_intervals(2) or "split" in stacks_by_comm())
        await_intervals(2)
    assert "has no process now" in agent.notes and "has ended" not in agent.notes
    assert set(stacks_by_comm()) == {"split"} and gaps() == []


@needs_root
def test_a_cgroup_is_followed_when_it_is_made_anew(cgroup):
    service = cgroup / "web.service"
    service.mkdir()
    with running(*FAST, "--cgroup", f"{cgroup.name}/web.service"):
        service.rmdir()
        service.mkdir()
        await_intervals(2)
        run("sh", "-c", inside(service, f"{SPLIT} 50") + f"; {WORKLOAD} spin 20")
    assert stored("DISTINCT unit") == [{"unit": "web.service"}] and gaps() == []
    assert is_whole(stacks_by_comm()["split"]) and "workload" not in stacks_by_comm()


@needs_root
def test_the_owners_of_cgroups_in_a_recording(cgroup):
    none, short = "[none]", ID[:12]
    expected = {
        "system.slice/system-getty.slice/getty@tty1.service": ("getty@tty1.service", none, none),
        "system.slice/_cpu.service/worker": ("cpu.service", none, none),
        "user.slice/user@1000.service/app.slice/mail.service": ("mail.service", none, none),
        "user.slice/user-1000.slice/session-3.scope": ("session-3.scope", none, none),
        f"system.slice/docker-{ID}.scope": (f"docker-{ID}.scope", short, none),
        f"docker/{ID}": (none, short, none),
        f"machine.slice/libpod-{ID}.scope/container": (f"libpod-{ID}.scope", short, none),
        f"machine.slice/libpod-conmon-{ID}.scope": (f"libpod-conmon-{ID}.scope", none, none),
        "lxc.payload.db/system.slice/cron.service": ("cron.service", "db", none),
        "lxc/105/ns": (none, "105", none),
        r"machine.slice/machine-my\x2dbox.scope": (r"machine-my\x2dbox.scope", "my-box", none),
        r"machine.slice/machine-qemu\x2d1\x2da.scope": (
            r"machine-qemu\x2d1\x2da.scope",
            none,
            none,
        ),
        f"kubepods/besteffort/pod{UID}/{ID}": (none, short, UID),
        f"kubepods.slice/{POD_SLICE}/crio-{ID}.scope": (f"crio-{ID}.scope", short, UID),
        f"containerd.service/{POD_SLICE}:cri-containerd:{ID}": ("containerd.service", short, UID),
    }
    script = "\n".join(inside(cgroup / path, "true") for path in expected)
    reperf("record", "--all-cgroups", "-e", "page-faults", "-c", 1, "--", "sh", "-c", script)
    found = samples_by("cgroup,unit,container,pod")
    top = f"/{cgroup.name}/"
    assert {r[0].removeprefix(top): r[1:] for r in found if r[0].startswith(top)} == expected


@needs_root
@pytest.mark.parametrize("hierarchy", ["", "umount -a -t cgroup2"], ids=["by-sample", "by-proc"])
def test_containers_get_their_names_from_the_hosts_files(cgroup, hierarchy):
    docker, podman = "d" * 64, "e" * 64
    files = {
        f"log/pods/shop_cart-7d4_{UID}/log": "",
        f"log/containers/cart-7d4_shop_nginx-proxy-{ID}.log": "",
        f"lib/docker/containers/{docker}/config.v2.json": '{"Config":{"Labels":{"Name":"/no"}},'
        '"LogPath":"","Name":"/redis"}',
        "lib/containers/storage/overlay-containers/containers.json": f'[{{"id":"{podman}",'
        '"names":["wiki"]}]',
    }
    for name, text in files.items():
        pathlib.Path("var", name).parent.mkdir(parents=True)
        pathlib.Path("var", name).write_text(text)
    os.mkdir("var/tmp")
    # Each shell outlives the run, and the programs that it starts are gone in a few milliseconds.
    brief = f'sh -c "echo; read _; for i in 1 2 3 4 5 6; do {SPLIT} 3; done; echo; read _"'
    paths = [f"kubepods/pod{UID}/{ID}", f"docker/{docker}", f"libpod_parent/libpod-{podman}"]
    with contextlib.ExitStack() as stack:
        shells = [
            stack.enter_context(started("sh", "-c", "exec " + inside(cgroup / path, brief)))
            for path in paths
        ]
        assert all(shell.stdout.readline() for shell in shells)
        setup = f'mount --bind var /var\n{hierarchy}\nexec "$@"'
        pids = ",".join(str(shell.pid) for shell in shells)
        with running(*FAST, "--tree", pids, prefix=["unshare", "--mount", "sh", "-ec", setup, "-"]):
            for shell in shells:
                print(file=shell.stdin, flush=True)
                assert shell.stdout.readline()
    rows = stored("DISTINCT container, pod", "comm = 'split'")
    assert {(row["container"], row["pod"]) for row in rows} == {
        ("nginx-proxy", "shop/cart-7d4"),
        ("redis", ""),
        ("wiki", ""),
    }


@needs_root
def test_the_services_capabilities_name_a_deleted_program_in_a_container(public):
    unit = (ROOT / "packaging/reperf-agent.service").read_text()
    names = re.findall(r"^AmbientCapabilities=(.*)", unit, re.M)[0].lower().replace("cap_", "+")
    granted = names.replace(" ", ",")
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]
    prefix = ["setpriv", *user, f"--inh-caps={granted}", f"--ambient-caps={granted}"]
    os.mkdir("inner", 0o700)
    script = """mount -t tmpfs -o mode=700 none inner; cp split inner; echo; read _
        inner/split 100 & sleep 0.05; rm inner/split; wait; ./workload touch 5000; echo; read _"""
    with started("unshare", "--mount", "sh", "-c", script) as target:
        assert target.stdout.readline()
        with running(*FAST, "-p", target.pid, prefix=prefix):
            print(file=target.stdin, flush=True)
            assert target.stdout.readline()
    assert is_whole(stacks_by_comm()["split"])
    assert any(re.search("fault|pte", stack) for stack in stacks_by_comm()["workload"])


@needs_vms
def test_a_vm_that_starts_later_has_counters_and_samples(start_monitor):  # noqa: F811
    other, monitor = start_monitor("vm", "vcpu", name="other"), start_monitor()
    with running(*FAST, "-p", monitor.pid):
        step(monitor, "vm", "vcpu", "run 0 1000")
        step(other, "run 0 10")
        await_intervals(2)
    rows = stored("vm, event, weight")
    assert {row["vm"] for row in rows} <= {"web", ""}
    assert sum(row["weight"] for row in rows if row["event"] == "vm:mmio_exits") == 1000
    assert any(row["vm"] == "web" and row["event"].startswith("cpu-clock") for row in rows)


def test_bad_options_are_refused_before_the_command_starts():
    many = [word for number in range(21) for word in ("--label", f"k{number}=v")]
    for words, message in (
        ([], "nowhere to go"),
        (["--listen", 0, "--spool", "x"], "are for --to"),
        ([*AGENT[1:], "--label", "release"], "is not KEY=VALUE"),
        ([*AGENT[1:], "--label", "App=1"], "cannot be a label's key"),
        ([*AGENT[1:], "--label", "9a=1"], "cannot be a label's key"),
        ([*AGENT[1:], "--label", "comm=1"], "own columns"),
        ([*AGENT[1:], "--label", "a="], "is empty"),
        ([*AGENT[1:], "--label", "a=1", "--label", "a=2"], "given twice"),
        ([*AGENT[1:], "--label", "a=" + "x" * 257], "at most 256"),
        ([*AGENT[1:], *many], "at most 20"),
        ([*AGENT[1:], "--host", "a\x1bb"], "control character"),
        ([*AGENT[1:], "--interval", 3601], "3600 seconds at most"),
        ([*AGENT[1:], "--interval", "61m"], "3600 seconds at most"),
        ([*AGENT[1:], "--label", "a=1,b=2", "--label", "a=3"], "'a=1,b=2' is one label"),
        ([*AGENT[1:], "--spool-size", "much"], "is not a size"),
        (["--to", "/dev/null/store", "--spool", "spool"], "/dev/null/store"),
    ):
        assert message in refusal("agent", *words, "--", "touch", "ran")
    assert not os.path.exists("ran")
