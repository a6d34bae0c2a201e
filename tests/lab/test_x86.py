import pathlib
import re

import pytest
from guest import X86, boot, csv_rows

CALL = "syscalls:sys_enter_getpgid"


@pytest.fixture(scope="module", params=[pytest.param(4, marks=pytest.mark.short), 64])
def machine(request):
    # Rings get a share of the memory, so it must grow with the CPUs, as a real machine's does.
    megabytes = 768 + 144 * request.param
    with boot(X86, f"-smp {request.param} -m {megabytes}", modules=("brd",)) as guest:
        guest.cpus = request.param
        yield guest


def counts_per_cpu(machine, options):
    rows = csv_rows(
        machine.run(f"reperf stat {options} -A -x, -e {CALL} workload calls-on-each-cpu 10")
    )
    return {int(row[0][3:]): int(row[1]) for row in rows}


def samples_per_cpu(machine, options):
    machine.run(f"reperf record {options} -e {CALL} workload calls-on-each-cpu 10")
    rows = [
        line.split() for line in machine.run("reperf report -q -n --sort cpu").splitlines() if line
    ]
    return {int(cpu): int(samples) for _, samples, cpu in rows}


def test_the_self_checks_pass(machine):
    text = machine.run("reperf test")
    assert re.findall(r"(\d+): .*: Ok", text) == ["2", "3", "4", "5", "7"], text


def test_every_cpu_has_its_exact_count(machine):
    expected = {cpu: 10 + cpu for cpu in range(machine.cpus)}
    assert counts_per_cpu(machine, "-a") == expected
    assert samples_per_cpu(machine, "") == expected
    # Enough events for the workers to move to each CPU.
    eight = ",".join([CALL] * 8)
    rows = csv_rows(
        machine.run(f"reperf stat -a --jobs 4 -x, -e {eight} workload calls-on-each-cpu 10")
    )
    assert [int(row[0]) for row in rows] == [sum(expected.values())] * 8


def test_stacks_are_unwound_on_all_cpus(machine):
    machine.run("reperf record -a -g -e cpu-clock -F 99 workload spin 1000")
    folded = machine.run("reperf export --format folded -o -")
    assert re.search(r"^workload;_start;.*;main;", folded, re.M), folded
    # Twin events rely on the order in which this kernel serves the events of one hit.
    machine.run(f"reperf record -a -g -e {CALL} workload calls-on-each-cpu 10")
    stacks = machine.run("reperf export --format folded -o -")
    assert re.match(
        r"(workload;_start;.*\n)+$", stacks + "\n" * (not stacks.endswith("\n"))
    ), stacks


def test_an_offline_cpu_leaves_a_gap(machine):
    machine.run("echo 0 >/sys/devices/system/cpu/cpu2/online")
    try:
        expected = {cpu: 10 + cpu for cpu in range(machine.cpus) if cpu != 2}
        assert counts_per_cpu(machine, "-a") == expected
        assert samples_per_cpu(machine, "-a") == expected
        assert counts_per_cpu(machine, "-C 1-3") == {1: 11, 3: 13}
        assert "The online CPUs are 0-1,3" in machine.run("reperf stat -C 2 true", status=1)
        machine.run("reperf test 3")
    finally:
        machine.run("echo 1 >/sys/devices/system/cpu/cpu2/online")


def test_an_ordinary_user_is_told_about_debians_paranoid_level(machine):
    machine.run("echo 3 >/proc/sys/kernel/perf_event_paranoid")
    assert "sysctl kernel.perf_event_paranoid=2" in machine.run(
        "su user -c 'reperf stat true'", status=1
    )


def test_an_ordinary_user_is_told_how_many_descriptors_are_needed(machine):
    needed = 101 * machine.cpus
    machine.run("echo 2 >/proc/sys/kernel/perf_event_paranoid; rm -f perf.data*")

    def attach(limit, options="", status=0):
        record = f"reperf record {options} -p $(pidof workload) true"
        script = f"sleep 1000 | workload idle 100 | (read ready; {record}; status=$?; killall sleep; exit $status)"
        return machine.run(f"ulimit -n {limit}; ulimit -Sn 64; su user -c '{script}'", status)

    message = attach(256, status=1)
    assert needed <= int(re.search(r"needs (\d+) file descriptors", message)[1]) < needed + 50
    attach(256, "--per-thread -m 1")
    attach(int(re.search(r"prlimit --nofile=(\d+)", message)[1]))


def test_the_kernel_and_its_modules_are_named_though_loaded_at_random(machine):
    machine.run(
        "reperf record -e cpu-clock -g sh -c 'for i in 1 2 3; do dd if=/dev/zero of=/dev/ram0 bs=64k count=64 oflag=direct; done'"
    )
    text = machine.run("reperf report -q -g none --sort dso,sym")
    assert re.search(r"\[brd\] +\[k\] brd_submit_bio", text) and re.search(
        r"\[kernel.kallsyms\] +\[k\] ksys_write", text
    )


