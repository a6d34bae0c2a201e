"""A text file gives the same result however it was saved, or an error that names it."""

import construct as c
import pytest
from harness import *

TEXT = 0xFFFFFFFF81000000
JIT_MAP = "1000 20 größe\n1020 20 other\n"
KALLSYMS = f"{TEXT:x} T _text\n{TEXT + 0x100:x} t idle\n{TEXT + 0x900000:x} t enter\t[kvm]\n"
MODULES = f"kvm 4096 0 - Live {TEXT + 0x900000:#x}\n"
GUEST = ["--guestkallsyms", "kallsyms", "--guestmodules", "modules"]
MAP_PATH = "tmp/perf-77.map"


def write(name, text, encoding="utf-8"):
    pathlib.Path(name).write_bytes(text.encode(encoding))


@pytest.fixture(autouse=True)
def recording(in_scratch):
    """Two samples in JIT code, one in the kernel and one in a guest's module."""
    in_guest = c.record(9, c.sample(4, TEXT + 0x900010)[8:], misc=4)
    records = c.mapping(0x1000, 0x1000, "//anon") + c.kernel_mapping(TEXT, 0x1000)
    records += c.sample(1, 0x1004) + c.sample(2, 0x1024) + c.sample(3, TEXT + 0x110, kernel=True)
    pathlib.Path("perf.data").write_bytes(c.file(records + in_guest))
    os.mkdir("tmp")
    for name, text in [(MAP_PATH, JIT_MAP), ("kallsyms", KALLSYMS), ("modules", MODULES)]:
        write(name, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_input_may_be_saved_with_a_byte_order_mark(encoding, line_end):
    files = {MAP_PATH: JIT_MAP, "kallsyms": KALLSYMS, "modules": MODULES}
    for name, text in (files | {"names": "größe\nidle\nenter\n"}).items():
        write(name, "\ufeff" + text.replace("\n", line_end), encoding)
    found = samples_by(
        "sym", "--symfs", ".", "--kallsyms", "kallsyms", *GUEST, "-S", "file://names"
    )
    assert found == {"größe": 1, "idle": 1, "enter": 1}


@pytest.mark.parametrize(
    "contents, cause",
    [
        ("a\n".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("a\n".encode("utf-16")[:-1], "starts as UTF-16, but is none at byte 4"),
    ],
)
def test_an_unreadable_input_is_named_with_the_cause(contents, cause):
    for name in ("bad", MAP_PATH):
        pathlib.Path(name).write_bytes(contents)
    for option in ("--symbols=file://", "--kallsyms=", "--guestkallsyms=", "--guestmodules="):
        message = refusal("report", option + "bad")
        assert "'bad'" in message and cause in message
    assert re.search(f"perf-77.map.*{cause}", reperf("report", "--symfs", ".").stderr)


def test_a_huge_input_is_refused_unread():
    for name in ("kallsyms", MAP_PATH):
        os.truncate(name, 1 << 40)
    assert "larger than 2048 MiB" in refusal("report", "--kallsyms", "kallsyms")
    assert "larger than 2048 MiB" in reperf("report", "--symfs", ".").stderr


def test_a_list_that_could_match_nothing_is_refused():
    write("names", "größe\n", "latin-1")
    assert r"'gr\xf6\xdfe' in 'names' is not" in refusal("report", "-S", "file://names")
    write("names", "\n")
    assert "'names' holds no name" in refusal("report", "-S", "idle,file://names")
    for text in ("Module Size Used by\nkvm 4096 0\n", "kvm 4096 0 - Live 0x0000000000000000\n"):
        write("modules", text)
        assert "no line of 'modules'" in refusal("report", *GUEST)


@pytest.mark.parametrize(
    "text, cause",
    [("1000 0 a\n1020 0 b\n", "the size is 0 in 2"), ("1000,20,a\n", "the form is wrong in 1")],
)
def test_a_useless_jit_map_is_explained(text, cause):
    assert "perf-77.map" not in reperf("report", "--symfs", ".").stderr
    write(MAP_PATH, text)
    assert f"/tmp/perf-77.map: {cause}" in reperf("report", "--symfs", ".").stderr


def test_reused_jit_addresses_get_all_their_names():
    write(MAP_PATH, "1000 40 old\n1000 10 new\n1000 10 new\n")
    assert samples_by("sym", "--symfs", ".", "-d", "[JIT] tid 77") == {"new or old": 1, "old": 1}
