"""Names for binaries that are stripped, split, packed or known only by a debug file."""

import shutil
import struct
import zipfile

import pytest
from harness import *
from stacks import *

pytestmark = needs_events

CLOCK = ["-e", "cpu-clock:u"]


def leaf_lines(*words: Word) -> int:
    """The samples that have both a name and a source line."""
    found = samples_by("sym,srcline", *words)
    return sum(n for (name, line), n in found.items() if name == "leaf" and "stacks.c:" in line)


def debug_path(binary: str, root: str) -> pathlib.Path:
    digits = reperf("buildid-list", "-i", binary).stdout.strip()
    path = pathlib.Path(root, "usr/lib/debug/.build-id", digits[:2], digits[2:] + ".debug")
    path.parent.mkdir(parents=True)
    return path


def drop_section_headers(name: str) -> None:
    with open(name, "r+b") as file:
        file.seek(0x28)
        file.write(bytes(8))
        file.seek(0x3C)
        file.write(bytes(4))


@pytest.mark.parametrize("order", [["bare", "full"], ["full", "bare"]])
def test_the_richest_copy_wins_in_the_cache(order):
    build("-g", "full")
    run("strip", "-o", "bare", "full")
    for name in order:
        reperf("record", *CLOCK, "-o", f"{name}.data", f"./{name}")
    reperf("buildid-cache", "--add", "bare")
    os.remove("full")
    assert leaf_lines("-i", "full.data") > 20 and leaf_lines("-i", "bare.data") > 20
    assert samples_by("sym", "-i", "full.data", tool=perf)["leaf"] > 20


@pytest.mark.parametrize("how", ["--strip-all", "--strip-debug", "--strip-symbol=leaf"])
def test_names_and_lines_outlast_a_strip(how):
    build("-g")
    reperf("record", *CLOCK, "./stacks")
    run("strip", how, "stacks")
    assert leaf_lines() > 20


@pytest.mark.parametrize("flags", ["bfd -no-pie", "gold", "lld", "lld -no-pie", "mold"])
def test_a_debug_file_alone_is_enough(flags):
    build(f"-g -Wl,--build-id -fuse-ld={flags}")
    reperf("record", "-N", *CLOCK, "./stacks")
    expected = leaf_lines()
    run("objcopy", "--only-keep-debug", "stacks", debug_path("stacks", "root"))
    os.remove("stacks")
    assert leaf_lines("--symfs", "root") == expected > 20


@needs_root
@pytest.mark.parametrize("place", ["link", "link without id", "absolute symlink"])
def test_debug_files_outlast_a_chroot_in_a_mount_namespace(place):
    build("-g -static -Wl,--build-id" + ("=none" if "without" in place else ""))
    os.makedirs("image/.debug")
    os.mkdir("box")
    run("objcopy", "--only-keep-debug", "stacks", "image/.debug/names")
    if place == "absolute symlink":
        debug_path("stacks", "image").symlink_to("/.debug/names")
        run("strip", "-o", "image/program", "stacks")
    else:
        run("objcopy", "-S", "--add-gnu-debuglink=image/.debug/names", "stacks", "image/program")
    script = "mount -t tmpfs none box && cp -a image/. box && exec chroot box /program"
    reperf("record", *CLOCK, "unshare", "--mount", "sh", "-c", script)
    shutil.rmtree("image")
    assert leaf_lines() > 20


def test_the_cache_keeps_a_debug_files_supplement():
    needs_program("dwz")
    build("-g")
    build("-g -Dleaf=second", "other")
    run("dwz", "-m", "common", "-M", os.path.abspath("common"), "stacks", "other")
    run("objcopy", "--only-keep-debug", "stacks", "names")
    run("objcopy", "-S", "--add-gnu-debuglink=names", "stacks")
    reperf("record", *DWARF, "./stacks")
    run("rm", "stacks", "names", "common")
    assert any("innermost (inlined)" in stack for stack in in_leaf())


def test_a_running_process_gives_its_replaced_binary():
    pathlib.Path("spin.c").write_text("int main(void) { for (;;); }")
    run("gcc", "-Wl,--build-id=none", "spin.c", "-o", "spin")
    with started("./spin") as process:
        os.replace("spin.c", "spin")
        reperf("record", "-N", *CLOCK, "-p", process.pid, "sleep", "0.1")
        assert samples_by("sym")["main"] > 0


