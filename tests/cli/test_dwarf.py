"""Each form of DWARF gives the inlined calls and lines that llvm-symbolizer finds."""

import construct as c
import pytest
from harness import *

BASE = 0x10000000
HEADER = """
extern volatile long sink;
struct Pair { long a, b; long mix(long n) const { return a * n + (sink ? b : sink); } };
static inline __attribute__((always_inline)) void grind(long n) {
  while (n--) { if (__builtin_expect(sink == 7, 0)) sink = Pair{n, 3}.mix(sink); else sink = n; }
}
static inline __attribute__((always_inline)) void mill(long n) { if (n & 1) grind(n); sink = 1; }
long first(long), second(long), small(long);
"""
UNITS = {
    "first": "long first(long n) { for (long i = 0; i < n; ++i) mill(small(i)); return sink; }",
    "second": "long small(long n) { grind(n); return sink; }\n"
    "long second(long n) { mill(n); mill(sink); return first(n); }",
    "main": "volatile long sink;\nint main(int n, char**) { grind(n); return second(n); }",
}
GCC, CLANG = "g++", "clang++"


def build(compiler, flags):
    needs_program(compiler)
    os.mkdir("tree")
    pathlib.Path("tree/shared.h").write_text(HEADER)
    for name, text in UNITS.items():
        pathlib.Path(f"tree/{name}.cpp").write_text(f'#include "shared.h"\n{text}\n')
    words = [compiler, "-O2", *flags.split()]
    run(*words, "-c", *(f"{name}.cpp" for name in UNITS), cwd="tree")
    bare = ["-nostdlib", "-static", "-Wl,-e,main,--build-id", "-o", "program"]
    run(*words, *bare, *(f"{name}.o" for name in UNITS), cwd="tree")


def build_and_record(compiler, flags, mapped="tree/program"):
    """Samples each instruction, and returns the frames that should be shown."""
    # The oracle misreads some split forms, and the code does not depend on how it is described.
    build(compiler, re.sub(r" -gsplit\S*| -gdwarf64", "", flags))
    program = "tree/program"
    needs_program("llvm-symbolizer")
    listing = run("objdump", "-dj", ".text", "--no-show-raw-insn", program).stdout
    lines = re.findall(r"^ +([0-9a-f]+):\t(?!.*nop|xchg|int3)", listing, re.M)
    addresses = [int(line, 16) for line in lines]
    words = ["llvm-symbolizer", "--basenames", "-e", program]
    answers = run(*words, input="\n".join(map(hex, addresses))).stdout.strip().split("\n\n")
    stacks = [re.findall(r"([^(\n]+).*\n(.*):\d+$", answer, re.M) for answer in answers]
    assert sum(len(stack) > 2 for stack in stacks) > 10

    shutil.rmtree("tree")
    build(compiler, flags)
    headers = run("readelf", "-SWn", program).stdout
    start, offset = re.search(r"\.text +PROGBITS +(\w+) (\w+)", headers).groups()
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", headers)[1])
    places = [BASE + address - int(start, 16) + int(offset, 16) for address in addresses]
    samples = b"".join(c.sample(1 + i, at, (c.USER, at)) for i, at in enumerate(places))
    mapping = c.mapping(BASE, BASE, os.path.abspath(mapped), build_id)
    pathlib.Path("perf.data").write_bytes(c.file(mapping + samples))
    return [comparable(stack) for stack in stacks]


def comparable(stack):
    """The outermost name comes from the symbols, and line 0 stands for no line."""
    names = [name for name, _ in stack[:-1]]
    return names, [line if re.search(r":[1-9]", line) else "" for _, line in stack]


def shown_frames(*words, warning=""):
    result = reperf("script", "--inline", "-F", "ip,sym,srcline", *words)
    assert result.stderr.count(warning) == 1 if warning else warnings_in(result) == ""
    pattern = r"^\t *\w+ (.*?)(?: \(inlined\))?\n  (\S+)"
    samples = result.stdout.strip("\n").split("\n\n")
    return [comparable(re.findall(pattern, sample, re.M)) for sample in samples]


def in_tree(command):
    for step in filter(None, command.split(" && ")):
        needs_program(step.split()[0])
        run("sh", "-c", step, cwd="tree")


ZSTD = "objcopy --compress-debug-sections=zstd"
APART = (
    "objcopy --only-keep-debug program p.debug && objcopy -g --add-gnu-debuglink=p.debug program"
)
TWINS = "cp program twin && dwz"
SPLIT_4, SPLIT_5 = "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf"
LLVM_DWP = "llvm-dwp -e program -o program.dwp && rm *.dwo"


@pytest.mark.parametrize(
    "compiler, flags, after",
    [
        (GCC, "-g", f"{ZSTD} program && {APART}"),
        (GCC, "-g -flto", "objcopy --compress-debug-sections=zlib-gnu program"),
        (GCC, "-g", f"{TWINS} -5 -m shared program twin && {ZSTD} shared && {APART}"),
        (GCC, SPLIT_4, "dwp -e program -o program.dwp && rm *.dwo"),
        (GCC, f"{SPLIT_5} -gdwarf64 -fdebug-types-section", f"{ZSTD} first.dwo"),
        (CLANG, f"{SPLIT_4} -fsplit-dwarf-inlining", LLVM_DWP),
        (CLANG, f"{SPLIT_5} -fdebug-types-section", LLVM_DWP),
        (CLANG, f"{SPLIT_5}=single -ffunction-sections", ""),
    ],
)
def test_frames_are_the_oracles_also_after_a_move_and_in_an_archive(compiler, flags, after):
    wanted = build_and_record(compiler, flags)
    in_tree(after)
    assert shown_frames() == wanted
    reperf("archive", "-o", "packed.data")
    os.renames("tree", f"root{os.getcwd()}/tree")
    assert shown_frames("--symfs", "root") == wanted
    shutil.rmtree("root")
    assert shown_frames("-i", "packed.data") == wanted


def test_dwo_files_are_found_where_they_moved_with_the_binary():
    wanted = build_and_record(GCC, SPLIT_5, mapped="copy/bin/program")
    os.renames("tree/program", "tree/bin/program")
    os.rename("tree", "copy")
    assert shown_frames() == wanted


@pytest.mark.parametrize(
    "flags, after, warning",
    [
        (SPLIT_5, "cp main.dwo first.dwo && rm second.dwo", "first.dwo are missing"),
        ("-g", f"{TWINS} -5 -m shared program twin && rm shared", "file shared is missing"),
    ],
)
def test_a_missing_file_gets_one_warning_and_leaves_the_lines(flags, after, warning):
    wanted = build_and_record(GCC, flags)
    in_tree(after)
    shown = shown_frames(warning=warning)
    assert shown != wanted
    assert [lines[0] for _, lines in shown] == [lines[0] for _, lines in wanted]
