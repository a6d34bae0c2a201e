"""`reperf agent --listen`, with Prometheus and `go tool pprof` as its clients."""

import concurrent.futures
import http.client
import json
import socket
import urllib.parse

import pytest
from harness import *
from profile_server import *
from s3_server import free_ports
from test_kvm_counters import needs_vms, start_monitor, step, stepped_vm

pytestmark = [needs_events, pytest.mark.threaded]

PROFILE = "/debug/pprof/profile"


@contextlib.contextmanager
def listening(address, *words):
    """An agent, and its HOST:PORT."""
    with started(REPERF, "agent", "--listen", address, *words) as agent:
        while not (
            found := re.search(r"listening on http://(\S+)", line := agent.stderr.readline())
        ):
            assert line
        yield agent, found[1]


def ask(place, path, method="GET", **headers):
    connection = http.client.HTTPConnection(place, timeout=60)
    connection.request(method, path, headers=headers)
    return connection


def get(*words, **headers):
    with contextlib.closing(ask(*words, **headers)) as connection:
        response = connection.getresponse()
        return response.status, response.read()


def metric(place, name):
    """The sum of its series."""
    values = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", get(place, "/metrics")[1].decode(), re.M)
    return sum(map(float, values))


@contextlib.contextmanager
def prometheus(target):
    """A function that gives a query's series, or none while the server starts."""
    needs_program("prometheus")
    job = {
        "job_name": "agent",
        "scrape_interval": "100ms",
        "static_configs": [{"targets": [target]}],
    }
    pathlib.Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    place = f"127.0.0.1:{free_ports(1)[0]}"

    def query(text):
        with contextlib.suppress(ConnectionError):
            status, body = get(place, "/api/v1/query?query=" + urllib.parse.quote(text))
            return json.loads(body)["data"]["result"] if status == 200 else []

    words = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.level=error"]
    with started("prometheus", f"--web.listen-address={place}", *words):
        yield query


@pytest.mark.heavy
def test_every_client_gets_each_sample_once():
    needs_program("go")
    words = ["--spool=spool", "--interval=1.5", "-F", 500, "--host=h", "--label=release=7"]
    # It takes Prometheus five seconds to find its targets, which the other clients use.
    work = ["sh", "-c", f"read go; {SPLIT} 1200; read end"]
    with (
        profile_server() as server,
        concurrent.futures.ThreadPoolExecutor() as pool,
        listening(0, f"--to=pyroscope+{server.url}/all", *words, *work) as (agent, place),
        prometheus(place) as query,
    ):
        whole = ask(place, f"{PROFILE}?seconds=300")
        windows = [read_pprof(get(place, f"{PROFILE}?seconds=1")[1])]
        print(file=agent.stdin, flush=True)
        top = pool.submit(run, "go", "tool", "pprof", "-top", f"http://{place}{PROFILE}?seconds=2")
        while total(windows, "samples:count") < 20 or total(windows[-1:], "samples:count"):
            windows.append(read_pprof(get(place, f"{PROFILE}?seconds=1")[1]))
        assert re.search(r"File: split\nType: cpu\n.*example::sixty", top.result().stdout, re.S)

        expected = total(windows, "cpu:nanoseconds") / 1e9 - 1e-6
        wait_until(lambda: query(f'sum(reperf_cpu_seconds_total{{job="agent"}}) >= {expected}'))
        (sent,) = wait_until(lambda: query("reperf_agent_sent_profiles_total > 0"))
        assert sent["metric"]["destination"] == f"pyroscope+{server.url}/all"
        run("promtool", "check", "metrics", input=get(place, "/metrics")[1].decode())
        counted = {
            name: metric(place, f"reperf_{name}_total") for name in ("agent_samples", "cpu_seconds")
        }
        assert metric(place, "reperf_agent_intervals_total") >= 2

        agent.terminate()
        whole = read_pprof(whole.getresponse().read())
        finish(agent)

    def of_split(profiles):
        samples = [sample for profile in profiles for sample in profile.samples]
        return sum(
            each.values["samples:count"] for each in samples if each.labels["comm"] == "split"
        )

    pushed = server.profiles("all")
    assert of_split([whole]) == of_split(pushed) > 100
    # The shell may have a sample or two at its end.
    assert 0 <= total(pushed, "samples:count") - counted["agent_samples"] < 20
    assert counted["cpu_seconds"] == pytest.approx(counted["agent_samples"] / 500)
    gaps = [later.start - each.start - each.nanos for each, later in zip(windows, windows[1:])]
    assert min(gaps) == 0 and (max(gaps) > 0 or of_split(windows) == of_split(pushed))
    assert all(each.nanos >= 0.95e9 for each in windows)
    assert (whole.period_type, whole.period) == ("cpu:nanoseconds", 2_000_000)
    assert whole.samples[0].labels.items() > {"host": "h", "release": "7"}.items()


