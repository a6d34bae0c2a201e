"""Frame-pointer chains are shown only as far as they are true; stripped code has functions."""

import struct

import construct
import pytest
from harness import *

SOURCE = ROOT / "tests/workloads/chains.c"
FLAGS = "-O1 -g -pthread -fno-omit-frame-pointer -fno-toplevel-reorder -falign-functions=1".split()
START = r"(__libc_start_call_main|start_thread|libc\.so\.6\+0x\w+)"
BUILD_ID = bytes(range(20))
BASE = 0x400000


def record(mode: str, *flags: str) -> None:
    needs_program("gcc")
    run("gcc", *FLAGS, *flags, SOURCE, "-o", "chains")
    reperf("record", "-e", "cpu-clock:u", "--call-graph", "fp", "./chains", mode)


def folded(*words: Word) -> tuple[collections.Counter[str], str]:
    """The samples of each stack, and the remarks."""
    result = reperf("export", "--format", "folded", "--sort", "sym", *words)
    lines = (line.rsplit(" ", 1) for line in result.stdout.splitlines())
    return collections.Counter({stack: int(count) for stack, count in lines}), result.stderr


def usual_stack(*words: Word) -> str:
    stacks, _ = folded(*words)
    stack, count = stacks.most_common(1)[0]
    assert count > 0.8 * stacks.total() > 50
    return stack


def construct_program(compiler: str, *words: Word) -> dict[str, range]:
    """Builds a program with a known id, and gives its functions' addresses when it is at BASE."""
    needs_program(compiler)
    run(compiler, *words, f"-Wl,--build-id=0x{BUILD_ID.hex()}", "-o", "chains")
    symbols = re.findall(r"^(\w+) (\w+) [tT] (\w+)", run("nm", "-S", "chains").stdout, re.M)
    return {
        name: range(BASE + int(start, 16), BASE + int(start, 16) + int(size, 16))
        for start, size, name in symbols
    }


def program_mapping() -> bytes:
    return construct.mapping(BASE, 0x100000, os.path.abspath("chains"), BUILD_ID)


@needs_events
@pytest.mark.parametrize(
    "mode, stack, remark",
    [
        ("whole", f"{START};main;outer;framed", ""),
        ("thread", f"{START};outer;framed", ""),
        ("leaf", rf"{START};main;outer;\[missing caller\];frameless", "skip a function"),
        (
            "broken",
            r"\[truncated\];breaks_chain;framed",
            "most often in chains.\n  For whole chains",
        ),
        ("signal", r".*\[.*\];(__restore_rt|libc\.so\.6\+0x\w+);handler;framed", "call chains"),
    ],
)
def test_a_chain_is_shown_as_far_as_it_is_true(mode, stack, remark):
    record(mode)
    assert re.fullmatch(stack, usual_stack())
    assert remark in folded()[1]
    assert "[" not in usual_stack("--raw-chains").replace("[unknown]", "")
    assert "call chains" not in folded("--raw-chains")[1]
    assert "truncated" not in reperf("script").stdout


@needs_events
def test_start_code_is_known_without_the_c_librarys_symbols():
    record("thread")
    (library,) = re.findall(r"=> (\S+/libc\.so\.6)", run("ldd", "chains").stdout)
    for path in (os.path.realpath(library), os.path.abspath("chains")):
        os.makedirs("root" + os.path.dirname(path))
        shutil.copy(path, "root" + path)
    assert re.fullmatch(r"libc\.so\.6\+0x\w+;outer;framed", usual_stack("--symfs", "root"))


@needs_events
def test_a_caller_is_the_function_that_holds_the_call():
    record("noreturn")
    assert usual_stack().endswith(";main;real_caller;last_stop;framed")
    assert usual_stack("--inline").endswith(";main;real_caller;last_stop;framed")
    start, size = re.findall(r"(\w+) (\w+) t real_caller", run("nm", "-S", "chains").stdout)[0]
    line = f" {int(start, 16) + int(size, 16):x} real_caller+{int(size, 16):#x}\n"
    assert reperf("script", "-F", "ip,sym,symoff").stdout.count(line) > 50


