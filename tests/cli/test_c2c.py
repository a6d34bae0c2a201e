"""`c2c`: perf's tables, the variables on each line, and whether their sharing is false or true."""

import json
import random
import struct

import construct
import construct_sharing as s
import pytest
from harness import *
from simulated import Simulated

PROGRAM = """
struct { long hits, misses, rest[6]; } stats __attribute__((aligned(64))) = {1};
long limit __attribute__((aligned(64))) = 1, counter = 1;
void produce(void) { ++stats.hits; }
void consume_what_has_a_very_long_name(void) { ++stats.misses; }
int main(void) { produce(); consume_what_has_a_very_long_name(); }
"""
HEAP, SHARED = 0x5000_0000, 0x6000_0000
OTHER_ACCESSES = [
    s.L1_STORE | s.LOCKED,
    s.STORE | s.MISS | s.L1,
    s.STORE | s.NO_LEVEL,
    s.STORE | s.HIT | s.UNC,
    s.LOAD | s.MISS | s.L3,
    s.L1_LOAD | s.DATA_BLOCKED,
    s.L1_LOAD | s.ADDRESS_BLOCKED,
    *(s.LOAD | s.HIT | level for level in (s.LFB, s.L2, s.L3, s.RAM, s.FARTHER_RAM, s.IO, s.UNC)),
    *(s.LOAD | s.HIT | s.SNOOP_HIT | level for level in (s.RAM, s.FAR_RAM, s.FARTHER_CACHE)),
    *(s.LOAD | s.HIT | s.PEER | level for level in (s.L2, s.L3, s.FAR_CACHE)),
    1,
]


