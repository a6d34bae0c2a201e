#!/usr/bin/python3
"""Prints number_tables.inc from the kernel's UAPI headers.

    make_tables.py NEW OLD > number_tables.inc

NEW is an unpacked linux-libc-dev of Debian 13 or later, which has every architecture. Recent
kernels have dropped 31-bit s390, so OLD is Debian 12's unpacked linux-libc-dev-s390x-cross.
"""

import pathlib
import re
import sys
import textwrap


def numbers(prefix: str, *headers: pathlib.Path) -> dict[int, str]:
    """The first macro with that prefix for each number, which may be added to a base."""
    pattern = rf"^#define\s+{prefix}\s+(?:\(\w+\s*\+\s*)?(\d+)\b"
    found: dict[int, str] = {}
    for header in headers:
        for name, number in re.findall(pattern, header.read_text(), re.M):
            found.setdefault(int(number), name)
    return found


def print_table(name: str, names: dict[int, str]) -> None:
    words = []
    for number in sorted(names):
        words += [names[number]] if number - 1 in names else [str(number), names[number]]
    lines = textwrap.wrap(" ".join(words), 92)
    print(f"\nconstexpr std::string_view {name} =")
    print("\n".join(f'    "{line} "' for line in lines) + ";")


def main(new: pathlib.Path, old: pathlib.Path) -> None:
    uapi = new / "usr/lib/linux/uapi"
    print(
        "// Written by make_tables.py. Names have consecutive numbers, from the number before them."
    )
    for name, header in {
        "kX64Calls": uapi / "x86/asm/unistd_64.h",
        "kI386Calls": uapi / "x86/asm/unistd_32.h",
        "kX32Calls": uapi / "x86/asm/unistd_x32.h",
        "kArm64Calls": uapi / "arm64/asm/unistd_64.h",
        "kArmCalls": uapi / "arm/asm/unistd-eabi.h",
        "kS390xCalls": uapi / "s390/asm/unistd_64.h",
        "kS390Calls": old / "usr/s390x-linux-gnu/include/asm/unistd_32.h",
        "kRiscv64Calls": uapi / "riscv/asm/unistd_64.h",
    }.items():
        print_table(name, numbers(r"__NR_(\w+)", header))
    print_table("kArmPrivateCalls", numbers(r"__ARM_NR_([a-z]\w+)", uapi / "arm/asm/unistd.h"))
    generic = new / "usr/include/asm-generic"
    print_table("kErrnoNames", numbers(r"(E\w+)", generic / "errno-base.h", generic / "errno.h"))


if __name__ == "__main__":
    main(*map(pathlib.Path, sys.argv[1:]))
