import os
import platform
import re
import shutil
import struct

import pytest
from harness import *

pytestmark = needs_events


def build(name, *flags, function="hot_function"):
    source = f"""
        #include <time.h>
        __attribute__((noinline)) static void {function}(void) {{ for (volatile int i = 0; i < 99999; ++i); }}
        int main(void) {{ while (clock() < CLOCKS_PER_SEC / 20) {function}(); }}"""
    run("gcc", "-xc", "-", "-g", "-o", name, *flags, input=source)


def hottest(*words):
    return samples_by("sym", *words).most_common(1)[0][0]


@pytest.mark.parametrize(
    "flags", ["-pie -fPIE", "-no-pie", "-static", "-Wl,--build-id=none", "-Wl,--build-id=md5"]
)
def test_every_kind_of_executable_is_named(flags):
    build("program", *flags.split())
    reperf("record", "./program")
    assert hottest() == "hot_function"
    assert samples_by("sym", tool=perf).most_common(1)[0][0] == "hot_function"


def test_a_stripped_binary_is_named_from_its_dynamic_symbols():
    build("program", "-Dstatic=", "-rdynamic", "-s")
    reperf("record", "./program")
    assert hottest() == "hot_function"


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_link_is_followed_only_to_the_right_file(flags):
    os.mkdir(".debug")
    build("program", flags)
    run("objcopy", "--only-keep-debug", "program", ".debug/program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=.debug/program.debug", "program")
    reperf("record", "-N", "./program")
    assert hottest() == "hot_function"
    build(".debug/program.debug", flags, function="impostor")
    assert hottest().startswith("program+0x")


def test_a_debug_file_is_found_by_build_id(tmp_path):
    build("program", "-Wl,--build-id=0x12345678")
    entry = tmp_path / ".debug/.build-id/12/345678"
    entry.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "program", entry / "debug")
    run("strip", "program")
    reperf("record", "./program")
    assert hottest().startswith("program+0x")
    assert "hot_function" in reperf("report", env={"HOME": tmp_path}).stdout


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_changed_binary_is_named_in_a_warning_and_never_used(flags, in_place, tmp_path):
    build("program", flags)
    reperf("record", "-N", "./program")
    build("other", flags, function="impostor")
    (shutil.copyfile if in_place else os.rename)("other", "program")
    for command in ("report", "script"):
        result = reperf(command)
        assert f"{tmp_path}/program has changed since the recording" in result.stderr
        assert "impostor" not in result.stdout and "hot_function" not in result.stdout


def test_a_binary_that_is_replaced_during_the_recording_keeps_its_samples_apart():
    build("program")
    build("other", function="successor")
    reperf("record", "sh", "-c", "./program; mv other program; ./program")
    found = samples_by("sym")
    assert 0.3 < found["successor"] / found.total() < 0.7


def test_a_binary_replaced_by_a_fifo_is_not_opened():
    build("program")
    reperf("record", "-N", "./program")
    os.remove("program")
    os.mkfifo("program")
    assert "program cannot be read" in reperf("report").stderr


def test_threads_and_forked_children_keep_their_names_and_mappings():
    reperf("record", WORKLOAD, "family", 100)
    found = samples_by("comm,sym")
    for comm in ("helper", "workload"):
        assert found[comm, "spin_steps"] > found.total() / 3


def test_programs_that_exec_at_the_same_address_stay_apart():
    build("first", "-no-pie", function="in_first")
    build("second", "-no-pie", function="in_second")
    reperf("record", "sh", "-c", "./first; exec ./second")
    assert {key for key, _ in samples_by("comm,sym").most_common(2)} == {
        ("first", "in_first"),
        ("second", "in_second"),
    }


def test_the_vdso_is_named_by_both_tools():
    reperf("record", WORKLOAD, "vdso", 200)
    ours = samples_by("sym", "--dsos", "[vdso]")
    assert ours == samples_by("sym", "--dsos", "[vdso]", tool=perf) != {}
    assert platform.machine() != "x86_64" or any("time" in name for name in ours)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")
@pytest.mark.parametrize("flags", ["", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt"])
def test_plt_stubs_have_objdumps_names(flags):
    source = """
        #include <stdlib.h>
        #include <time.h>
        void *volatile taken;
        volatile long sum;
        int main(void) {
          taken = labs;
          while (clock() < CLOCKS_PER_SEC / 5) for (int i = 0; i < 99999; ++i) sum += abs(i) + labs(i);
        }"""
    run("gcc", "-xc", "-", "-fno-builtin", "-o", "program", *flags.split(), input=source)
    stubs = re.findall(r"^0*([0-9a-f]+) <(\w+@plt)>:", run("objdump", "-d", "program").stdout, re.M)
    reperf("record", "-F", "20000", "-g", "./program")
    frames = re.findall(
        r"([0-9a-f]+) (\w+@plt)\+0x([0-9a-f]+) \(.*program", reperf("script").stdout
    )
    seen = {(f"{int(address, 16) - int(offset, 16):x}", name) for address, name, offset in frames}
    assert seen and seen <= set(stubs)


def test_control_characters_in_names_are_escaped():
    build("evil\x1b[2J\n")
    reperf("record", "./evil\x1b[2J\n")
    for words in (["report"], ["script", "--header", "--show-mmap-events", "--show-task-events"]):
        text = reperf(*words).stdout
        assert "evil\\x1b[2J\\x0a" in text and "\x1b" not in text


@needs_root
def test_kernel_names_survive_a_move_of_the_kernel(tmp_path):
    reperf(
        "record", "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "bs=1k", "count=200k"
    )
    before = samples_by("dso,sym")
    assert (
        sum(count for (_, name), count in before.items() if "0x" not in name) > before.total() / 2
    )

    # Rewrite the recording as if that boot had loaded the kernel 2 MiB higher.
    start = int(
        re.search(r"MMAP -1/0: \[(0x\w+)", reperf("script", "--show-mmap-events").stdout)[1], 16
    )
    data = bytearray((tmp_path / "perf.data").read_bytes())
    offset, size = struct.unpack_from("QQ", data, 40)
    for at in range(offset, offset + size, 8):
        (word,) = struct.unpack_from("Q", data, at)
        if start <= word < start + (1 << 28):
            struct.pack_into("Q", data, at, word + (2 << 20))
    (tmp_path / "moved.data").write_bytes(data)
    after = samples_by("dso,sym", "-i", "moved.data")
    assert after.total() == before.total() > 0
    assert all("0x" in name for _, name in after - before)
