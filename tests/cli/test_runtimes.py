"""JIT code wherever it lives, text that was copied, and real managed runtimes."""

import glob
import platform

import pytest
from harness import *

pytestmark = needs_events
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only")

CLOCK = ["-e", "cpu-clock:u", "-F", "2000"]

# Puts a loop where its first argument says, and announces it in the form that the second names.
PLACED_JIT = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define IS(word) !strcmp(argv[1], word)
#define RX (PROT_READ | PROT_EXEC)
static char loop[4096] __attribute__((aligned(4096))) = "\x48\xff\xcf\x75\xfb\xc3";

static void *anonymous(void *at) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0);
  return memcpy(mmap(at, 4096, RX | PROT_WRITE, flags, -1, 0), loop, 4096);
}
static void *from(int fd, int flags) {
  write(fd, loop, 4096);
  return mmap(0, 4096, RX, flags, fd, 0);
}
static void announce(void *code, const char *form, const char *name) {
  char path[64];
  sprintf(path, *form == 'm' ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
  int fd = open(path, O_CREAT | O_RDWR | O_APPEND, 0600);
  dprintf(open("announced", O_CREAT | O_WRONLY | O_APPEND, 0600), "%s\n", path);
  if (*form == 'm') return (void)dprintf(fd, "%p 6 %s\n", code, name);
  unsigned header[10] = {0x4a695444, 1, 40, 62, 0, getpid()};
  long load[8] = {64L << 32, 0, 0, (long)code, (long)code, 6, 1};
  strcpy((char *)&load[7], name);
  write(fd, header, 40), write(fd, load, 64), mmap(0, 4096, RX, MAP_PRIVATE, fd, 0);
}
static void spin(void *code) {
  for (long end = clock() + CLOCKS_PER_SEC / 8; clock() < end;) ((void (*)(long))code)(1000000);
}
int main(int argc, char **argv) {
  void *code = loop;
  if (IS("memfd")) code = from(memfd_create("cache", 0), MAP_SHARED);
  else if (IS("file")) code = from(open("cache", O_CREAT | O_RDWR, 0600), MAP_PRIVATE);
  else if (IS("data")) mprotect(loop, 4096, RX);
  else if (IS("moved"))
    code = mremap(anonymous(0), 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)(1L << 44));
  else if (IS("unloaded")) {
    void *library = dlopen("./library.so", RTLD_NOW), *gone = dlsym(library, "churn");
    dlclose(library);
    code = anonymous(gone);
  } else code = anonymous(0);
  if (argc > 2) announce(code, argv[2], "jitted");
  if (IS("forked") && fork()) return wait(0) < 0;
  spin(code);
  if (IS("growing")) usleep(300000), announce(code = anonymous(0), "map", "later"), spin(code);
}"""

CHURN = """
volatile long sink;
__attribute__((noinline, aligned(4096))) void churn(long n) { while (n--) sink += n; }
__attribute__((aligned(4096))) void next_page(void) {}"""

COPIER = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
void churn(long);
int main(int argc, char **argv) {
  void *text = churn, *copy = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, text, 4096);
  if (!strcmp(argv[1], "mremap")) mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, text);
  else memcpy(mmap(text, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), copy, 4096);
  mprotect(text, 4096, PROT_READ | PROT_EXEC);
  puts("ready"), fflush(stdout);
  while (argc > 2 || clock() < CLOCKS_PER_SEC / 8) churn(1000000);
}"""

PYTHON_SCRIPT = """
import os, time
def inner():
    while time.process_time() < 0.2: sum(range(9999))
def outer(): inner()
print(os.getpid(), flush=True)
outer()
"""

NODE_SCRIPT = """function hot(n) { let x = 0;
  while (n--) x = (x * 31 + n) | 0;
  return x }
console.log(process.pid)
for (const end = Date.now() + 250; Date.now() < end;) hot(1e6)
"""

