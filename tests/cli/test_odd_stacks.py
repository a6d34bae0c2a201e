"""Stacks that unwind tables alone do not cover."""

import platform

import pytest
from harness import *
from stacks import *

pytestmark = [
    needs_events,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 only"),
]

FRAME_POINTERS = ["-fno-omit-frame-pointer"]


def callers_of_spin(
    mode: str, *flags: str, compiler: str = "gcc", graph: str = "dwarf"
) -> set[str]:
    """The distinct stacks, from the caller of `spin` up to main."""
    needs_program(compiler)
    run(compiler, "-O2", *flags, ROOT / "tests/workloads/odd_stacks.c", "-o", "odd")
    reperf("record", "-N", *DWARF[:-1], graph, "./odd", mode)
    found = [" ".join(stack[1:]) for stack in stacks("--no-inline") if stack[:1] == ["spin"]]
    assert len(found) > 50
    return {re.sub(r"main .*", "main", stack) for stack in found}


def share_cut_short() -> float:
    found = re.search(r"([\d.]+)% of the stacks were cut short", reperf("report").stderr)
    return float(found[1]) if found else 0


@pytest.mark.parametrize(
    "mode, flags, expected",
    [
        ("assembly", [], "work by_hand main"),
        ("trampoline", [], "work [unknown] run_generated main"),
        ("trampoline", FRAME_POINTERS, "work [unknown] run_generated main"),
        ("jit", [], "work [unknown] run_generated main"),
        ("signal", [], "handler restorer take_signal main"),
    ],
)
def test_code_without_tables_has_its_true_callers(mode, flags, expected):
    assert callers_of_spin(mode, *flags) == {expected}
    assert share_cut_short() < 3


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_musl_calls_back_and_starts_programs(linking):
    for stack in callers_of_spin("sort", linking, "-Wl,--strip-debug", compiler="musl-gcc"):
        assert stack.startswith("compare ") and stack.endswith(" main") and "qsort" in stack
    assert share_cut_short() < 3


@pytest.mark.parametrize(
    "compiler, flags", [("musl-gcc", "-static -Wl,--strip-debug"), ("gcc", "-m32")]
)
def test_threads_and_signal_handlers_are_whole(compiler, flags):
    build(flags, compiler=compiler)
    for mode, origins in [("", {"main", "thread_main"}), ("signal", {"main"})]:
        reperf("record", "-N", *DWARF, "./stacks", mode)
        found = in_leaf("--no-inline")
        assert sum(bool(origins & set(stack)) for stack in found) > 0.97 * len(found)
        assert share_cut_short() < 3


def test_a_fibers_stack_is_whole():
    assert {stack.split()[0] for stack in callers_of_spin("fiber")} == {"work"}
    assert share_cut_short() < 3


def test_an_alternate_signal_stack_is_named_as_the_cause():
    assert callers_of_spin("altstack") == {"handler restorer take_signal"}
    assert re.search(r"\n  (9\d|100)\.\d% .*\(sigaltstack\)", reperf("report").stderr)


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("long", "descend " * 41 + "main"),
        ("endless", "descend " * 125 + "descend"),
        ("gap", "descend " * 41 + "recordless"),
        ("altstack", "handler restorer take_signal main"),
    ],
    ids=["long", "endless", "gap", "altstack"],
)
def test_frame_pointers_go_on_where_the_copy_ends(mode, expected):
    assert callers_of_spin(mode, *FRAME_POINTERS, graph="auto,4096") == {expected}