def test_what_the_server_refuses():
    with listening(":0", "cat") as (agent, place):
        assert place.startswith("127.0.0.1:")
        for host in (place, "localhost", "LOCALHOST:80", "[::1]", "[::1]:80"):
            assert get(place, "/metrics", Host=host)[0] == 200
        for host in (
            "example.invalid",
            "localhost.example.invalid:80",
            "127.0.0.1.example.invalid",
        ):
            assert get(place, "/metrics", Host=host)[0] == 403
        assert get(place, "/metrics", "POST")[0] == 405
        assert get(place, "/debug/pprof/heap")[0] == 404 and b"/metrics" in get(place, "/")[1]
        assert get(place, PROFILE, "HEAD") == (200, b"")
        for seconds in ("0", "301", "-1", "1.5", "", "9" * 30):
            assert get(place, f"{PROFILE}?seconds={seconds}")[0] == 400
        assert "ss -ltnp" in refusal("agent", "--listen", place, "true")

        with concurrent.futures.ThreadPoolExecutor(9) as pool:
            answers = [pool.submit(get, place, PROFILE) for _ in range(9)]
            refused = next(concurrent.futures.as_completed(answers)).result()
            assert refused == (503, b"8 requests wait for a profile already\n")
            assert get(place, "/metrics")[0] == 200
            finish(agent)
        # The end answers the others.
        assert sorted(each.result()[0] for each in answers)[:8] in ([200] * 8, [503] * 8)


def test_addresses():
    for address in (
        "",
        "65536",
        "example.invalid:80",
        "::1:80",
        "127.0.0.1",
        "http://localhost:80",
    ):
        assert "0.0.0.0:9464" in refusal("agent", f"--listen={address}", "true")
    forms = {"localhost:0": "127.0.0.1:", "127.0.0.2:0": "127.0.0.2:"}
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        forms["[::1]:0"] = "[::1]:"
    for address, start in forms.items():
        with listening(address, "cat") as (agent, place):
            assert place.startswith(start) and get(place, "/metrics")[0] == 200
            assert get(place, "/metrics", Host="example.invalid")[0] == 403
            finish(agent)


def test_waiting_is_no_cpu_time():
    with listening(0, "--wall", "--interval=0.1", "sh", "-c", f"{SPLIT} 100; cat") as (
        agent,
        place,
    ):
        wait_until(lambda: metric(place, "reperf_agent_intervals_total") >= 5)
        assert wait_until(lambda: metric(place, "reperf_cpu_seconds_total")) < 0.3
        finish(agent)


@needs_vms
def test_a_vm_has_the_metrics_of_kvm_stat(start_monitor):
    monitor = start_monitor("vm", "vcpu", "run 0 5")
    with listening(0, "--interval=0.1", "-p", monitor.pid) as (_, place):
        step(monitor, "run 0 30")
        series = f'\nreperf_kvm_vm_mmio_exits_total{{pid="{monitor.pid}",vm="web"}} 30\n'
        wait_until(lambda: series in get(place, "/metrics")[1].decode())
        run("promtool", "check", "metrics", input=get(place, "/metrics")[1].decode())