JAVA_PROGRAM = """
class Hot {
  static volatile long sink;
  static void spin() { for (int i = 0; i < 9999; ++i) sink += i; }
  public static void main(String[] words) {
    for (long round = 0;; ++round) { spin(); if (round == 3000) System.out.println("ready"); }
  }
}"""


def compile_to(name: str, source: str, *flags: str) -> None:
    needs_program("gcc")
    run("gcc", "-xc", "-", "-xnone", "-w", "-O1", "-o", name, *flags, input=source)


def remove_announcements() -> None:
    for path in pathlib.Path("announced").read_text().split():
        pathlib.Path(path).unlink(missing_ok=True)


def share_of(part: str, keys: str = "sym") -> float:
    found = samples_by(keys)
    assert found.total() > 30
    return sum(count for name, count in found.items() if part in name) / found.total()


def share_of_stacks(pattern: str) -> float:
    stacks = reperf("script", "-F", "ip,sym").stdout.strip().split("\n\n")
    assert len(stacks) > 30
    return sum(bool(re.search(pattern, stack, re.S)) for stack in stacks) / len(stacks)


def python() -> str:
    program = os.environ.get("REPERF_PYTHON", "python3.13")
    needs_program(program)
    return program


@only_x86
@pytest.mark.parametrize("form", ["map", "dump"])
def test_jit_code_is_named_wherever_it_lives(form):
    compile_to("jit", PLACED_JIT)
    places = ["memfd", "file", "data", "moved", "forked"]
    reperf("record", *CLOCK, "sh", "-c", "; ".join(f"./jit {place} {form}" for place in places))
    remove_announcements()
    assert share_of("jitted") > 0.9


@only_x86
def test_so_it_is_in_a_stream_and_in_perfs_recording():
    compile_to("jit", PLACED_JIT)
    script = "./jit memfd map; ./jit data map"
    perf("record", *CLOCK, "sh", "-c", script)
    assert share_of("jitted") > 0.9
    run("sh", "-c", f"{REPERF} record {' '.join(CLOCK)} -o - sh -c '{script}' > perf.data")
    remove_announcements()
    assert share_of("jitted") > 0.9


@only_x86
def test_top_learns_functions_that_are_announced_later():
    compile_to("jit", PLACED_JIT)
    shown = reperf("top", *CLOCK, "-d", "0.1", "./jit", "growing", "map").stdout
    remove_announcements()
    assert "jitted" in shown and "later" in shown


def test_a_stale_map_does_not_rename_ordinary_code():
    compile_to("plain", CHURN + "int main() { churn(100000000); }", "-no-pie")
    plant = "echo 400000 100000 stale > /tmp/perf-$$.map; echo /tmp/perf-$$.map > announced"
    perf("record", "-B", *CLOCK, "sh", "-c", f"{plant}; exec ./plain")
    share = share_of("churn")
    remove_announcements()
    assert share > 0.9


@only_x86
@pytest.mark.parametrize("where", ["program", "library"])
def test_copied_text_keeps_its_names_and_callers(where):
    compile_to("library.so", CHURN, "-shared", "-fPIC")
    if where == "program":
        compile_to("copier", COPIER + CHURN, "-fno-toplevel-reorder")
    else:
        compile_to("copier", COPIER, "./library.so")
    dwarf = [*CLOCK, "--call-graph", "dwarf,2048"]
    reperf("record", *dwarf, "sh", "-c", "./copier mmap; ./copier mremap")
    assert share_of_stacks(r"churn\s+\w+ main") > 0.9
    with started("./copier", "mmap", "forever") as copier:
        copier.stdout.readline()
        reperf("record", *dwarf, "-p", copier.pid, "sleep", "0.2")
    assert share_of_stacks(r"churn\s+\w+ main") > 0.9


@only_x86
def test_code_in_the_place_of_an_unloaded_library_does_not_get_its_names():
    compile_to("library.so", CHURN, "-shared", "-fPIC")
    compile_to("jit", PLACED_JIT)
    reperf("record", *CLOCK, "./jit", "unloaded")
    assert share_of("churn") == 0 and share_of("[JIT]", "dso") > 0.9


