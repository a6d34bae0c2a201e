"""Names are as safe as samples: in files that were never finished, in streams and in series."""

import contextlib
import glob
import os
import pathlib
import re
import resource
import shutil
import signal
import struct
import subprocess
import time

import pytest

import construct
from harness import (
    REPERF,
    WORKLOAD,
    attached,
    finish,
    needs_events,
    needs_program,
    needs_root,
    perf,
    refusal,
    reperf,
    run,
    samples_by,
    started,
    wait_until,
)

pytestmark = needs_events
CLOCK = ["-e", "cpu-clock:u"]
PROMPT = ["--flush-interval", "20"]
SPINNER = """
#include <time.h>
void NAME(void) { for (volatile long i = 0; i < 1000000; i++) {} }
int main(void) { while (clock() < CLOCKS_PER_SEC / 8) NAME(); }
"""
# For each line of its input it compiles a function of that name, runs it, and answers.
JIT = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
__attribute__((section("model"))) void loop(void) { for (volatile long i = 0; i < 1000000; i++) {} }
extern char __start_model[], __stop_model[];
int main(int count, char** words) {
  int dumps = !strcmp(words[1], "dump");
  uint64_t size = __stop_model - __start_model, pid = getpid(), index = 0;
  char path[64], name[64];
  sprintf(path, dumps ? "/tmp/jit-%d.dump" : "/tmp/perf-%d.map", getpid());
  FILE* file = fopen(path, "w+");
  uint32_t header[10] = {0x4a695444, 1, 40, 62, 0, pid};
  if (dumps) fwrite(header, 40, 1, file), mmap(0, 40, 5, MAP_PRIVATE, fileno(file), 0);
  for (; scanf("%63s", name) == 1; puts(path), fflush(stdout)) {
    char* code = memcpy(mmap(0, size, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), __start_model, size);
    __builtin___clear_cache(code, code + size);
    uint32_t start[2] = {0, 56 + sizeof name + size};
    uint64_t load[6] = {++index, 0, (uint64_t)code, (uint64_t)code, size, index};
    if (dumps) fwrite(start, 8, 1, file), fwrite(load, 48, 1, file), fwrite(name, 64, 1, file);
    dumps ? fwrite(code, size, 1, file) : fprintf(file, "%lx %lx %s\n", code, size, name);
    fflush(file);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) ((void (*)(void))code)();
  }
}
"""
# It runs each line of its input in a shell, and answers.
SERVER = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void* idle(void* unused) { for (;;) pause(); }
int main(int count, char** words) {
  pthread_t thread;
  char line[999];
  for (int i = atoi(words[1]); i > 0; i--) pthread_create(&thread, 0, idle, 0);
  while (fgets(line, sizeof line, stdin)) printf("%d\n", system(line)), fflush(stdout);
}
"""
# Many processes with anonymous code, which live until its input ends.
CROWD = r"""
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
  char byte;
  for (int i = 0; i < 600; i++, usleep(500)) {
    if (fork()) continue;
    mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    usleep(20000);
    _exit(i % 2 && read(3, &byte, 1));
  }
}
"""


def compile_c(source, name, *flags):
    needs_program("gcc")
    run(
        "gcc",
        "-xc",
        "-",
        "-w",
        "-pthread",
        "-fno-stack-protector",
        *flags,
        "-o",
        name,
        input=source,
    )


def build_two(build_id="sha1"):
    for name in ("first", "second"):
        compile_c(SPINNER, name, f"-DNAME={name}", f"-Wl,--build-id={build_id}")


