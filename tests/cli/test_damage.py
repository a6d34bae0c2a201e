import os
import pathlib
import random
import struct
import time

import construct as c
import pytest
from harness import *


def capped(*words, status=None):
    """Runs reperf in 4 GiB of address space, unless a sanitizer needs more."""
    cap = [] if SANITIZERS else ["prlimit", f"--as={4 << 30}"]
    result = run(*cap, REPERF, *words, status=status)
    assert result.returncode in (0, 1) and "out of memory" not in result.stderr
    return result


def save(data):
    pathlib.Path("perf.data").write_bytes(data)


@pytest.fixture
def whole():
    """A recording, where its records start, and where each of its samples ends."""
    reperf("record", "-g", "-e", "cpu-clock", SPLIT, 50)
    data = pathlib.Path("perf.data").read_bytes()
    start, size = struct.unpack_from("QQ", data, 40)
    ends, at = [], start
    while at < start + size:
        kind, _, length = struct.unpack_from("IHH", data, at)
        at += length
        ends += [at] if kind == 9 else []
    return data, start, ends


@needs_events
def test_a_cut_file_gives_every_whole_record_and_one_warning(whole):
    data, start, ends = whole
    for length in [
        start,
        ends[0] - 1,
        ends[0],
        ends[100] + 3,
        ends[-1],
        len(data) - 300,
        len(data) - 1,
    ]:
        save(data[:length])
        result = reperf("script", "-G")
        assert result.stdout.count("\n") == sum(end <= length for end in ends)
        assert result.stderr.count("Missing: ") == 1
    save(data[: ends[-1]])
    assert "build ids" in reperf("report").stderr
    # The inodes show that these are the recorded files, and so that this is the recorded kernel.
    cut = samples_by("dso,sym")
    save(data)
    assert cut == samples_by("dso,sym")


@needs_root
@pytest.mark.parametrize("options", ["", "-z"])
def test_a_killed_recorders_file_is_read(options):
    with started(SPLIT, 20_000) as target:
        with started(
            *PERF,
            "record",
            *"--no-bpf-event -e cpu-clock -g -m 8 -o perf.data".split(),
            *options.split(),
            "-p",
            target.pid,
        ):
            deadline = time.monotonic() + 20
            while not (os.path.exists("perf.data") and os.path.getsize("perf.data") > 20_000):
                assert time.monotonic() < deadline
                time.sleep(0.02)
            assert "still being written" in reperf("report").stderr
    assert warnings_in(reperf("report")).count("\n") == 1
    assert samples_by("sym")["example::sixty"] > 50


def test_a_cut_stream_and_a_cut_compressed_record():
    for data in (
        c.stream(c.sample(1, 1) + c.sample(2, 2))[:-5],
        c.file(c.record(81, c.zstd_raw((c.sample(1, 1) + c.sample(2, 2))[:-5]))),
    ):
        save(data)
        result = reperf("script", "-F", "tid")
        assert result.stdout.split() == ["77"] and "is incomplete" in result.stderr


@pytest.mark.parametrize(
    "corrupt, used",
    [
        (struct.pack("<IHH", 9, 0, 0), 1),
        (struct.pack("<IHH", 9, 0, 60000), 1),
        (c.record(81, b"not zstd"), 1),
        (c.record(83, struct.pack("<Q", 2**60)), 1),
        (c.record(9, bytes(8)), 2),
        (c.record(10, bytes(24)), 2),
        (c.record(9, struct.pack("<QiiQQQ", 1, 77, 77, 1, 1, 2**61)), 3),
    ],
)
def test_corruption_is_reported_with_its_offset(corrupt, used):
    before = c.file(c.sample(1, 1))
    save(c.file(c.sample(1, 1) + corrupt + c.sample(2, 2)))
    result = capped("script", "-F", "tid", status=1)
    assert result.stdout.split() == ["77"] * used and f"offset {len(before):#x}" in result.stderr


@pytest.mark.parametrize(
    "offset, value, message",
    [
        (16, 2**40, "impossible size"),
        (32, 2**40, "more than 65536 events"),
        (24, 2**63, "table of events"),
        (40, 2**62, "records should start"),
        (104 + 128 + 8, 2**40, "event ids"),
        (48, 2**63, "is incomplete"),
    ],
)
def test_false_lengths_in_the_header_allocate_nothing(offset, value, message):
    data = bytearray(c.file(c.sample(1, 1)))
    struct.pack_into("<Q", data, offset, value)
    save(data)
    assert message in capped("report").stderr


def test_false_lengths_after_records_allocate_nothing():
    save(c.stream(c.record(66, struct.pack("<II", 2**32 - 8, 0))))
    assert "tracing data claims" in capped("report", status=1).stderr
    save(c.stream(c.sample(1, 1) + c.record(71, struct.pack("<Q32x", 2**63))))
    assert "is incomplete" in capped("report", status=0).stderr


def test_a_decompression_bomb_is_refused():
    # Runs of 0x78 read as large records of an unknown type.
    save(
        c.file(
            c.record(81, c.zstd_raw(b"")) + c.record(81, c.zstd_run(0x78, 2**17) * 1000) * 1000
        )
    )
    assert "expands more than 4096-fold" in capped("report", status=1).stderr


@needs_events
def test_random_damage_never_crashes(whole):
    data, start, ends = whole
    chance = random.Random(1)
    for _ in range(40):
        damaged = bytearray(data)
        for _ in range(chance.randrange(1, 6)):
            at = (
                chance.choice(
                    [chance.randrange(start + 1000), chance.randrange(ends[-1], len(data) - 8)]
                )
                // 4
                * 4
            )
            damaged[at : at + 4] = chance.choice([bytes(4), b"\xff" * 4, chance.randbytes(4)])
        save(damaged)
        capped(
            *chance.choice(
                [["report", "--header"], ["script", "--show-mmap-events"], ["report", "-D"]]
            )
        )


def test_reading_stops_after_many_corrupt_records():
    good, short = c.sample(1, 0x1000), c.record(9, bytes(8), 2)
    pathlib.Path("perf.data").write_bytes(c.file(good + short * 20000 + good))
    result = reperf("script", "-F", "tid", status=1)
    assert (
        result.stdout.split() == ["77"] and "more than 10000 records are corrupt" in result.stderr
    )


def test_the_first_damage_is_named_with_its_type_of_record():
    before = c.file(c.sample(1, 1))
    shortened = bytearray(c.mapping(0x1000, 0x1000, "/bin/true"))
    struct.pack_into("<H", shortened, 6, 16)
    save(c.file(c.sample(1, 1) + shortened + c.sample(2, 2)))
    message = reperf("script", status=1).stderr
    assert f"corrupt at offset {len(before):#x}: in MMAP2 (10), " in message
    assert f"Reading ended at offset {len(before) + 16:#x}: " in message
