import json
import os
import re

import kernel
import pytest
from harness import *


def listed(*words):
    return [event["EventName"] for event in json.loads(reperf("list", "--json", *words).stdout)]


def test_software_events_are_listed_as_in_perf():
    lines = reperf("list", "sw").stdout.splitlines()
    assert "  context-switches OR cs                             [Software event]" in lines
    assert len(lines) == len(listed("sw")) > 10


def test_filters_take_words_and_patterns():
    assert listed("sw", "--json") == listed("sw")
    assert {"cpu-clock", "task-clock"} <= set(listed("CLOCK"))
    assert listed("m??or-faults") == ["major-faults", "minor-faults"]
    assert listed("no-such-thing") == []


@needs_events
def test_listed_hardware_events_are_those_that_count():
    assert ("cpu-cycles" in listed("hw")) == kernel.counts_cycles()


@needs_tracepoints
def test_root_gets_tracepoints_without_mounting_anything():
    mounts = open("/proc/self/mountinfo").read()
    theirs = re.findall(r"sched:\w+", perf("list", "sched:*", tracefs=True).stdout)
    assert listed("sched:*") == sorted(theirs) != []
    assert open("/proc/self/mountinfo").read() == mounts


def verdicts(text):
    return dict(re.findall(r"^ +(\d+): .*?: (Ok|Skip|FAILED)", text, re.M))


@needs_tracepoints
def test_the_checks_pass_for_root():
    found = verdicts(reperf("test").stdout)
    assert [found[number] for number in "23457"] == ["Ok"] * 5
    assert list(verdicts(reperf("test", "2", "ring").stdout)) == ["2", "4"]


def checks_with_fault(fault, *checks, status):
    needs_program("strace")
    call = fault.split(":")[0]
    strace = ["strace", "-f", "-o", "/dev/null", f"-etrace={call}", f"-einject={fault}"]
    # The leak checker cannot run under a tracer.
    words = ["env", "LSAN_OPTIONS=detect_leaks=0", *strace, REPERF, "test", *checks]
    return run(*words, status=status).stdout


@needs_tracepoints
@pytest.mark.parametrize("error", ["EIO", "EINVAL", "EFAULT"])
def test_an_error_that_is_not_understood_fails_the_check(error):
    text = checks_with_fault(f"perf_event_open:error={error}", *"234567", status=1)
    assert verdicts(text) == dict.fromkeys("234567", "FAILED")


@needs_tracepoints
@pytest.mark.parametrize("error", ["EACCES", "EPERM", "ENOSYS"])
def test_what_the_kernel_refuses_is_skipped(error):
    text = checks_with_fault(f"perf_event_open:error={error}", *"234567", status=0)
    assert verdicts(text) == dict.fromkeys("234567", "Skip")


@needs_events
def test_only_a_hardware_event_may_be_absent():
    text = checks_with_fault("perf_event_open:error=ENOENT", "5", "6", status=1)
    assert verdicts(text) == {"5": "FAILED", "6": "Skip"}


@needs_events
def test_an_error_fails_the_check_if_the_kernel_withholds_nothing():
    text = checks_with_fault("perf_event_open:error=ENOSYS:when=1", "5", status=1)
    assert verdicts(text) == {"5": "FAILED"}


@needs_root
@pytest.mark.skipif(paranoid() != 2, reason="kernel.perf_event_paranoid is not 2")
def test_an_ordinary_user_learns_what_is_in_the_way(public):
    text = as_nobody("./reperf", "test").stdout
    assert [verdicts(text)[number] for number in "457"] == ["Ok", "Ok", "Skip"]
    assert "CAP_PERFMON" in text and "sudo sysctl kernel.perf_event_paranoid=0" in text


@needs_events
def test_a_seccomp_filter_is_named():
    source = """
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
          struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
          prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
          execv(argv[1], argv + 1);
        }"""
    run("gcc", "-xc", "-", "-o", "confined", input=source)
    assert "A seccomp filter forbids" in run("./confined", REPERF, "test", "ring").stdout
    assert "--cap-add PERFMON" in run("./confined", REPERF, "record", "true", status=1).stderr


@needs_root
@pytest.mark.parametrize("misplaced, verdict", [(0, "Ok"), (1, "FAILED")])
def test_a_vmlinux_is_compared_with_kallsyms(misplaced, verdict):
    # An image with this kernel's functions, linked somewhere else.
    functions = [line.split() for line in open("/proc/kallsyms")]
    functions = [(int(f[0], 16), f[2]) for f in functions if len(f) == 3 and f[1] in "tT"]
    objects, seen = [[]], {}
    for index, (address, name) in enumerate(functions):
        seen[name] = seen.get(name, -1) + 1
        objects += [[]] if seen[name] == len(objects) else []
        error = misplaced if index == 1000 else 0
        objects[seen[name]].append(f'.set "{name}", {address - (1 << 21) + error:#x}\n')
    for number, lines in enumerate(objects):
        run("as", "-L", "-o", f"{number}.o", input="".join(lines))
    run("ld", "-r", "-o", "vmlinux", *(f"{number}.o" for number in range(len(objects))))
    result = reperf("test", "-k", "vmlinux", "1", status=misplaced)
    assert verdicts(result.stdout) == {"1": verdict}
    assert not misplaced or functions[1000][1] in result.stdout
