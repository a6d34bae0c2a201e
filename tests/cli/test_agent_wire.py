"""What `reperf agent` sends to Pyroscope and over OTLP, as a stand-in for those servers reads it."""

import base64
import gzip
import ssl

import pytest
from fleet_tools import sql
from harness import *
from profile_server import *

pytestmark = [needs_events, pytest.mark.threaded]

AGENT = ["agent", "--spool", "spool"]
PROTOBUF = {"Content-Type": "application/x-protobuf"}
HOSTILE = "é\"'\\{}%0a$(x)\r\nX-Evil: 1\udcff"
SHOWN = "é\"'\\{}%0a$(x)\\x0d\\x0aX-Evil: 1\\xff"
# Together, their names are more than a request may hold.
LONG_NAMES = [f"f{index}_" + "x" * 20_000 for index in range(160)]


def to(server, *folders):
    """A folder's name begins with that of its protocol."""
    return [f"--to={folder.split('-')[0]}+{server.url}/{folder}/" for folder in folders]


def refusing(answer, nth=1):
    """Gives that answer once, to the nth request that has a profile."""
    seen = []

    def decide(request):
        if not request.is_check():
            seen.append(request)
            return answer if len(seen) == nth else None

    return decide


def faulting_program():
    """Each of its functions has one page fault. Then it works, and waits for its input's end."""
    needs_program("gcc")
    names = [*LONG_NAMES, "hostile"]
    source = "#include <time.h>\n#include <unistd.h>\nchar pages[200 << 16];\n"
    for index, name in enumerate(names):
        source += f"void {name}(void) {{ pages[{index + 1} << 16] = 1; }}\n"
    calls = "".join(f"{name}();" for name in names)
    source += f"int main() {{ {calls} while (clock() < 50000); return read(0, pages, 1); }}"
    run("gcc", "-xc", "-", "-o", "plain", input=source)
    run("objcopy", "--redefine-sym", f"hostile={HOSTILE}", "plain", 'a"b\n\udcff')
    return './a"b\n\udcff'


def own_tls():
    needs_program("openssl")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out own.pem"
    name = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", "req", "-x509", *key.split(), *name.split())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    return context


def by_leaf(profiles, value, comm):
    found = collections.Counter()
    for sample in (sample for profile in profiles for sample in profile.samples):
        found[sample.labels[comm], sample.frames[-1][0]] += sample.values.get(value, 0)
    return +found


@pytest.mark.usefixtures("duckdb")
def test_both_servers_get_what_the_store_does():
    pathlib.Path("token").write_text("123:s3cret\r\nX-Scope-OrgID: team\r\n")
    words = ["--token-file", "token", "--ca-file", "own.pem", "--to", "store", "--interval", 0.3]
    words += ["--host", "h\"ö'", "--label", 'release=1"\\{}', "--label", "service_name=shop"]
    words += ["-F", 1000, "-e", "cpu-clock,page-faults/period=1/", "--call-graph", "fp"]
    with profile_server(own_tls()) as server:
        # The parts that were taken before a refusal must not come again.
        server.answers = {name: refusing(Answer(429), nth=3) for name in ("pyroscope", "otlp")}
        words += to(server, *server.answers)
        with started(REPERF, *AGENT, *words, faulting_program()) as agent:
            wait_until(lambda: all(len(server.asked[name]) > 4 for name in server.answers))
            assert "s3cret" not in finish(agent).stderr
    for request in server.asked["pyroscope"] + server.asked["otlp"]:
        assert base64.b64decode(request.headers["authorization"].split()[1]) == b"123:s3cret"
        assert request.headers["x-scope-orgid"] == "team" and "x-evil" not in request.headers

    stored = collections.defaultdict(collections.Counter)
    for row in sql("FROM 'store/*/*.parquet' WHERE kind = 'sample'"):
        for figure in ("samples", "weight"):
            stored[row["event"][:3], figure][row["comm"], row["stack"].split(";")[-1]] += row[
                figure
            ]
    pushed, exported = server.profiles("pyroscope"), server.profiles("otlp")
    faults = by_leaf(pushed, "page_faults_period_1:count", "comm")
    assert all(faults['a"b\\x0a\\xff', name] >= 1 for name in [*LONG_NAMES, SHOWN])
    assert faults == stored["pag", "weight"]
    assert faults == by_leaf(exported, "page_faults_period_1:count", "thread.name")
    assert by_leaf(pushed, "cpu:nanoseconds", "comm") == stored["cpu", "weight"] != {}
    assert by_leaf(exported, "samples:count", "thread.name") == stored["cpu", "samples"]

    for profiles in (pushed, exported):
        assert len({each.id for each in profiles}) == len(profiles)
        assert len({(each.period_type, each.start) for each in profiles}) == len(profiles)
        assert {(each.period_type, each.period) for each in profiles} == {
            ("cpu:nanoseconds", 1_000_000),
            ("page_faults_period_1:count", 1),
        }
        frames = {frame for each in profiles for sample in each.samples for frame in sample.frames}
        assert (SHOWN, 'a"b\\x0a\\xff') in frames and not any("/" in each for _, each in frames)
    assert {each.labels.pop("__name__") for each in pushed} == {
        "process_cpu",
        "page_faults_period_1",
    }
    assert pushed[0].labels == {"host": "h\"ö'", "release": '1"\\{}', "service_name": "shop"}
    assert exported[0].labels == {"host.name": "h\"ö'", "release": '1"\\{}', "service.name": "shop"}


