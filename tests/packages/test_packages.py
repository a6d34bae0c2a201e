"""The packages, the library and ./dev, each in a Debian 12 that has nothing else. Needs root."""

import os
import pathlib
import re
import shutil
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PACKAGES = pathlib.Path(os.environ.get("REPERF_BUILD", ROOT / "build/release")) / "packages"
PROFILE = "record -g sh -c 'seq 3000000 | sort >/dev/null'"


def output(*words, **options):
    result = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bare")
    # It becomes the root, which ordinary users must be able to enter.
    directory.chmod(0o755)
    # From wherever this machine gets its own packages.
    mirror = output(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"
    ).split()[0]
    proxy = re.findall(r"'(.*)'", output("apt-config", "shell", "PROXY", "Acquire::http::Proxy"))
    environment = os.environ | {"http_proxy": address for address in proxy}
    output(
        "unshare",
        "--mount",
        "debootstrap",
        "--variant=minbase",
        "bookworm",
        directory,
        mirror,
        env=environment,
    )
    (directory / "etc/apt/apt.conf.d/proxy").write_text(
        "".join(f'Acquire::http::Proxy "{address}";\n' for address in proxy)
    )
    shutil.copy("/etc/hosts", directory / "etc")
    return directory


@pytest.fixture
def inside(bare, tmp_path):
    """Runs a script in a fresh copy, which has the packages in /packages and the source in /src."""
    root = tmp_path / "root"
    output("cp", "-a", bare, root)
    shutil.copytree(PACKAGES, root / "packages", ignore=shutil.ignore_patterns("_*"))
    output("git", "clone", ROOT, root / "src")
    enter = 'mount --bind "$0" "$0"; for tree in proc sys dev; do mount --rbind /$tree "$0/$tree"; done; cd "$0"; pivot_root . mnt; exec sh -ec "$1"'
    yield lambda script: output(
        "unshare",
        "--mount",
        "sh",
        "-ec",
        enter,
        root,
        script,
        env={"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"},
    )
    shutil.rmtree(root)


def test_the_deb_installs_and_profiles(inside):
    text = inside(
        f"dpkg -i /packages/*.deb; dpkg -s reperf; reperf {PROFILE}; reperf report --sort comm"
    )
    assert re.search(r"^Depends: libc6 \(.*\)$", text, re.M) and re.search(r"% +sort", text)


def test_the_tarballs_binary_needs_only_the_c_library(inside):
    text = inside(
        f"tar xf /packages/*.tar.gz; cp reperf-*/bin/reperf .; ./reperf {PROFILE}; ./reperf export -o page.html; ./reperf report --sort comm; ./reperf annotate || true"
    )
    assert re.search(r"% +sort", text) and "Install libcapstone" in text
    assert set(re.findall(r"(lib\w+)\.so", inside("ldd reperf"))) <= {"libc", "libm"}


def test_the_library_is_fetched_from_git(tmp_path):
    output(
        "cmake",
        "-S",
        ROOT / "tests/packages/consumer",
        "-B",
        tmp_path,
        "-GNinja",
        f"-DREPERF_REPOSITORY=file://{ROOT}",
    )
    output("ninja", "-C", tmp_path)
    assert "page faults" in output(tmp_path / "consumer")


def check_installation(inside, build):
    """Installs from that folder as it is, with no further build, and uses what was installed."""
    text = inside(
        f"""cd /src; rm -rf /opt/reperf; cmake --install {build} --prefix /opt/reperf
        /opt/reperf/bin/reperf stat -e task-clock true
        test -s /opt/reperf/share/man/man1/reperf-record.1
        rm -rf /tmp/consumer
        cmake -S tests/packages/consumer -B /tmp/consumer -GNinja -DCMAKE_PREFIX_PATH=/opt/reperf
        ninja -C /tmp/consumer; /tmp/consumer/consumer"""
    )
    assert "msec task-clock" in text and "page faults" in text


def test_dev_builds_from_nothing_and_cmake_installs_it(inside):
    inside("cd /src; ./dev build")
    check_installation(inside, "build/release")
    # Each further way to build must make these again by itself.
    forget = "cd /src; rm -r build/release/libreperf.a build/release/share"
    assert "example::sixty" in inside(f"{forget}; ./dev profile")
    check_installation(inside, "build/release")
    inside(f"{forget}; cmake --preset release; cmake --build build/release")
    check_installation(inside, "build/release")


def test_cmake_without_a_preset_installs_an_optimised_build(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    output("cmake", "-S", ROOT, "-B", build, "-DREPERF_BUILD_TESTS=OFF")
    assert "CMAKE_BUILD_TYPE:STRING=Release" in (build / "CMakeCache.txt").read_text()
    output("cmake", "--build", build, "--parallel", str(os.cpu_count()))
    output("cmake", "--install", build, "--prefix", prefix)
    assert "msec task-clock" in output(prefix / "bin/reperf", "stat", "-e", "task-clock", "true")
    assert list(prefix.glob("lib*/**/libreperf.a")) and list(prefix.glob("share/man/man1/*.1"))


def test_dev_runs_the_tests_from_nothing(inside):
    assert "100% tests passed" in inside("cd /src; ./dev test")
