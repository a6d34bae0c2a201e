"""Kernel modules get names, lines and code from their .ko files."""

import struct

import construct as c
import pytest
from harness import *

START = 0xFFFFFFFFC0000000
PATH = "/lib/modules/9.9/kernel/demo-driver.ko"
SOURCE = r"""
#define IN(name) __attribute__((section(name), noinline))
extern int outside(int);
const char vermagic[] __attribute__((section(".modinfo"))) = "vermagic=9.9 SMP mod_unload ";
static inline __attribute__((always_inline)) int inner(int n) { return outside(n) * 3; }
int usual(int n) { return inner(n) + 1; }
IN(".init.text") int starting(int n) { return outside(n) + outside(n + 1); }
IN(".text.rare") __attribute__((aligned(256))) int rare(int n) { return inner(n + 5) + 2; }
IN(".exit.text") __attribute__((aligned(512))) int leaving(int n) { return n; }
"""
# Init code is loaded elsewhere, so each of the others starts at its alignment.
PLACES = {"usual": 0, "rare": 256, "leaving": 512}


def build(source=SOURCE):
    """Returns its build id."""
    pathlib.Path("demo.c").write_text(source)
    run("gcc", "-O1", "-g", "-fno-toplevel-reorder", "-c", "demo.c")
    run("ld", "-r", "--build-id", "demo.o", "-o", "demo.ko")
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", "demo.ko").stdout)[1])


def write_recording(build_id, path, places):
    """It is of release 9.9, on another machine."""
    identity = struct.pack("<B3x20sII", len(build_id), build_id, 5, 2)
    body = struct.pack("<iiQQQ", -1, 0, START, 0x4000, 0) + identity + c.padded(path)
    records = c.record(10, body + c.trailer(0), 1 | 1 << 14)
    for feature, text in ((3, "elsewhere"), (4, "9.9")):
        name = c.padded(text)
        records = c.record(80, struct.pack("<QI", feature, len(name)) + name + bytes(4)) + records
    for at in places:
        records += c.sample(1 + at, START + at, (c.KERNEL, START + at), kernel=True)
    pathlib.Path("perf.data").write_bytes(c.stream(records))


def install(place, *packer):
    os.makedirs(os.path.dirname(f"root{place}"), exist_ok=True)
    run("sh", "-c", f"{' '.join(packer) or 'cat'} <demo.ko >root{place}")


def names(*words):
    return reperf("script", "-F", "ip,sym", *words).stdout.split()[1::2]


@pytest.mark.parametrize(
    "recorded, place, packer",
    [
        (PATH, PATH, "cat"),
        (PATH, PATH + ".gz", "gzip"),
        ("[demo_driver]", PATH + ".xz", "xz"),
        ("[demo_driver]", f"/usr{PATH}.zst", "zstd"),
        ("[demo_driver]", f"/usr/lib/debug{PATH}", "cat"),
    ],
)
def test_a_module_is_named_from_its_file(recorded, place, packer):
    needs_program(packer)
    write_recording(build(), recorded, PLACES.values())
    install(place, packer)
    assert names("--symfs", "root") == list(PLACES)
    reperf("archive", "--symfs", "root", "-o", "packed.data")
    assert names("-i", "packed.data") == list(PLACES)


def test_another_build_of_a_module_is_not_used():
    write_recording(build(), PATH, [0])
    build(SOURCE + "int more;")
    install(PATH)
    assert names("--symfs", "root") == ["[unknown]"]


def test_a_module_has_lines_from_its_debug_file():
    write_recording(build(), PATH, range(256, 272))
    install(f"/usr/lib/debug{PATH}")
    run("strip", "-g", "demo.ko")
    install(PATH)
    shown = reperf("script", "--symfs", "root", "--inline", "-F", "ip,sym,srcline").stdout
    assert re.search(r"inner\n  demo.c:5 \(inlined\)\n.* rare\n  demo.c:8\n", shown)


def test_a_module_is_annotated_with_the_symbols_that_it_calls():
    write_recording(build(), PATH, [256])
    install(PATH + ".gz", "gzip")
    shown = reperf("annotate", "--symfs", "root", "rare").stdout
    assert re.search(r"(callq|bl) +<outside>", shown) and "demo.c:5" in shown