def test_only_what_may_be_repeated_is_sent_again():
    kept = {
        "pyroscope-500": Answer(500),
        "pyroscope-404": Answer(404),
        "pyroscope-401": Answer(401),
        "otlp-403": Answer(403),
        "otlp-502": Answer(502),
        "otlp-later": Answer(503, headers={"Retry-After": "1"}),
        "otlp-page": Answer(200, b"<html>", {"Content-Type": "text/html"}),
    }
    dropped = {
        "pyroscope-400": Answer(400, b'{"message":"too old\x1b[2J"}'),
        "otlp-500": Answer(500, b"\x08\x0d\x12\x06broken", PROTOBUF),
        "otlp-partly": Answer(200, b"\x0a\x07\x08\x01\x12\x03why", PROTOBUF),
    }
    taken = {
        "otlp-warned": Answer(200, b"\x0a\x05\x12\x03hmm", PROTOBUF),
        "otlp-garbled": Answer(200, b"\x0a\x7f", PROTOBUF),
    }
    with profile_server() as server:
        server.answers = {name: refusing(each) for name, each in (kept | dropped | taken).items()}
        words = [*to(server, *server.answers), "--wall", "--interval", 0.2, "cat"]
        with started(REPERF, *AGENT, *words) as agent:
            wait_until(lambda: all(len(server.asked[name]) > 2 for name in server.answers))
            notes = finish(agent).stderr
    for name in server.answers:
        _, first, second, *_ = server.asked[name]
        assert (first.body == second.body) == (name in kept), name
        assert (f"Dropped 1 profile for {to(server, name)[0][5:-1]} " in notes) == (name in dropped)
    assert server.asked["otlp-later"][2].time - server.asked["otlp-later"][1].time >= 1
    assert "too old\\x1b[2J" in notes and "500: broken" in notes and "profile: why" in notes

    pushed, exported = server.profiles("pyroscope-500"), server.profiles("otlp-502")
    assert total(pushed, "wall:nanoseconds") == total(exported, "wall:nanoseconds") > 0
    assert pushed[0].labels["__name__"] == "wall" and pushed[0].labels["service_name"] == "reperf"
    assert all(sample.labels["state"] for each in pushed + exported for sample in each.samples)


@pytest.mark.parametrize("protocol", ["pyroscope", "otlp"])
def test_a_wrong_address_or_credential_is_found_at_the_start(protocol):
    pathlib.Path("token").write_text("s3cret\n")
    with profile_server() as server:
        for answer, words in [
            (Answer(401, b"s3cret is no good"), "--token-file"),
            (Answer(404, b"page not found"), "404: page not found"),
            (Answer(400, b"not understood"), "Check that"),
            (Answer(302, headers={"Location": "/login"}), "Redirects are not followed"),
            (Answer(200, b"<html>"), "not in protobuf"),
        ]:
            server.answers[protocol] = lambda _: answer
            message = refusal(*AGENT, *to(server, protocol), "--token-file=token", "touch", "ran")
            assert words in message and "s3cret" not in message and not os.path.exists("ran")
    assert [request.profiles() for request in server.asked[protocol]] == [[]] * 5


def test_a_token_goes_only_to_its_own_server():
    pathlib.Path("token").write_text("s3cret\n")
    with profile_server() as first, profile_server() as second:
        both = [*to(first, "pyroscope"), *to(second, "otlp")]
        assert "which server" in refusal(*AGENT, "--token-file=token", *both, "true")
        assert not first.asked["pyroscope"] and not second.asked["otlp"]
        reperf(*AGENT, *to(first, "pyroscope"), "--token-file=token", *to(second, "otlp"), "true")
    assert first.asked["pyroscope"][0].headers["authorization"] == "Bearer s3cret"
    assert "authorization" not in second.asked["otlp"][0].headers


def test_the_published_definitions_decode_each_request():
    if not (folder := os.environ.get("REPERF_PROTOS")):
        pytest.skip("REPERF_PROTOS names no folder")

    def decoded(data, message, file):
        words = ["protoc", "-I", folder, "--decode", message, file]
        text = subprocess.run(words, input=data, stdout=subprocess.PIPE, check=True).stdout.decode()
        # That is how it prints a field that it does not know, or whose type is wrong.
        assert not re.search(r"^ *\d+[: ]", text, re.M)
        return text

    with profile_server() as server:
        reperf(*AGENT, *to(server, "pyroscope", "otlp"), "-F", 1000, SPLIT, 50)
    body = server.taken["pyroscope"][0].body
    text = decoded(body, "push.v1.PushRequest", "push/v1/push.proto")
    assert 'name: "__name__"\n    value: "process_cpu"' in text and "    ID: " in text
    pprof = gzip.decompress(only(only(decode(body), 1), 2)[1][0])
    text = decoded(pprof, "google.v1.Profile", "google/v1/profile.proto")
    assert "\nperiod: 1000000\n" in text and 'string_table: "example::sixty' in text

    package = "opentelemetry.proto.collector.profiles.v1development"
    service = f"{package}.ExportProfilesServiceRequest"
    check, text = (
        decoded(
            gzip.decompress(each.body),
            service,
            f"{package.replace('.', '/')}/profiles_service.proto",
        )
        for each in server.taken["otlp"]
    )
    assert "dictionary {" in check and "samples {" not in check
    assert text.count("stack_index:") == text.count(" values:") > 0 and "period: 1000000\n" in text
    for field in "time_unix_nano duration_nano profile_id filename_strindex function_index".split():
        assert f" {field}: " in text
