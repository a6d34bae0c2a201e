"""Building workloads/stacks.c, and reading stacks from `script`."""

import re
from typing import Any

from harness import ROOT, Word, needs_program, reperf, run

SOURCE = ROOT / "tests/workloads/stacks.c"
DWARF = ["-e", "cpu-clock:u", "-F", "2000", "--call-graph", "dwarf"]


def build(flags: str = "", name: str = "stacks", compiler: str = "gcc") -> None:
    needs_program(compiler)
    for linker in re.findall(r"-fuse-ld=(\w+)", flags):
        needs_program(f"ld.{linker}")
    run(compiler, "-O2", "-fomit-frame-pointer", "-pthread", *flags.split(), SOURCE, "-o", name)


def stacks(*words: Word, tool: Any = reperf, **options: Any) -> list[list[str]]:
    """The functions of each sample, innermost first."""
    text = tool("script", "-F", "ip,sym", *words, **options).stdout
    return [re.findall(r"^\t *\w+ (.*)", sample, re.M) for sample in text.strip("\n").split("\n\n")]


def in_leaf(*words: Word, **options: Any) -> list[list[str]]:
    found = [stack for stack in stacks(*words, **options) if "leaf" in stack]
    assert len(found) > 50
    return found