def tell(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


@contextlib.contextmanager
def server(threads=0):
    compile_c(SERVER, "server")
    with started("./server", threads) as process:
        assert tell(process, "true") == "0"
        yield process


def named(name, path="perf.data"):
    """Whether a recording that is still being written has samples of that name."""
    return name in reperf("script", "-F", "ip,sym", "-i", path, status=None).stdout.split()


@contextlib.contextmanager
def recording_to_be_killed(kind, pid, *options):
    """Records into perf.data, as a file or as a stream, and kills the recorder in the end."""
    words = {"stream": ["-o", "-"], "compressed": ["-z"], "series": ["--switch-output"]}
    redirect = {"preexec_fn": lambda: os.dup2(os.open("perf.data", os.O_WRONLY | os.O_CREAT), 1)}
    with attached(
        "record",
        *words.get(kind, []),
        *[*PROMPT, *CLOCK, *options, "-p", pid],
        **(redirect if kind == "stream" else {}),
    ) as (recorder, control):
        yield control
        assert recorder.poll() is None


def switch(control):
    files = len(glob.glob("perf.data.2*"))
    control.send("snapshot")
    wait_until(lambda: len(glob.glob("perf.data.2*")) > files and os.path.exists("perf.data"))


KINDS = ["file", "compressed", "stream", "series"]


def assert_half_and_half(*words):
    found = samples_by("sym", *words)
    assert 0.5 < found["first"] / max(1, found["second"]) < 2, found


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_recorder_keeps_each_builds_names(kind, build_id):
    build_two(build_id)
    with server() as target, recording_to_be_killed(kind, target.pid) as control:
        if kind == "series":
            switch(control)
        tell(target, f"cp first p; ./p; cp second p; ./p; {WORKLOAD} spin 20 >/dev/null")
        wait_until(lambda: named("spin_steps"))
    shutil.copy(WORKLOAD, "p")
    assert_half_and_half()
    assert samples_by("dso", tool=perf)["p"] == samples_by("dso")["p"]


@pytest.mark.parametrize("kind", ["file", "stream"])
def test_perf_too_finds_the_copy_for_a_killed_recorder(kind):
    build_two()
    with server() as target, recording_to_be_killed(kind, target.pid):
        tell(target, "./first")
        wait_until(lambda: named("first"))
    os.replace("second", "first")
    assert samples_by("sym", tool=perf)["first"] == samples_by("sym")["first"] > 0


def test_what_was_mapped_at_the_start_keeps_its_names_in_a_later_file():
    shutil.copy(WORKLOAD, "p")
    with started("./p", "spin", 60000) as target:
        with recording_to_be_killed("series", target.pid) as control:
            wait_until(lambda: named("spin_steps"))
            switch(control)
            wait_until(lambda: named("spin_steps"))
    os.remove("p")
    assert all(named("spin_steps", path) for path in glob.glob("perf.data*"))


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_a_binary_without_a_build_id_is_known_by_its_contents(copy):
    build_two("none")
    reperf("record", *CLOCK, "sh", "-c", f"{copy} first p; ./p; {copy} second p; ./p")
    assert_half_and_half()
    assert samples_by("sym", tool=perf)["second"] > 0
    reperf("archive")
    shutil.rmtree(os.path.expanduser("~/.debug"))
    assert_half_and_half("-i", "perf.data.archive")
    assert samples_by("sym")["first"] == 0


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("copy", ["cp", "cp -p"])
def test_a_build_that_was_overwritten_before_it_was_seen_gets_no_names(build_id, copy):
    build_two(build_id)
    with server() as target, attached("record", *CLOCK, "-p", target.pid) as (recorder, control):
        tell(target, "true")
        control.send("ping")
        recorder.send_signal(signal.SIGSTOP)
        tell(target, f"cp first p; ./p; {copy} second p; ./p")
        recorder.send_signal(signal.SIGCONT)
        control.send("stop")
        finish(recorder)
    found = samples_by("sym")
    assert found["first"] == 0 and 0.3 < found["second"] / samples_by("dso")["p"] < 0.7
    assert "before the recorder could read it" in reperf("report").stderr


@pytest.mark.parametrize("options", [[], ["--threads"]])
def test_the_short_lived_children_of_many_threads_keep_their_names(options):
    build_two("none")
    with server(100) as target:
        with attached("record", *options, *CLOCK, "-p", target.pid) as (recorder, control):
            tell(target, "cp first p; ./p; cp second p; ./p; rm p")
            control.send("stop")
            finish(recorder)
    assert_half_and_half()


def test_a_program_that_is_replaced_after_its_exec_keeps_its_names_per_thread():
    build_two()
    script = "(sleep 0.1; mv second first) & exec ./first"
    reperf("record", "--per-thread", *CLOCK, "sh", "-c", script)
    assert samples_by("sym").most_common(1)[0][0] == "first"


@contextlib.contextmanager
def contained_jit(form):
    compile_c(JIT, "jit")
    script = 'exec 5<jit; mount -t tmpfs none /tmp; exec /proc/self/fd/5 "$0"'
    with started("unshare", "--mount", "sh", "-c", script, form) as process:
        assert tell(process, "early")
        yield process


@needs_root
@pytest.mark.parametrize("form", ["map", "dump"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_jits_names_outlast_the_recorder_and_its_container(kind, form):
    with contained_jit(form) as jit, recording_to_be_killed(kind, jit.pid) as control:
        tell(jit, "one")
        if kind == "series":
            switch(control)
        tell(jit, "two")
        wait_until(lambda: named("two"))
    assert named("two") and named("one", max(glob.glob("perf.data*")))
    assert samples_by("comm", tool=perf).total() == samples_by("comm").total()


@needs_root
@pytest.mark.parametrize("form", ["map", "dump"])
def test_a_jits_names_are_in_each_finished_file_and_its_copies(form):
    with contained_jit(form) as jit:
        with attached("record", "-z", "--switch-output", *CLOCK, "-p", jit.pid) as (
            recorder,
            control,
        ):
            tell(jit, "one")
            switch(control)
            tell(jit, "two")
            finish(jit)
            finish(recorder)
    first, second = sorted(glob.glob("perf.data.2*"))
    assert named("one", first) and named("two", second) and b"one" in open(second, "rb").read()
    for output in ("copy.data", "-"):
        run("sh", "-c", f"{REPERF} inject -i {second} -o {output} > stream")
    assert named("two", "copy.data") and named("two", "stream")


@needs_root
@pytest.mark.parametrize("form", ["map", "dump"])
def test_a_reader_of_a_live_stream_learns_functions_that_come_later(form):
    with contained_jit(form) as jit:
        with attached("record", "-o", "-", *PROMPT, *CLOCK, "-p", jit.pid) as (recorder, _):
            with open("lines", "w") as lines:
                words = [REPERF, "script", "-F", "ip,sym", "-i", "-"]
                reader = subprocess.Popen(words, stdin=recorder.stdout, stdout=lines)
            for name in ("one", "two", "three"):
                # The reader shows what it has when the stream pauses.
                run_and_pause = lambda: (tell(jit, name), time.sleep(0.2))
                wait_until(lambda: run_and_pause() and name in open("lines").read(), 10)
            finish(jit)
            assert recorder.wait() == reader.wait() == 0


def test_all_records_are_whole_words_as_newer_versions_of_perf_demand():
    build_two("none")
    compile_c(JIT, "jit")
    reperf(
        "record", *CLOCK, *PROMPT, "sh", "-c", "./first; rm $( (echo odd; sleep 0.2) | ./jit map)"
    )
    data = pathlib.Path("perf.data").read_bytes()
    start, size = struct.unpack_from("QQ", data, 40)
    at, kinds = start, set()
    while at < start + size:
        kind, _, length = struct.unpack_from("IHH", data, at)
        assert length % 8 == 0 < length
        kinds.add(kind)
        at += length
    assert {65, 67} <= kinds


def file_piece(name, contents, ends_whole=True):
    counted = [struct.pack("<I", len(each)) + each for each in (name, contents)]
    body = struct.pack("<Q", 0x7265706572660002) + b"".join(counted) + bytes([ends_whole])
    return construct.record(65, body + bytes(-len(body) % 8))


def test_a_line_that_was_cut_between_pieces_names_nothing():
    name = b"/tmp/perf-77.map"
    pieces = file_piece(name, b"1000 10 who", False) + file_piece(name, b"le\n")
    records = construct.mapping(0x1000, 0x1000, "//anon") + pieces
    records += file_piece(name, b"1010 10 cu", False) + file_piece(name, b"t\n")[:-8]
    samples = construct.sample(1, 0x1004) + construct.sample(2, 0x1014)
    pathlib.Path("perf.data").write_bytes(construct.stream(samples + records))
    shown = reperf("script", "-G", "-F", "ip,sym", status=None).stdout
    assert shown.split()[1::2] == ["whole", "[unknown]"]


def test_hundreds_of_jits_cost_no_names_with_few_descriptors():
    build_two()
    compile_c(JIT, "jit")
    compile_c(CROWD, "crowd")
    os.mkfifo("hold")
    script = "exec 4<>hold; ./crowd 3<hold 4>&-; rm $( (echo late; sleep 1) | ./jit map); "
    script += "./first; rm first"
    few = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    reperf("record", *CLOCK, *PROMPT, "sh", "-c", script, preexec_fn=few)
    assert named("late") and named("first")


def test_the_generation_that_perf_inject_makes_up_is_not_held_against_a_file():
    shutil.copy(WORKLOAD, "jitted-77-1.so")
    status = os.stat("jitted-77-1.so")
    start = int(re.search(r"(\w+) \w main$", run("nm", WORKLOAD).stdout, re.M)[1], 16)
    identity = (os.major(status.st_dev), os.minor(status.st_dev), status.st_ino, 1)
    body = struct.pack("<iiQQQIIQQII", 77, 77, 0, status.st_size, 0, *identity, 5, 2)
    body += construct.padded(os.path.abspath("jitted-77-1.so")) + construct.trailer(0)
    samples = b"".join(construct.sample(1, at) for at in range(0, 2 * start, start // 50))
    pathlib.Path("perf.data").write_bytes(construct.file(construct.record(10, body, 2) + samples))
    assert reperf("report").stderr == "" and len(samples_by("sym")) > 1


@pytest.mark.parametrize("options", [[], ["--switch-output"]])
def test_a_file_and_its_entry_are_synced_before_they_are_announced(options):
    needs_program("strace")
    tracer = ["strace", "-fy", "-o", "calls", "-e", "trace=fsync,fdatasync,write,pwrite64"]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    run(*tracer, REPERF, "record", "-N", *options, *CLOCK, "true", env=environment)
    calls = pathlib.Path("calls").read_text().rpartition("pwrite64(")[2]
    here = re.escape(os.getcwd())
    order = rf"fdatasync\(\d+<{here}/.*fsync\(\d+<{here}>.*\[ reperf record"
    assert re.search(order, calls, re.S) and "reperf record" not in calls.partition("fsync(")[0]
    tracer += ["-e", "inject=fdatasync:error=EIO"]
    failed = run(*tracer, REPERF, "record", "-N", *options, "true", env=environment, status=1)
    assert "cannot write to 'perf.data'" in failed.stderr and "Captured" not in failed.stderr


@pytest.mark.parametrize("option", ["--switch-output", "--timestamp-filename", "-q"])
def test_a_second_recorder_on_the_name_of_a_series_is_refused(option):
    with attached("record", "--switch-output", *CLOCK, "cat") as (recorder, _):
        before = {name: os.stat(name).st_ino for name in os.listdir()}
        assert "another recorder" in refusal("record", option, "-o", "./perf.data", "touch", "ran")
        assert {name: os.stat(name).st_ino for name in os.listdir()} == before
        reperf("record", option, "-o", "other.data", *CLOCK, "true")
        finish(recorder)
    reperf("record", option, *CLOCK, "true")
