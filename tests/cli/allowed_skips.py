"""Fails on a skipped test that has no excuse: allowed_skips.py JUNIT_REPORT...

A test that skips checks nothing, and a run full of skips still passes. So CI, as root, accepts only
the reasons below, and each only where it is true.
"""

import collections
import os
import resource
import shutil
import sys
import tempfile
from typing import Callable
from xml.etree import ElementTree

import kernel
from harness import NEWEST_PERF, RECORDINGS, SANITIZERS, VENDOR_EVENTS


def lacks(path: str | os.PathLike[str]) -> Callable[[], bool]:
    return lambda: not os.path.exists(path)


def unless(allowed: Callable[[], bool]) -> Callable[[], bool]:
    return lambda: not allowed()


def has_few_descriptors() -> bool:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 400 * ((os.cpu_count() or 1) + 4)


# A part of the reason that a test gives, and whether that reason is true here.
EXCUSES: dict[str, Callable[[], bool]] = {
    # Privileges, which root may lack in a container.
    "this user may not open events": unless(kernel.counts_own_tasks),
    "this user may not observe the kernel": unless(kernel.counts_in_kernel),
    "this user may not observe CPUs": unless(kernel.counts_whole_cpus),
    "needs root, with its capabilities": unless(kernel.grants_root),
    "needs root and system-call tracepoints": unless(kernel.traces_system_calls),
    "needs root and KVM's tracepoints": unless(kernel.traces_kvm),
    "this user cannot run x86 VMs": unless(kernel.runs_vms),
    "no VM can be made here": lambda: not os.access("/dev/kvm", os.R_OK | os.W_OK),
    "kernel addresses are hidden from this user": unless(kernel.shows_addresses),
    "cannot create cgroups": unless(kernel.may_create_cgroups),
    "the hard limit on open files is too low": has_few_descriptors,
    "kernel.perf_event_paranoid is not 2": lambda: kernel.paranoid() != 2,
    # The processor, and the kernel's version and configuration.
    "x86-64 only": lambda: os.uname().machine != "x86_64",
    "needs CPUs 0 and 1": lambda: not {0, 1} <= os.sched_getaffinity(0),
    "with a PMU, perf's default events vary": kernel.counts_cycles,
    "this machine has no hardware breakpoints": unless(kernel.has_breakpoints),
    "this kernel runs no BPF programs": unless(kernel.compiles_bpf),
    "cannot make an x86 VM with statistics": unless(kernel.shares_vm_statistics),
    "no msr PMU": lacks("/sys/bus/event_source/devices/msr"),
    "there is no cgroup hierarchy for events": unless(kernel.samples_cgroups),
    "this kernel cannot hand system calls to a supervisor": lambda: kernel.version() < (5, 5),
    "this kernel has no time slices to choose": lambda: kernel.version() < (6, 12),
    "this kernel cannot inherit sampled groups": lambda: kernel.version() < (6, 12),
    "this kernel does not show time slices": lacks("/proc/self/sched"),
    "the kernel keeps no schedstat": lacks("/proc/self/schedstat"),
    "the kernel has no uprobes": lacks("/sys/bus/event_source/devices/uprobe"),
    "this kernel does not trace lock contention": lambda: kernel.version() < (5, 19),
    "the temporary folder is in memory": lambda: kernel.is_in_memory(tempfile.gettempdir()),
    # Tests that only the optimised build can pass.
    "the sanitizer keeps freed memory": lambda: bool(SANITIZERS),
    "a sanitized library needs a sanitized user": lambda: bool(SANITIZERS),
    "the sanitizer cannot run short of anything": lambda: bool(SANITIZERS),
    "the sanitizer has a thread that wakes": lambda: SANITIZERS == "thread",
    # What neither the repository nor Debian has.
    str(RECORDINGS): lacks(RECORDINGS),
    str(VENDOR_EVENTS): lacks(VENDOR_EVENTS),
    "REPERF_NEWEST_PERF names no perf": lambda: not NEWEST_PERF,
    "REPERF_PROTOS names no folder": lambda: not os.environ.get("REPERF_PROTOS"),
    "samply is not installed": lambda: not shutil.which("samply"),
    "python3.13 is not installed": lambda: not shutil.which("micromamba"),
    "conda-forge's duckdb is not installed": lambda: not shutil.which("micromamba"),
    "conda-forge's weed is not installed": lambda: not shutil.which("micromamba"),
    "needs libc6-i386": lambda: os.uname().machine != "x86_64",
}


def is_excused(reason: str) -> bool:
    return any(part in reason and is_true() for part, is_true in EXCUSES.items())


def main(reports: list[str]) -> int:
    status = 0
    for report in reports:
        cases = list(ElementTree.parse(report).iter("testcase"))
        if not cases:
            print(f"{report}: no test ran")
            status = 1
        skipped = collections.defaultdict(list)
        for case in cases:
            # GoogleTest marks a disabled test by its status alone.
            if case.get("status") == "notrun":
                skipped["disabled"].append(case.attrib["name"])
            for skip in case.iter("skipped"):
                skipped[" ".join(skip.get("message", "").split())].append(case.attrib["name"])
        for reason, names in skipped.items():
            if not is_excused(reason):
                print(f"{report}: skipped without an excuse ({reason}): {', '.join(names)}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
