"""Builds what a kernel with CONFIG_PROC_KCORE has in /proc."""

import pathlib
import struct

TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
KALLSYMS = f"""{TEXT:x} T _text
{TEXT:x} T _stext
{TEXT + 0x1000:x} T constructed_function
{TEXT + 0x2000:x} T _etext
{TEXT + 0x80000:x} D secret_data
{MODULE:x} t in_module\t[extra]
"""


def write_proc(folder: pathlib.Path) -> None:
    """Its kcore has a megabyte of kernel, of which the start is code, and a page of a module."""
    folder.mkdir(parents=True, exist_ok=True)
    kernel = b"code" * 0x800 + bytes(0x7E000) + b"data" * 0x20000
    head = b"\x7fELF\2\1\1".ljust(16, b"\0")
    head += struct.pack("<HHIQQQIHHHHHH", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    for offset, start, size in ((0x2000, TEXT, len(kernel)), (0x1000, MODULE, 0x1000)):
        head += struct.pack("<IIQQQQQQ", 1, 7, offset, start, 0, size, size, 0x1000)
    (folder / "kcore").write_bytes(head.ljust(0x1000, b"\0") + b"modu" * 0x400 + kernel)
    (folder / "kallsyms").write_text(KALLSYMS)
    (folder / "modules").write_text(f"extra 4096 0 - Live {MODULE:#x}\n")


def read_code(kcore: pathlib.Path) -> dict[int, bytes]:
    """The segments of a core, by address."""
    data = kcore.read_bytes()
    (count,) = struct.unpack_from("<H", data, 56)
    segments = [struct.unpack_from("<8xQQ8xQ", data, 64 + 56 * index) for index in range(count)]
    return {start: data[offset : offset + size] for offset, start, size in segments}