def test_the_kernel_takes_probes(machine):
    machine.run("reperf probe -a __x64_sys_getpgid -a 'done=__x64_sys_getpgi?%return $retval'")
    pair = "--begin probe:__x64_sys_getpgid --end probe:done__return"
    assert "Total Samples:100," in machine.run(f"reperf latency {pair} workload calls 100")
    assert "(on __x64_sys_getpgid%return with arg1)" in machine.run("reperf probe -l")
    assert machine.run("reperf probe -q -d 'probe:*'; reperf probe -l") == ""


def test_waits_of_the_whole_machine_are_timed(machine):
    # One thread emulates all CPUs, and with many more interrupts it has time for nothing else.
    notes = machine.run(f"reperf record --wall -a -F {800 // machine.cpus} sleep 1")
    assert "lost" not in notes, notes
    text = machine.run(
        "reperf report -q -g none --no-children -t , --show-total-period -s comm,state"
    )
    rows = [line.split(",") for line in text.splitlines() if line]
    nanos = {(comm.strip(), state.strip()): int(period) for _, period, comm, state in rows}
    assert 0.9e9 < nanos["sleep", "sleeping"] < 1.5e9
    assert nanos["kthreadd", "sleeping"] > 0.9e9
    assert not any(comm.startswith("swapper") for comm, _ in nanos)


def test_calls_of_the_whole_machine_are_traced(machine):
    def calls(options):
        text = machine.run(f"reperf trace -s -e getpgid {options} workload calls-on-each-cpu 10")
        return sum(map(int, re.findall(r"getpgid +(\d+)", text)))

    assert calls("-a") == calls("-a --filter-pids 1") == sum(range(10, 10 + machine.cpus))
    assert calls("-C 1") == 11


def test_a_kernel_without_kvm_says_so(machine):
    assert "this kernel has no KVM" in machine.run("reperf kvm stat live", status=1)


def test_a_recording_of_the_whole_machine_ends_promptly(machine):
    # Its own writing makes system calls, which would keep a recorder that drained first busy.
    machine.run(
        "reperf record -a -e raw_syscalls:sys_enter,sched:sched_process_exit workload calls 1000"
    )
    lines = machine.run("reperf script -F tid,event,trace").splitlines()
    after_exit = lines[max(index for index, line in enumerate(lines) if "comm=workload" in line) :]
    # Beyond the calls that disable the events, which come first, nothing is sampled.
    # Its other threads may make a few while it goes from one CPU's events to the next.
    disabler = [line for line in after_exit if " NR 16 " in line][-1].split()[0]
    own = [line for line in after_exit if line.split()[0] == disabler]
    assert len(after_exit) < 100 + 6 * machine.cpus and any(" NR 16 " in line for line in own[-10:])


def test_a_recording_survives_a_cpu_going_offline(machine):
    switch = "echo {} >/sys/devices/system/cpu/cpu2/online"
    calls = "workload calls-on-each-cpu 10"
    text = machine.run(
        f"reperf record -a -e {CALL} sh -c '{calls}; {switch.format(0)}; sleep 1; {calls}'; {switch.format(1)}"
    )
    every_cpu = sum(10 + cpu for cpu in range(machine.cpus))
    assert f"({2 * every_cpu - 12} samples)" in text
    assert int(re.search(r"Woken up (\d+)", text)[1]) < 30


def test_a_copy_of_the_kcore_names_and_lists_the_kernels_code():
    capstone = next(pathlib.Path("/usr/lib/x86_64-linux-gnu").glob("libcapstone.so.?"))
    files = {capstone.name: capstone.read_bytes()}
    with boot(X86, "-smp 1", modules=("brd",), files=files) as guest:
        work = "dd if=/dev/zero of=/dev/ram0 bs=64k count=200 oflag=direct"
        guest.run(f"reperf record -N --kcore -e cpu-clock -o kept {work}")
        assert "Added" in guest.run("reperf buildid-cache -v -k /proc/kcore")
        assert "Kept" in guest.run("reperf buildid-cache -v -k /proc/kcore")
        guest.run("rmmod brd; for f in kcore kallsyms; do mount --bind /dev/null /proc/$f; done")
        reader = "HOME=/tmp LD_LIBRARY_PATH=/tmp reperf"
        rows = guest.run(f"{reader} report -i kept -q --sort dso,sym")
        for binary in ("brd", "kernel.kallsyms"):
            function = re.search(rf"\[{binary}\] +\[k\] ([a-z_]\w+)", rows)[1]
            listing = guest.run(f"{reader} annotate -i kept --stdio {function}")
            assert f"{function} in [{binary}]" in listing
            assert re.search(r" ffffffff\w{8}: +(ret|jmp)", listing), listing
        assert " insn: " in guest.run(f"{reader} script -i kept -F ip,insn -d '[brd]'")