@pytest.mark.parametrize(
    "flags",
    ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv,-z,now", "-fuse-ld=lld", "-fuse-ld=mold"],
)
def test_a_binary_without_section_headers_keeps_its_exported_names_and_stubs(flags):
    build(f"-rdynamic -s -Wl,--build-id {flags}")
    reperf("record", "-N", "-e", "cpu-clock:u", "-F", "20000", "./stacks")
    expected = samples_by("sym")
    drop_section_headers("stacks")
    found = samples_by("sym")
    assert found["leaf"] == expected["leaf"] > 20
    assert found["clock_gettime@plt"] == expected["clock_gettime@plt"]


LOADER = """
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
int main(int count, char** words) {
  for (int word = 2; word < count; ++word) {
    const long at = atol(words[word]);
    char* code = mmap(0, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(words[1], O_RDONLY), at & -4096);
    ((void (*)(long))(code + at % 4096))(30000000);
  }
}
"""


@pytest.mark.parametrize("prefix", [0, 4096])
def test_libraries_inside_a_zip(prefix):
    entries = []
    with open("plain.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("readme", "text" * 100, zipfile.ZIP_DEFLATED)
        for name in ["first", "second"]:
            code = f"void {name}(long n) {{ volatile long sum = 0; while (n--) sum += n; }}"
            pathlib.Path(f"{name}.c").write_text(code)
            run("gcc", "-O2", "-g", "-shared", f"{name}.c", "-o", f"{name}.so")
            member = zipfile.ZipInfo(f"lib/{name}.so")
            padding = -(file.tell() + 30 + len(member.filename) + 4) % 4096
            member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            start = file.tell() + 30 + len(member.filename) + len(member.extra)
            archive.writestr(member, pathlib.Path(f"{name}.so").read_bytes())
            address = re.findall(rf"(\w+) T {name}", run("nm", f"{name}.so").stdout)[0]
            entries.append(prefix + start + int(address, 16))
    pathlib.Path("app.apk").write_bytes(bytes(prefix) + pathlib.Path("plain.zip").read_bytes())
    pathlib.Path("loader.c").write_text(LOADER)
    run("gcc", "loader.c", "-o", "loader")
    reperf("record", *(["-N"] if prefix else []), *DWARF, "./loader", "app.apk", *entries)
    reperf("archive")

    def check(*words):
        found = samples_by("dso,sym,srcline", *words)
        for name in ["first", "second"]:
            assert found[f"{name}.so", name, f"{name}.c:1"] > 5
            assert [name, "main"] in [stack[:2] for stack in stacks(*words)]
        assert "sum += n" in reperf("annotate", "--stdio", *words, "second").stdout

    if not prefix:
        os.remove("app.apk")
    check()
    run("rm", "-rf", "app.apk", os.path.expanduser("~/.debug"))
    check("-i", "perf.data.archive")


SIZELESS = r"""
__asm__(".text\n.globl label\n.type label, @function\nlabel: ret\n");
static __attribute__((noinline)) void hidden(void) { for (volatile int n = 0; n < 30000000; ++n); }
__asm__(".globl spin\n.type spin, @function\nspin: mov $100000000, %eax\n1: dec %eax\njnz 1b\nret\n");
void spin(void);
int main(void) { hidden(), spin(); }
"""


def test_a_symbol_without_a_size_names_only_its_own_code():
    pathlib.Path("sizeless.c").write_text(SIZELESS)
    run("gcc", "-O1", "-s", "-rdynamic", "-fno-toplevel-reorder", "sizeless.c", "-o", "sizeless")
    reperf("record", *CLOCK, "./sizeless")
    found = samples_by("sym")
    assert found["spin"] > 10 and found["label"] <= 1 and found.total() > found["spin"] + 10


GO = """package main
var sink uint64
//go:noinline
func churn() { for n := uint64(0); n < 50000000; n++ { sink = sink*3 + n } }
func main() { churn() }
"""


def test_a_stripped_go_program_has_names_and_lines():
    needs_program("go")
    pathlib.Path("churn.go").write_text(GO)
    caching = os.environ | {"GOCACHE": os.path.abspath("cache"), "CGO_ENABLED": "0"}
    run("go", "build", "-ldflags=-s -w", "churn.go", env=caching)
    reperf("record", "-N", *CLOCK, "./churn")
    assert samples_by("sym,srcline")["main.churn", "churn.go:4"] > 20
    drop_section_headers("churn")
    reperf("record", "-N", *CLOCK, "./churn")
    assert samples_by("sym")["main.churn"] > 20
