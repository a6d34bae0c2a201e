"""A Debian machine that boots from a disk into systemd, with reperf, its unit and DuckDB installed."""

import contextlib
import os
import pathlib
import shutil
import subprocess
import tempfile
from typing import Iterator

from debian import Packages
from guest import BUILD, LAB, ROOT, SERVE, START, X86, Guest, emulate, write_initrd

FLEET_TOOLS = pathlib.Path(os.environ.get("REPERF_FLEET_TOOLS", ROOT / "build/fleet"))
MODULES = ("virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "kvm_amd")

SWITCH_TO_DISK = """
mkdir /disk; mount -t ext4 /dev/vda /disk
chroot /disk /bin/busybox --install -s /bin
exec switch_root /disk /lib/systemd/systemd --unit=lab.service --show-status=no
"""
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n",
    "etc/group": "root:x:0:\nuser:x:1000:\n",
    "etc/os-release": "ID=debian\n",
    "etc/machine-id": "1" * 32 + "\n",
    "etc/hostname": "lab\n",
    "etc/serve": SERVE,
    "etc/systemd/system/lab.service": """[Service]
ExecStart=/bin/sh /etc/serve
StandardInput=tty
TTYPath=/dev/console
""",
}


def install(root: pathlib.Path) -> None:
    for folder in ("proc", "sys", "dev", "run", "tmp", "root", "var/tmp", "opt/duckdb/lib"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    shutil.copy(ROOT / "packaging/reperf-agent.service", root / "lib/systemd/system")
    for program in ("reperf", "tests/vmm", "tests/workload", "examples/split"):
        shutil.copy(BUILD / program, root / "usr/bin")
    library = FLEET_TOOLS / "lib/libduckdb.so"
    needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    for path in [library, *map(pathlib.Path, needed.split())]:
        if path.is_relative_to(FLEET_TOOLS) or path.is_relative_to(FLEET_TOOLS.resolve()):
            shutil.copy(path, root / "opt/duckdb/lib")


@contextlib.contextmanager
def boot_systemd(options: str) -> Iterator[Guest]:
    """Its scripts run as root, in the unit lab.service. The kernel's settings are Debian's."""
    packages = Packages(X86.debian, LAB / X86.debian)
    kernel = packages.kernel(X86.debian)
    wanted = ["busybox-static", "libstdc++6", "libmicrohttpd12", "systemd"]
    userland = packages.tree("userland-systemd", wanted, with_dependencies=True)
    with tempfile.TemporaryDirectory() as directory:
        root, disk, initrd = (pathlib.Path(directory, name) for name in ("root", "disk", "initrd"))
        shutil.copytree(userland, root, symlinks=True)
        install(root)
        as_root = ["unshare", "--map-root-user"] if os.geteuid() != 0 else []
        make = ["/sbin/mke2fs", "-q", "-t", "ext4", "-d", str(root), str(disk), "1G"]
        subprocess.run(as_root + make, check=True)
        write_initrd(initrd, kernel, MODULES, userland, [], init=START + SWITCH_TO_DISK)
        options += f" -drive file={disk},format=raw,if=virtio,cache=unsafe"
        with emulate(X86, options, kernel, initrd) as qemu:
            yield Guest(qemu)
