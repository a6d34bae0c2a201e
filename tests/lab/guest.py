"""Boots a Debian kernel under QEMU's emulation, with reperf inside, and talks to its shell."""

import base64
import contextlib
import dataclasses
import gzip
import lzma
import os
import pathlib
import re
import select
import shutil
import subprocess
import tempfile
import time
from typing import Iterator

from debian import Packages

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("REPERF_BUILD", ROOT / "build/release"))
LAB = ROOT / "build/lab"
LIBRARIES = "libabsl-dev libcapstone-dev libcurl4-openssl-dev libmicrohttpd-dev libdw-dev liblzma-dev libncurses-dev libelf-dev libfmt-dev libfmt9 libiberty-dev libpfm4-dev libprotozero-dev libzstd-dev nlohmann-json3-dev zlib1g-dev"

START = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HOME=/root
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
echo 1 >/proc/sys/kernel/printk
for module in /modules/*; do [ ! -e "$module" ] || insmod "$module"; done
"""
# Reads a command from each line of the console, and frames what it prints.
SERVE = """
chmod 777 /tmp; cd /tmp; stty -echo -icanon -onlcr
echo "@@ 0"
# Not in process 1: when an orphan ends, busybox's read drops the start of the line.
(while read -r line; do
  { echo "$line" | base64 -d >/command && sh /command; } </dev/null >/output 2>&1; status=$?
  cat /output; echo "@@ $status"
done)
exit
"""
INIT = START + "mount -t cgroup2 none /sys/fs/cgroup" + SERVE


@dataclasses.dataclass(frozen=True)
class Architecture:
    debian: str
    triplet: str
    qemu: str
    console: str


# With multi-threaded emulation, x86 guests with many CPUs are slower and now and then crash.
X86 = Architecture(
    "amd64",
    "x86_64-linux-gnu",
    "qemu-system-x86_64 -M q35 -accel tcg,thread=single -cpu EPYC,+svm,+npt",
    "ttyS0",
)
ARM64 = Architecture(
    "arm64",
    "aarch64-linux-gnu",
    # With a thread for each CPU, a tracepoint in busy code sometimes stays off, for perf too.
    "qemu-system-aarch64 -M virt,virtualization=on,gic-version=3 -accel tcg,thread=single -cpu max,pauth=off,sve=off",
    "ttyAMA0",
)

S390X = Architecture(
    "s390x",
    "s390x-linux-gnu",
    "qemu-system-s390x -M s390-ccw-virtio -accel tcg -cpu max",
    "ttysclp0",
)


def programs_for(architecture: Architecture, packages: Packages) -> list[pathlib.Path]:
    build = BUILD
    names = ["reperf", "tests/workload", "examples/split"] + (
        [] if architecture == S390X else ["tests/vmm"]
    )
    if not architecture.triplet.startswith(os.uname().machine):
        build = LAB / architecture.debian / "build"
        libraries = packages.tree("libraries", LIBRARIES.split())
        settings = [
            f"-DCROSS_TRIPLET={architecture.triplet}",
            f"-DCROSS_ROOT={libraries}",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_CXX_FLAGS_RELEASE=-O1",
            "-DCMAKE_UNITY_BUILD=ON",
            "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0",
            "-DREPERF_WARNINGS_AS_ERRORS=ON",
        ]
        subprocess.run(
            [
                "cmake",
                "-S",
                ROOT,
                "-B",
                build,
                "-GNinja",
                "--toolchain",
                ROOT / "cmake/cross.cmake",
                *settings,
            ],
            check=True,
        )
        subprocess.run(["ninja", "-C", build, *names], check=True)
    return [build / name for name in names]


def add_program(
    program: pathlib.Path, name: str, userland: pathlib.Path, image: pathlib.Path
) -> None:
    """Copies a program, and the libraries that it needs from the userland."""
    target = image / name.lstrip("/")
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, target)
    headers = subprocess.run(
        ["readelf", "-dlW", program], capture_output=True, text=True, check=True
    ).stdout
    for needed in re.findall(r"(?:Shared library: \[|interpreter: )([^]]+)\]", headers):
        file = os.path.basename(needed)
        # A debug build shares libraries that a release has built in. Those are this machine's.
        own = pathlib.Path(f"/usr/lib/{os.uname().machine}-linux-gnu", file)
        library = next((path for path in userland.glob(f"**/lib/*/{file}") if path.exists()), own)
        add_program(library, needed if "/" in needed else f"lib/{needed}", userland, image)


def add_module(name: str, kernel: pathlib.Path, image: pathlib.Path) -> None:
    """Copies a module after those that it needs, under names that sort in that order."""
    name = name.replace("-", "_")
    if not list(image.glob(f"modules/*-{name}.ko")):
        path = next(kernel.glob(f"**/{name.replace('_', '[-_]')}.ko*"))
        contents = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        for needed in re.findall(rb"\0depends=([^\0]*)", contents)[0].decode().split(","):
            if needed:
                add_module(needed, kernel, image)
        (image / f"modules/{len(os.listdir(image / 'modules')):02}-{name}.ko").write_bytes(contents)