def test_settings_add_to_the_users_own_and_are_not_mentioned_without_effect():
    show = ["sh", "-c", 'echo "$PYTHONPERFSUPPORT|$NODE_OPTIONS|$DOTNET_PerfMapEnabled"']
    own = os.environ | {"PYTHONPERFSUPPORT": "0", "NODE_OPTIONS": "--no-warnings"}
    result = reperf("record", *show, env=own)
    assert re.fullmatch(r"0\|--no-warnings --perf-basic-prof.*\|3\n", result.stdout)
    assert "runtime" not in result.stderr
    assert reperf("record", "--no-runtime-setup", *show).stdout == "||\n"
    assert reperf("stat", *show).stdout == "||\n"


def test_python_is_set_up_and_only_our_map_is_removed():
    result = reperf("record", *CLOCK, "-g", python(), "-c", PYTHON_SCRIPT)
    assert result.stderr.count("PYTHONPERFSUPPORT") == 1
    assert not os.path.exists(f"/tmp/perf-{int(result.stdout)}.map")
    assert share_of_stacks("py::inner.*py::outer") > 0.5
    result = reperf("record", python(), "-X", "perf", "-c", "import os; print(os.getpid())")
    os.remove(f"/tmp/perf-{int(result.stdout)}.map")
    assert "PYTHONPERFSUPPORT" not in result.stderr


def test_pythons_jitdump_gives_whole_stacks():
    options = [*CLOCK, "-k", "mono", "--call-graph", "dwarf,16384"]
    result = reperf("record", *options, python(), "-X", "perf_jit", "-c", PYTHON_SCRIPT)
    os.remove(f"/tmp/jit-{int(result.stdout)}.dump")
    assert share_of_stacks("py::inner.*py::outer.*_start") > 0.5


def test_node_is_set_up_and_leaves_nothing_behind():
    needs_program("node")
    result = reperf("record", "-q", *CLOCK, "node", "-e", NODE_SCRIPT)
    assert warnings_in(result) == "" and share_of("hot") > 0.3
    assert not glob.glob("isolate-*") and not os.path.exists(f"/tmp/perf-{int(result.stdout)}.map")
    result = reperf("top", *CLOCK, "node", "-e", NODE_SCRIPT)
    assert "hot" in result.stdout and "NODE_OPTIONS" in result.stderr
    assert not os.path.exists(f"/tmp/perf-{result.stdout.split()[0]}.map")


def test_nodes_jitdump_gives_source_lines():
    needs_program("node")
    pathlib.Path("hot.js").write_text(NODE_SCRIPT)
    reperf("record", "-k", "mono", *CLOCK, "node", "--perf-prof", "hot.js")
    os.remove(glob.glob("jit-*.dump")[0])
    assert share_of("hot.js:2", "srcline") > 0.3


def test_reports_say_how_to_name_the_code_of_node_and_python():
    needs_program("node")
    script = '"$0" -c "$1"; node -e "$2"'
    words = ["sh", "-c", script, python(), PYTHON_SCRIPT, NODE_SCRIPT]
    reperf("record", "--no-runtime-setup", *CLOCK, *words)
    advice = reperf("report").stderr
    assert "-X perf" in advice and "--perf-basic-prof" in advice


def test_the_step_for_a_running_jvm_names_its_code_afterwards():
    needs_program("jcmd")
    pathlib.Path("Hot.java").write_text(JAVA_PROGRAM)
    with started("java", "-XX:TieredStopAtLevel=1", "Hot.java") as jvm:
        assert jvm.stdout.readline() == "ready\n"
        step = f"jcmd {jvm.pid} Compiler.perfmap"
        assert step in reperf("record", *CLOCK, "-p", jvm.pid, "sleep", "0.2").stderr
        assert step in reperf("report").stderr
        run(*step.split())
        share, advice = share_of("Hot."), reperf("report").stderr
        os.remove(f"/tmp/perf-{jvm.pid}.map")
    assert share > 0.5 and step not in advice