def test_kernel_callers_are_found_by_their_calls_unless_they_were_interrupted():
    text = 0xFFFFFFFF81000000
    names = ["_text", "panic", "dies", "faults", "asm_exc_page_fault", "_etext"]
    at = {name: text + 0x100 * number for number, name in enumerate(names)}
    pathlib.Path("kallsyms").write_text("".join(f"{at[name]:x} T {name}\n" for name in names))
    records = construct.kernel_mapping(text, 0x1000)
    for time, ip in enumerate((at["panic"] + 4, at["asm_exc_page_fault"] + 4)):
        records += construct.sample(time + 1, ip, (construct.KERNEL, ip, at["faults"]), kernel=True)
    pathlib.Path("perf.data").write_bytes(construct.file(records))
    assert set(folded("--kallsyms", "kallsyms")[0]) == {"dies;panic", "faults;asm_exc_page_fault"}


def test_a_deferred_chain_is_checked_too():
    code = construct_program("gcc", *FLAGS, SOURCE)
    chain = [code["framed"][20], code["breaks_chain"][9], code["main"][20]]
    records = program_mapping() + construct.sample(1, chain[0], (construct.DEFERRED, 5))
    records += construct.deferred_chain(2, 5, *chain)
    attribute = construct.attr(flags=construct.DEFER_CALLCHAIN)
    pathlib.Path("perf.data").write_bytes(construct.file(records, attribute))
    assert set(folded()[0]) == {"[truncated];breaks_chain;framed"}


@pytest.mark.parametrize("has_register", [True, False])
def test_the_link_register_gives_a_leafs_caller_on_arm64(has_register):
    needs_program("ld.lld")
    source = "void last(void); volatile int sink; void frameless(void) { sink++; }" + "".join(
        f"void {name}(void) {{ last(); last(); }}" for name in ("framed", "skipped", "outer", "top")
    )
    pathlib.Path("arm.c").write_text(source)
    flags = "--target=aarch64-linux-gnu -O1 -fPIC -shared -nostdlib -fuse-ld=lld -funwind-tables"
    code = construct_program("clang", *flags.split(), "-Wl,-z,separate-code", "arm.c")
    inside = {name: addresses[12] for name, addresses in code.items()}
    attribute = bytearray(construct.attr())
    struct.pack_into("<Q", attribute, 24, construct.SAMPLE_TYPE | 1 << 12)
    struct.pack_into("<Q", attribute, 80, 1 << (30 if has_register else 29))
    architecture = struct.pack("<QI", 6, 8) + b"aarch64\0" + bytes(4)
    records = construct.record(80, architecture) + program_mapping()
    for time, function in enumerate(("frameless", "framed")):
        chain = (construct.USER, inside[function], inside["outer"], inside["top"])
        body = construct.sample(time + 1, chain[1], chain)[8:]
        signed_link = inside["skipped"] | 0x2B << 48
        records += construct.record(9, body + struct.pack("<QQ", 2, signed_link), 2)
    pathlib.Path("perf.data").write_bytes(construct.stream(records, bytes(attribute)))
    caller = "skipped" if has_register else "[missing caller]"
    assert set(folded()[0]) == {f"top;outer;{caller};frameless", "top;outer;framed"}
    assert ("skipped" in reperf("script").stdout) == has_register


@needs_events
def test_stripped_code_has_one_row_and_one_frame_for_each_function():
    code = construct_program("gcc", *FLAGS, SOURCE)
    name, caller = (f"chains+{code[each].start - BASE:#x}" for each in ("framed", "outer"))
    run("strip", "chains")
    reperf("record", "-e", "cpu-clock:u", "--call-graph", "fp", "./chains", "whole")
    rows = samples_by("sym", "--dsos", "chains")
    assert rows[name] > 0.9 * rows.total() > 50
    assert samples_by("dso,sym", "--symbols", name).total() == rows[name]
    assert usual_stack().endswith(f";{caller};{name}")
    assert f"{name} in chains: {rows[name]} samples" in reperf("annotate", name).stdout
    assert name in reperf("diff", "perf.data", "perf.data").stdout
    assert name not in reperf("script").stdout + reperf("report", "--raw-addresses").stdout
    remarks = reperf("report").stderr
    assert "stripped functions of chains" in remarks and remarks.count("DEBUGINFOD_URLS") == 1


@needs_events
def test_the_debug_package_of_an_installed_program_is_named():
    needs_program("dpkg")
    reperf("record", "-e", "cpu-clock:u", "sh", "-c", "head -c 30M /dev/zero | /usr/bin/sha1sum")
    for _searched_then_cached in range(2):
        assert "install coreutils-dbgsym" in reperf("report").stderr