class Guest:
    def __init__(self, qemu: subprocess.Popen[bytes]) -> None:
        self._qemu = qemu
        self._receive()

    def run(self, script: str, status: int = 0) -> str:
        """Runs a shell script as root, checks its status and returns all that it printed."""
        output, actual = self.attempt(script)
        assert actual == status, output
        return output

    def attempt(self, script: str) -> tuple[str, int]:
        """Runs a shell script as root, and returns all that it printed and its status."""
        assert self._qemu.stdin
        self._qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self._qemu.stdin.flush()
        return self._receive()

    def fetch(self, path: str) -> bytes:
        return gzip.decompress(base64.b64decode(self.run(f"gzip -c {path} | base64")))

    def _receive(self, seconds: float = 300) -> tuple[str, int]:
        assert self._qemu.stdout
        received = b""
        deadline = time.monotonic() + seconds
        while not (end := re.search(rb"@@ (\d+)\r?\n", received[-16:])):
            left = max(0, deadline - time.monotonic())
            ready, _, _ = select.select([self._qemu.stdout], [], [], left)
            chunk = os.read(self._qemu.stdout.fileno(), 65536) if ready else b""
            assert (
                chunk
            ), f"the guest stopped answering after: {received[-3000:].decode(errors='replace')}"
            received += chunk
        return received[: -len(end[0])].decode(errors="replace"), int(end[1])


def write_initrd(
    initrd: pathlib.Path,
    kernel: pathlib.Path,
    modules: tuple[str, ...],
    userland: pathlib.Path,
    programs: list[pathlib.Path],
    files: dict[str, bytes] | None = None,
    init: str = INIT,
) -> None:
    """Packs busybox, `programs` in /bin and `files` in /tmp, under the init that `Guest` talks to."""
    with tempfile.TemporaryDirectory() as directory:
        image = pathlib.Path(directory, "image")
        for folder in ("proc", "sys", "dev", "tmp", "root", "etc", "modules"):
            (image / folder).mkdir(parents=True)
        for program in [*programs, next(userland.glob("**/bin/busybox"))]:
            add_program(program, f"bin/{program.name}", userland, image)
        for module in modules:
            add_module(module, kernel, image)
        (image / "etc/passwd").write_text(
            "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n"
        )
        for name, contents in (files or {}).items():
            (image / "tmp" / name).write_bytes(contents)
        (image / "init").write_text(init)
        (image / "init").chmod(0o755)
        with initrd.open("wb") as archive:
            pack = "find . | cpio --quiet -o -H newc -R 0:0"
            subprocess.run(pack, shell=True, check=True, cwd=image, stdout=archive)


@contextlib.contextmanager
def emulate(
    architecture: Architecture, options: str, kernel: pathlib.Path, initrd: pathlib.Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs QEMU, with the console on its standard input and output."""
    command = f"{architecture.qemu} -m 1024 {options} -nic none -display none -monitor none -serial stdio -no-reboot".split()
    command += ["-kernel", str(next(kernel.glob("boot/vmlinuz-*"))), "-initrd", str(initrd)]
    command += ["-append", f"console={architecture.console} quiet panic=-1 mitigations=off"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            yield qemu
        finally:
            qemu.kill()


@contextlib.contextmanager
def boot(
    architecture: Architecture,
    options: str,
    modules: tuple[str, ...] = (),
    with_perf: bool = False,
    files: dict[str, bytes] | None = None,
    programs: list[pathlib.Path] | None = None,
) -> Iterator[Guest]:
    """`programs` go into /bin in place of this build's."""
    packages = Packages(architecture.debian, LAB / architecture.debian)
    kernel = packages.kernel(architecture.debian)
    wanted = ["busybox-static", "libc6", "libstdc++6", *(["linux-perf"] if with_perf else [])]
    userland = packages.tree(
        "userland-perf" if with_perf else "userland", wanted, with_dependencies=True
    )
    programs = programs or programs_for(architecture, packages)
    perf = [userland / "usr/bin/perf"] if with_perf else []

    with tempfile.TemporaryDirectory() as directory:
        initrd = pathlib.Path(directory, "initrd")
        write_initrd(initrd, kernel, modules, userland, programs + perf, files)
        with emulate(architecture, options, kernel, initrd) as qemu:
            yield Guest(qemu)


def csv_rows(text: str) -> list[list[str]]:
    return [
        line.split(",") for line in text.splitlines() if line.count(",") >= 6 and line[0] != "#"
    ]
