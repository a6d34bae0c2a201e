"""The agent as the service that is shipped, on a whole hypervisor under systemd."""

import io
import json
import os
import re
import subprocess
import tarfile

import pytest
from guest import BUILD
from systemd_host import FLEET_TOOLS, boot_systemd

CAP_SYS_ADMIN = 1 << 21

START = """set -e
rm -rf /var/lib/private/reperf; mkdir -p /etc/reperf
echo 'OPTIONS=--to /var/lib/reperf/store --interval 2 {}' >/etc/reperf/agent.env
chmod 600 /etc/reperf/agent.env
systemctl start reperf-agent
pid=$(systemctl show -P MainPID reperf-agent)
until journalctl _PID=$pid | grep -q 'Making a profile' || ! kill -0 $pid; do sleep 0.5; done
journalctl -o cat _PID=$pid; cat /proc/$pid/status || true
"""
STOP = """set -e
pid=$(systemctl show -P MainPID reperf-agent)
systemctl stop reperf-agent
systemctl show -P Result reperf-agent; journalctl -o cat _PID=$pid
tar -cf /tmp/store.tar -C /var/lib/reperf store
"""
# Another user's program, in a folder that only its service sees, and deleted while it runs.
HIDDEN_PROGRAM = """
systemd-run -u shop -p User=user -p PrivateTmp=yes sh -c \\
  'umask 77; cp /usr/bin/split /tmp/hidden; (sleep 0.5; rm /tmp/hidden) & exec /tmp/hidden 3000'
while systemctl -q is-active shop; do sleep 0.5; done
"""
MACHINES = """
systemd-run -u machines vmm 1 1 2000000000 -name busy
systemd-run -u idler -E VMM_IDLE=1 vmm 1 1 0 -name web
for try in $(seq 30); do
  sleep 1; wget -qO metrics http://127.0.0.1:9464/metrics
  grep -q 'mmio_exits.*"web".* 3$' metrics && grep -q 'cpu_seconds.*"busy"' metrics && break
done
systemctl stop machines idler; cat metrics
"""


@pytest.fixture(scope="module", params=["x86"])
def host():
    if not (FLEET_TOOLS / "bin/duckdb").exists():
        pytest.skip("conda-forge's duckdb is not installed")
    with boot_systemd("-smp 2") as machine:
        yield machine


def stop(host, folder):
    """Brings the store into the folder, and returns what the agent has said."""
    result, *notes = host.run(STOP).splitlines()
    assert result == "success", notes
    tarfile.open(fileobj=io.BytesIO(host.fetch("/tmp/store.tar"))).extractall(folder)
    return notes


def samples(folder):
    query = f"SELECT * FROM '{folder}/store/*/*.parquet' WHERE kind = 'sample'"
    return json.loads(subprocess.check_output([FLEET_TOOLS / "bin/duckdb", "-json", "-c", query]))


def seconds(rows, **labels):
    chosen = [r for r in rows if r["event"] == "cpu-clock" and labels.items() <= r.items()]
    return sum(row["weight"] for row in chosen) / 1e9


@pytest.mark.parametrize("paranoid", [3, 2], ids=["debians-default", "upstreams-default"])
def test_the_service_sees_a_whole_hypervisor(host, paranoid, tmp_path):
    host.run(f"sysctl kernel.perf_event_paranoid={paranoid}")
    status = host.run(START.format("--listen 9464 -e cpu-clock -e sched:sched_process_exec"))
    assert "Making a profile" in status, status
    capabilities = int(re.findall(r"CapPrm:\s*(\w+)", status)[0], 16)
    assert bool(capabilities & CAP_SYS_ADMIN) == (paranoid > 2)
    metrics = host.run(HIDDEN_PROGRAM + MACHINES)
    assert len(notes := stop(host, tmp_path)) == 1, notes

    assert re.search(r'mmio_exits\w*{[^}]*vm="web"[^}]*} 3$', metrics, re.M), metrics
    assert re.search(r'cpu_seconds\w*{unit="machines.service"[^}]*vm="busy"', metrics), metrics
    rows = samples(tmp_path)
    assert seconds(rows, comm="hidden", unit="shop.service") == pytest.approx(3, rel=0.2)
    stacks = "\n".join(f"{row['unit']} {row['vm']} {row['stack']}" for row in rows)
    # Only unwinding leads from the program's loop to its start.
    assert re.search(r"shop.service  _start;.*;main;example::round;example::sixty", stacks)
    assert re.search(r"machines.service busy .*\[guest\.kernel]", stacks)
    assert "do_syscall_64" in stacks
    assert sum(r["weight"] for r in rows if r["comm"] == "vmm" and "exec" in r["event"]) == 2

    question = ["fleet", "report", "--from", tmp_path / "store", "-e", "vm:exits", "--sort", "vm"]
    environment = {**os.environ, "REPERF_DUCKDB": str(FLEET_TOOLS)}
    report = subprocess.check_output([BUILD / "reperf", *question], env=environment, text=True)
    assert re.findall(r"% +\d+ +(\w+)", report) == ["busy", "web"], report
    assert sum(r["weight"] for r in rows if (r["event"], r["vm"]) == ("vm:mmio_exits", "web")) == 3


def test_no_time_is_lost_or_doubled_when_the_machine_changes(host, tmp_path):
    host.run(START.format("-F 49"))
    host.run(
        """set -e
        cpu=/sys/devices/system/cpu/cpu1/online
        cp /usr/bin/split across; cp /usr/bin/split after
        taskset -c 0 ./across 6000 & sleep 1
        echo 0 >$cpu; echo 1 >$cpu; sleep 2
        rmmod kvm_amd; wait
        taskset -c 1 ./after 2000"""
    )
    # The emulated machine stands still while a CPU goes, which may cost a sample.
    assert not [note for note in stop(host, tmp_path)[1:] if "Lost" not in note]
    rows = samples(tmp_path)
    assert seconds(rows, comm="across") == pytest.approx(6, rel=0.1)
    assert seconds(rows, comm="after") == pytest.approx(2, rel=0.1)


def test_the_service_loads_no_duckdb_that_others_can_change(host):
    host.run("chown user /opt/duckdb/lib")
    notes = host.run(START.format("") + "systemctl stop reperf-agent; chown root /opt/duckdb/lib")
    assert "other users than root can change /opt/duckdb/lib" in notes
