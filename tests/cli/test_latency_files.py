"""`latency -i` on constructed recordings, which need no privilege."""

import csv
import io
import json
import pathlib

from construct_traces import Trace, Tracepoint
from harness import *

SOFTIRQS = [Tracepoint("irq:softirq_entry", {"vec": 4}), Tracepoint("irq:softirq_exit", {"vec": 4})]
PAIR = ["latency", "--begin", "irq:softirq_entry", "--end", "irq:softirq_exit", "-i", "trace.data"]


def latency(trace, *words):
    pathlib.Path("trace.data").write_bytes(trace.file())
    return reperf(*PAIR, *words)


def only_row(trace, *words):
    (row,) = json.loads(latency(trace, "--json", *words).stdout)["rows"]
    return row["count"], row["min_ns"], row["max_ns"]


def test_each_cpus_idle_task_has_its_own_pairs():
    trace = Trace(SOFTIRQS)
    for start in range(1_000_000, 101_000_000, 1_000_000):
        for name, cpu, offset in [
            ("softirq_entry", 0, 0),
            ("softirq_entry", 1, 99_000),
            ("softirq_exit", 0, 100_000),
            ("softirq_exit", 1, 199_000),
        ]:
            trace.hit(name, start + offset, pid=0, tid=0, cpu=cpu)
    assert only_row(trace) == (200, 100_000, 100_000)


def test_an_idle_task_does_not_end_another_tasks_pair():
    trace = Trace(SOFTIRQS)
    trace.hit("softirq_entry", 10)
    trace.hit("softirq_entry", 15, pid=-1, tid=-1)
    trace.hit("softirq_exit", 20, pid=0, tid=0)
    trace.hit("softirq_exit", 50)
    assert only_row(trace) == (1, 40, 40)


def lossy(**loss):
    """Three pairs are open at a loss. Only the longest stays on CPU 1."""
    trace = Trace(SOFTIRQS)
    for tid, cpu in [(11, 0), (12, 1), (13, 1)]:
        trace.hit("softirq_entry", 100, tid=tid, cpu=cpu)
    trace.lost(200, 40, cpu=0, **loss)
    for tid, cpu, time in [(11, 1, 300), (12, 0, 400), (13, 1, 9100)]:
        trace.hit("softirq_exit", time, tid=tid, cpu=cpu)
    return trace


def test_a_loss_voids_only_the_pairs_of_its_cpu_and_counts_them():
    assert only_row(lossy()) == (1, 9000, 9000)
    table = json.loads(latency(lossy(), "--json").stdout)
    assert (table["lost_events"], table["voided_pairs"]) == (40, 2)
    assert "Lost events: 40. Voided pairs: 2." in latency(lossy()).stdout
    assert "Voided pairs: 2." in latency(lossy(), "--csv").stderr


def test_a_loss_counts_before_the_record_that_brings_it():
    trace = Trace(SOFTIRQS)
    for start in range(0, 3_000_000, 1000):
        trace.hit("softirq_entry", start + 10)
        trace.hit("softirq_exit", start + 20)
        trace.hit("softirq_entry", start + 30)
        trace.lost(start + 901, 2)
        trace.hit("softirq_exit", start + 900)
    assert only_row(trace) == (3000, 10, 10)


def test_a_loss_in_the_recorder_voids_the_pairs_of_all_cpus():
    table = json.loads(latency(lossy(event_id=0), "--json").stdout)
    assert (table["rows"], table["voided_pairs"]) == ([], 3)


def test_a_vcpu_is_found_by_its_threads_name():
    trace = Trace(SOFTIRQS)
    for tid in (11, 12):
        trace.comm(10, tid, f"CPU {tid - 11}/KVM")
    for tid in (11, 12, 13):
        trace.hit("softirq_entry", 100 * tid, tid=tid)
        trace.hit("softirq_exit", 101 * tid, tid=tid)
    assert only_row(trace, "--vcpu", "1") == (1, 12, 12)


def test_a_name_is_never_a_formula_in_csv():
    trace = Trace(SOFTIRQS)
    trace.comm(10, 10, "=1+1")
    trace.hit("softirq_entry", 10)
    trace.hit("softirq_exit", 20)
    (row,) = csv.DictReader(io.StringIO(latency(trace, "--csv", "--by", "process").stdout))
    assert row["owner"] == "'=1+1"


def test_stacks_need_recorded_call_chains():
    pathlib.Path("trace.data").write_bytes(lossy().file())
    for words in (["-g"], ["-o", "stacks.folded"]):
        message = refusal(*PAIR, *words)
        assert "no call chains for 'irq:softirq_entry'" in message and "record -g" in message
    assert os.listdir() == ["trace.data"]