class Program:
    def __init__(self, path):
        run("cc", "-g", "-no-pie", "-fno-toplevel-reorder", "-xc", "-", "-o", path, input=PROGRAM)
        self.path = path
        self.headers = run("readelf", "-lnW", path).stdout
        self.build_id = bytes.fromhex(re.findall(r"Build ID: (\w+)", self.headers)[0])
        symbols = re.findall(r"^(\w+) \w (\w+)$", run("nm", path).stdout, re.M)
        self.at = {name.split("_what")[0]: int(address, 16) for address, name in symbols}

    def recording(self, chains=False):
        accesses = s.Accesses(chains)
        for pid in (100, 200):
            for thread in range(4):
                accesses.thread(pid, pid + thread, f"worker{thread}")
            for *numbers, flags in re.findall(
                r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) (...)", self.headers
            ):
                offset, start, size = (int(number, 16) for number in numbers)
                kind = "code" if "E" in flags else "data"
                gap = start % 4096
                accesses.mapping(
                    pid, start - gap, size + gap, str(self.path), offset - gap, kind, self.build_id
                )
            accesses.mapping(pid, HEAP, 4096, "[heap]")
            accesses.mapping(pid, SHARED + pid * 4096, 4096, "/dev/shm/queue", kind="shared")
        return accesses

    def write_mixture(self, chains=False):
        accesses, chance = self.recording(chains), random.Random(1)
        sources = [s.LOCAL_HITM, s.REMOTE_HITM, s.L1_STORE] * 4 + OTHER_ACCESSES
        lines = [self.at["stats"]] * 9 + [self.at["limit"]] * 4 + [HEAP + 64] * 3
        for _ in range(1500):
            thread, line = chance.choice((0, 1)), chance.choice(lines)
            pid = chance.choice((100, 100, 200)) if line > HEAP else 100
            accesses.access(
                chance.choice(sources),
                line + 8 * thread,
                self.at[("produce", "consume")[thread]] + chance.choice((4, 4, 4, 11)),
                pid + thread,
                pid,
                cpu=chance.choice(((0, 1), (1, 2, 3))[thread]),
                cycles=chance.randrange(30, 300),
                callers=(self.at["main"] + 9,),
            )
        for source in (s.L1_LOAD, s.L1_STORE):
            accesses.access(source, 0, self.at["main"], 100)
        accesses.access(s.L1_LOAD, 0x7000_0000, self.at["main"], 100)
        pathlib.Path("perf.data").write_bytes(accesses.file())

    def details(self, samples, *words, arch="x86_64"):
        """Each sample is (source, address, function, tid), on a CPU for that thread."""
        accesses = self.recording()
        for source, address, function, tid, *cpu in samples:
            cpu = cpu[0] if cpu else tid % 4
            accesses.access(source, address, self.at[function], tid, tid // 100 * 100, cpu)
        pathlib.Path("perf.data").write_bytes(accesses.file(arch))
        return json.loads(reperf("c2c", "report", "--json", *words).stdout)["details"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("sharing") / "sharer")


def perfs_part(*words):
    return reperf("c2c", "report", "--stdio", *words).stdout.partition("=\n          Variables")[0]


def words_of(text):
    """perf's columns of names can be narrower than their headings."""
    return [line.split() for line in text.splitlines() if line.strip("=#. ")]


@pytest.mark.parametrize(
    "options",
    ["-N -c pid,tid,dso", "-NN -d rmt --full-symbols", "-d lcl --no-source", "-d peer -N", ""],
)
def test_the_tables_are_perfs(program, options):
    program.write_mixture()
    ours = perfs_part(*options.split())
    theirs = perf("c2c", "report", "--stdio", *options.split()).stdout
    assert words_of(ours) == words_of(theirs) and ours.count("-" * 70) == 8
    assert ours.partition("Pareto")[0] == theirs.partition("Pareto")[0]


@pytest.mark.threaded
def test_call_chains_follow_each_row_for_any_number_of_workers(program):
    program.write_mixture(chains=True)
    text = perfs_part("--jobs", 1)
    assert words_of(text) == words_of(perf("c2c", "report", "--stdio").stdout)
    assert text.count("---produce\n               main\n") == 8 and text == perfs_part("--jobs", 3)
    assert "main;produce" in perfs_part("-g", "folded,caller")
    assert "main" not in perfs_part("-g", "none") and "Table" not in perfs_part("--stats")


def test_a_real_recording_gives_perfs_lines():
    data = lab_recording("../public/quipper-weight-struct-5.17.data").read_bytes()
    hit, hitm = (struct.pack("<Q", source) for source in (0x10668100842, 0x10668800842))
    pathlib.Path("perf.data").write_bytes(data.replace(hit, hitm))
    ours, theirs = (
        sorted(
            words[1:] for words in words_of(text.partition("Pareto")[0]) if "Rejects" not in words
        )
        for text in (perfs_part(), perf("c2c", "report", "--stdio").stdout.replace("-nan", "0.0"))
    )
    assert ours == theirs and ["Local", "HITM", ":", "3"] in ours


def test_false_sharing_names_the_variables_and_functions(program):
    limit, counter = program.at["limit"], program.at["counter"]
    # Two threads read the limit, and that is still no reason for it to move.
    (line,) = program.details(
        [(s.L1_STORE, counter, "produce", 101)]
        + [(s.LOCAL_HITM, limit, "consume", tid) for tid in (102, 103)]
    )
    assert (line["sharing"], line["is_guess"], line["binary"]) == ("false", False, "sharer")
    assert [list(variable.values()) for variable in line["variables"]] == [
        ["0x0", "limit", 2, 2, 0, 2, "", "consume_what_has_a_very_long_name"],
        ["0x8", "counter", 0, 0, 1, 1, "produce", ""],
    ]
    text = reperf("c2c", "report").stdout
    assert f"Line 0 at {limit:#x}, in sharer of process 100\nFALSE sharing" in text
    assert re.search(r"^  0x8 +counter +0 +0 +1 +1  produce$", text, re.M)


def test_each_kind_of_sharing_is_told_apart(program):
    hits, misses = program.at["stats"], program.at["stats"] + 8
    store, hitm = (s.L1_STORE, hits, "produce", 101), (s.LOCAL_HITM, hits, "consume", 102)
    beside = (s.LOCAL_HITM, misses, "consume", 102)
    atomic = (s.LOCAL_HITM | s.LOCKED, hits, "produce", 101)
    for samples, verdict, sentence in [
        ([store, hitm], ("true", False), "\nTRUE sharing"),
        ([atomic, hitm], ("true", False), "\nTRUE sharing"),
        ([store, hitm, beside, beside, beside], ("both", False), "\nBOTH: 75% "),
        ([(s.L1_LOAD, *store[1:]), beside], ("false", True), "\nProbably FALSE"),
        # A thread that has moved, and data that belongs to one CPU.
        ([(*store[:3], 102, 0), hitm], ("unknown", False), "\nNo contention between two"),
        ([(*store, 2), hitm], ("unknown", False), "\nNo contention between two"),
    ]:
        (line,) = program.details(samples)
        assert (line["sharing"], line["is_guess"]) == verdict
        assert sentence in reperf("c2c", "report").stdout
    assert program.details([store, beside])[0]["variables"][1]["variable"] == "stats+0x8"
    assert not program.details([store, (s.L1_LOAD, *hitm[1:])])
    assert "no sign of sharing" in reperf("c2c", "report").stdout


def test_processes_share_only_shared_mappings(program):
    def in_two_processes(address):
        samples = [(s.L1_STORE, address(100), "produce", 101)]
        return program.details(samples + [(s.LOCAL_HITM, address(200), "consume", 202)])

    (line,) = in_two_processes(lambda pid: SHARED + pid * 4096 + 72)
    assert (line["sharing"], line["binary"], line["pid"]) == ("true", "queue", None)
    (line,) = in_two_processes(lambda pid: program.at["stats"])
    assert (line["sharing"], line["pid"]) == ("unknown", 200)


def test_lines_are_chosen_by_kind_share_and_size(program):
    hitm, peer = (s.LOCAL_HITM, HEAP, "main", 100), (s.LOAD | s.HIT | s.L3 | s.PEER, HEAP + 128)
    samples = [hitm] * 1000 + [(s.LOCAL_HITM, HEAP + 64, "main", 101), (*peer, "main", 100)]
    assert len(program.details(samples)) == 1 and len(program.details(samples, "--show-all")) == 2
    (line,) = program.details(samples, "--double-cl")
    assert [row["offset"] for row in line["rows"]] == ["0x0", "0x40"]
    (line,) = program.details(samples, arch="aarch64")
    assert line["variables"][0]["contended"] == 1
    assert "Try -d tot" in reperf("c2c", "report", "-d", "rmt").stdout


def test_a_remote_hitm_counts_once_and_memory_has_nodes(program):
    accesses = program.recording()
    skylake = s.LOAD | s.HIT | s.REMOTE | s.HITM | 11 << 33
    for physical in (64, 72, 64, s.NODE_SIZE + 64):
        accesses.access(skylake, HEAP + physical % 128, program.at["main"], 100, physical=physical)
    pathlib.Path("perf.data").write_bytes(accesses.file())
    (line,) = json.loads(reperf("c2c", "report", "--json").stdout)["lines"]
    assert (line["records"], line["remote_hitms"], line["remote_dram"]) == (4, 4, 0)
    assert (line["memory_nodes"], line["physical_lines"]) == ("0-1", 2)


def test_other_recordings_and_wrong_words_are_refused():
    pathlib.Path("perf.data").write_bytes(construct.file(construct.sample(1, 1)))
    assert "reperf c2c record" in refusal("c2c", "report")
    assert "pid, tid, iaddr or dso" in refusal("c2c", "report", "-c", "cpu")
    assert "spiral" in refusal("c2c", "report", "-g", "spiral")


@needs_kernel
@pytest.mark.parametrize("name", ["zen4", "sapphire-rapids"])
def test_record_takes_what_the_report_needs(name):
    machine = Simulated(name)
    machine.reperf("c2c", "record", "-c", 1000, "ls", "/")
    assert all(
        {"ADDR", "CPU", "DATA_SRC", "PHYS_ADDR"} <= set(re.split(r"[ |,]", line))
        for line in reperf("evlist", "-v").stdout.splitlines()
        if "dummy" not in line
    )
    totals = json.loads(reperf("c2c", "report", "--json", "--stats").stdout)["totals"]
    assert totals["l1_hits"] > 0
    assert "cannot sample memory" in Simulated("vm").refusal("c2c", "record", "true")
