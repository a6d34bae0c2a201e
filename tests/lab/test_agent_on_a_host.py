"""The agent on a whole hypervisor, with the capabilities of its systemd unit and no more."""

import pathlib
import re

import pytest
from guest import BUILD, ROOT, X86, boot

SCRIPT = """
ip link set lo up
mount -t debugfs none /sys/kernel/debug
mv /bin/libmicrohttpd* /lib
echo 2 >/proc/sys/kernel/perf_event_paranoid
mkdir /sys/fs/cgroup/machines.service
least-privilege --reuid=1000 --regid=1000 --clear-groups --inh-caps={0} --ambient-caps={0} \\
  reperf agent --listen 9464 --interval 1 2>notes &
agent=$!
until grep -q listening notes; do kill -0 $agent || break; sleep 0.1; done
shares 600000 &
(echo 0 >/sys/fs/cgroup/machines.service/cgroup.procs; exec vmm 1 1 500000000 -name busy) &
VMM_IDLE=1 vmm 1 1 0 -name web &
for try in $(seq 30); do
  wget -qO profile 'http://127.0.0.1:9464/debug/pprof/profile?seconds=2'
  wget -qO metrics http://127.0.0.1:9464/metrics
  zcat profile >names && grep -q sixty names && grep -q 'guest[.]' names &&
    grep -q 'mmio_exits.*"web".* 3$' metrics && grep -q 'cpu_seconds.*"busy"' metrics && break
done
kill $agent; wait $agent; status=$?
tr -cs ' -~' ' ' <names; echo
cat notes metrics
exit $status
"""


@pytest.mark.parametrize("architecture", [X86], ids=["x86"])
def test_the_agent_sees_a_whole_hypervisor(architecture, tmp_path):
    # busybox has other programs under these two's own names.
    renamed = {"least-privilege": "/usr/bin/setpriv", "shares": BUILD / "examples/split"}
    for name, program in renamed.items():
        (tmp_path / name).symlink_to(program)
    library = pathlib.Path("/usr/lib", architecture.triplet, "libmicrohttpd.so.12")
    programs = [BUILD / "reperf", BUILD / "tests/vmm", library, *tmp_path.iterdir()]
    unit = (ROOT / "packaging/reperf-agent.service").read_text()
    names = re.findall(r"^AmbientCapabilities=(.*)", unit, re.M)[0]
    with boot(architecture, "-smp 2", modules=("kvm_amd",), programs=programs) as host:
        text = host.run(SCRIPT.format(names.lower().replace("cap_", "+").replace(" ", ",")))

    assert re.search(r'mmio_exits\w*{[^}]*vm="web"[^}]*} 3$', text, re.M), text
    assert re.search(r'cpu_seconds\w*{unit="machines.service"[^}]*vm="busy"', text), text
    # Only unwinding leads from the program's loop to its start.
    for name in ("example::sixty", "example::round", "__libc_start_main", "[guest."):
        assert name in text
