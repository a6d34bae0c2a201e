"""What the recorder and live views remember of tasks and mappings, and what `inject` keeps."""

import glob
import os
import pathlib
import re
import shutil
import struct
import subprocess

import pytest

import construct
from harness import (
    REPERF,
    WORKLOAD,
    assert_same_samples,
    attached,
    finish,
    needs_events,
    needs_program,
    perf,
    reperf,
    run,
    samples_by,
    started,
    wait_until,
)

CLOCK = ("-e", "cpu-clock:u")
LIBRARY = """
void first(void) { __asm__(".skip 200000"); }
void hot(void) { for (volatile long i = 0; i < 30000000; i++) {} }
"""
# It answers each letter on its input with a line, once it has done what the letter stands for.
PROGRAM = r"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
void first(void), hot(void);
int main(void) {
  long page = getpagesize();
  int go[2], done[2], code = PROT_READ | PROT_EXEC;
  char byte;
  if (pipe(go) || pipe(done)) return 1;
  for (int letter; (letter = getchar()) != EOF; puts("done"), fflush(stdout)) {
    if (letter == 'h') hot();
    if (letter == 'p') {
      /* The library's code starts on the page of its first function. */
      if (mprotect((void*)((long)first & -page), page, code | PROT_WRITE)) return 1;
    }
    for (long i = 0; letter == 'r' && i < 60000; i++) {
      munmap(mmap(0, page, code, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page);
      if (i % 100 == 0) usleep(1000);
    }
    for (long i = 0; letter == 'm' && i < 500; i++) {
      mmap(0, page, code, MAP_PRIVATE, open("libhot.so", O_RDONLY), 0);
      if (i % 100 == 0) usleep(10000);
    }
    for (int i = 0; letter == 'f' && i < 50; i++) {
      if (fork()) continue;
      close(go[1]);
      while (read(go[0], &byte, 1) == 1) hot(), write(done[1], "", 1);
      _exit(0);
    }
    for (int i = 0; letter == 'n' && i < 2000; i++) {
      char name[32];
      sprintf(name, "passing-%d", i);
      int file = open(name, O_RDWR | O_CREAT, 0700);
      munmap(mmap(0, page, code, MAP_PRIVATE, file, 0), page);
      write(file, "", 1), close(file), unlink(name);
      if (i % 100 == 0) usleep(10000);
    }
    if (letter == 'c') write(go[1], "", 1), read(done[0], &byte, 1);
    for (int i = 0; letter == 'x' && i < 100; i++) fork() ? (void)wait(0) : _exit(0);
  }
}
"""


@pytest.fixture
def program():
    needs_program("gcc")
    run("gcc", "-xc", "-", "-shared", "-fPIC", "-o", "libhot.so", input=LIBRARY)
    link = ["-L.", "-lhot", f"-Wl,-rpath,{os.getcwd()}"]
    run("gcc", "-xc", "-", "-w", "-fPIE", "-pie", "-o", "program", *link, input=PROGRAM)
    with started("./program") as process:
        ask(process, ".")
        yield process


def ask(process, letters):
    for letter in letters:
        process.stdin.write(letter)
        process.stdin.flush()
        assert process.stdout.readline() == "done\n"


def record_in_files(process, steps, *options):
    """One file for each step. A file ends two rounds after its step, so that all has settled."""
    words = ["--switch-output", *CLOCK, *options, "-p", process.pid]
    with attached("record", *words) as (recorder, control):
        for index, step in enumerate(steps):
            step() if callable(step) else ask(process, step)
            for files in (2 * index + 1, 2 * index + 2):
                control.send("snapshot")
                wait_until(lambda: len(glob.glob("perf.data.2*")) == files)
        control.send("stop")
        finish(recorder)
    return sorted(glob.glob("perf.data.2*"))[::2]


def records_of(kind, path):
    shown = reperf("script", "--show-mmap-events", "--show-task-events", "-i", path).stdout
    return shown.count(f"PERF_RECORD_{kind}")


@needs_events
def test_a_library_keeps_its_names_in_later_files_after_mprotect(program):
    for path in record_in_files(program, ["ph", "h"])[:2]:
        found = assert_same_samples("dso,sym", "-i", path)
        assert found["libhot.so", "hot"] > 0.9 * found.total() > 0


@needs_events
def test_top_keeps_a_librarys_names_after_mprotect_and_many_mappings(program):
    words = ["--stdio", "-z", "-d", "0.3", "-m", "2048", *CLOCK, "-p", program.pid]
    with started(REPERF, "top", *words) as top:
        assert top.stdout.readline()
        ask(program, "prhhh")
        program.stdin.close()
        tables = top.stdout.read()
        assert top.wait() == 0
    assert re.search(r"libhot.so +\[\.\] hot", tables) and "[unknown]" not in tables


@needs_events
def test_forked_children_do_not_repeat_their_parents_mappings_in_later_files(program):
    later = record_in_files(program, ["mf", "c"])[1]
    assert 500 < records_of("MMAP", later) < 600 and records_of("FORK", later) == 50
    found = assert_same_samples("comm,sym", "-i", later)
    assert found["program", "hot"] > 0.9 * found.total() > 0


@needs_events
@pytest.mark.parametrize("options", [(), ("--no-inherit",)])
def test_later_files_leave_out_children_that_have_ended(program, options):
    first, later, *_ = record_in_files(program, ["x", "h"], *options)
    assert records_of("FORK", first) >= 100
    assert records_of("COMM", later) == 1 and records_of("FORK", later) == 0


@needs_events
def test_later_files_list_only_the_binaries_that_are_still_mapped():
    shutil.copy(WORKLOAD, "passing")
    with started("sh", "-c", "read line; ./passing spin 20 >/dev/null; echo; read line") as shell:

        def run_once():
            shell.stdin.write("\n")
            shell.stdin.flush()
            shell.stdout.readline()

        first, later, *_ = record_in_files(shell, [run_once, ""])
    path = os.fsencode(os.path.abspath("passing"))
    assert path in pathlib.Path(first).read_bytes()
    listed = reperf("buildid-list", "-i", later).stdout
    assert "libc" in listed and path not in pathlib.Path(later).read_bytes()


@needs_events
@pytest.mark.parametrize("options", [(), ("--no-inherit",)])
def test_an_idle_file_is_no_larger_after_thousands_of_paths_and_children(program, options):
    before, busy, after, *_ = record_in_files(program, ["", "nxxxxx", ""], *options)
    assert os.path.getsize(busy) > 100000
    assert os.path.getsize(after) < os.path.getsize(before) + 2000


def header_sections(path):
    """By feature number."""
    data = pathlib.Path(path).read_bytes()
    order = "<" if data.startswith(b"PERF") else ">"
    start, size, _, _, *words = struct.unpack_from(order + "8Q", data, 40)
    bits = [bit for bit in range(256) if words[bit // 64] >> bit % 64 & 1]
    places = struct.iter_unpack(order + "QQ", data[start + size :][: 16 * len(bits)])
    return {bit: data[at : at + length] for bit, (at, length) in zip(bits, places)}


def write_with_sections(records, sections):
    data = bytearray(construct.file(records))
    data[72:104] = sum(1 << bit for bit in sections).to_bytes(32, "little")
    at = len(data) + 16 * len(sections)
    for section in sections.values():
        data += struct.pack("<QQ", at, len(section))
        at += len(section)
    pathlib.Path("in.data").write_bytes(data + b"".join(sections.values()))


BUILD_ID, EVENT_DESC, AUXTRACE, CACHE, ATTACHMENTS = 2, 12, 18, 20, 226


def assert_inject_keeps_sections(path):
    reperf("inject", "-b", "-f", "-i", path, "-o", "out.data")
    before, after = header_sections(path), header_sections("out.data")
    assert len(before) > 3 and set(before) <= set(after)
    for bit in set(before) - {BUILD_ID, EVENT_DESC, AUXTRACE}:
        assert after[bit] == before[bit], bit


def test_inject_keeps_sections_that_it_does_not_know_and_moves_the_aux_index():
    before = construct.sample(1, 0x1000)
    aux = construct.record(71, struct.pack("<3Q4I", 8, 0, 0, 0, 0, 0, 0)) + b"AUX DATA"
    index = struct.pack("<3Q", 1, len(construct.file(before)), 48)
    attachment = struct.pack("<IQ", 4, 3) + b"nameabc"
    sections = {AUXTRACE: index, CACHE: b"cache", 40: b"new", ATTACHMENTS: attachment, 250: b"last"}
    write_with_sections(before + aux, sections)
    assert_inject_keeps_sections("in.data")
    count, offset, size = struct.unpack("<3Q", header_sections("out.data")[AUXTRACE])
    assert (count, size) == (1, 48)
    assert pathlib.Path("out.data").read_bytes()[offset:].startswith(aux)
    assert "Left out 3 header sections" in reperf("inject", "-b", "-i", "in.data").stderr


@needs_events
def test_inject_keeps_perfs_header_in_a_file_and_in_a_pipe():
    perf("record", *CLOCK, WORKLOAD, "spin", 50)
    assert_inject_keeps_sections("perf.data")
    with open("out.stream", "wb") as stream:
        subprocess.run([REPERF, "inject", "-b", "-i", "perf.data"], stdout=stream, check=True)
    headers = [
        set(perf("report", "--header", "-I", "--stdio", "-i", path).stdout.splitlines())
        for path in ("perf.data", "out.data", "out.stream")
    ]
    facts = {line for line in headers[0] if re.match(r"# +(node|L\d |CPU|sibling)", line)}
    assert facts and facts <= headers[1] and facts <= headers[2]
    assert samples_by("sym", "-i", "out.data", tool=perf) == samples_by("sym", tool=perf)
