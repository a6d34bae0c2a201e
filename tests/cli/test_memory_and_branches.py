"""Memory accesses, data addresses and branches: `mem`, and the modes of `report` and `script`."""

import json
import random

import construct
import construct_details as details
import pytest
from construct_details import Access, Branch, branch_sample, source
from harness import *
from simulated import Simulated
from terminal import in_terminal

BASE, HEAP, KERNEL = 0x5000_0000, 0x6000_0000, 0xFFFF_FFFF_8100_0000
L1_HIT = source(lvl=0xA, lvl_num=1, snoop=2, tlb=0x1A, blk=1)
REMOTE_HITM = source(lvl=2, lvl_num=11, remote=1, hops=2, snoop=16, lock=2, tlb=0x24, blk=6)


class Program:
    """tests/workloads/accesses.c, and its symbols' addresses when it is loaded at BASE."""

    def __init__(self, path, *flags):
        needs_program("gcc")
        self.path = path
        run("gcc", "-g", "-fPIE", "-pie", *flags, ROOT / "tests/workloads/accesses.c", "-o", path)
        for address, name in re.findall(r"^(\w+) \w (\w+)$", run("nm", path).stdout, re.M):
            setattr(self, name, BASE + int(address, 16))

    def write(self, attribute, samples):
        records = details.loaded(self.path, BASE)
        records += details.mapping(HEAP, 4096, "[heap]", HEAP)
        records += construct.kernel_mapping(KERNEL, 4096)
        pathlib.Path("perf.data").write_bytes(
            construct.file(records + b"".join(samples), attribute)
        )

    def write_accesses(self, accesses):
        samples = (access.sample(time) for time, access in enumerate(accesses, 1))
        self.write(details.attr(details.ACCESS), samples)

    def write_branches(self, stacks, chain=None):
        fields = details.HEAD | details.BRANCH_STACK | (details.CALLCHAIN if chain else 0)
        samples = (branch_sample(n, self.leaf + 8, each, chain) for n, each in enumerate(stacks, 1))
        self.write(details.attr(fields, details.ANY_BRANCH, kind=0, config=0), samples)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("accesses") / "accesses")


def cells(text):
    """A report's rows, which were printed with tabs between their cells."""
    lines = [line for line in text.splitlines() if line and line[0] != "#"]
    return [[cell.strip() for cell in line.split("\t")] for line in lines if "\t" in line]


def rows(*words, tool=reperf):
    return cells(tool("report", "--stdio", "-t", "\t", *words).stdout)


def line_of(text):
    lines = (ROOT / "tests/workloads/accesses.c").read_text().splitlines()
    return f"accesses.c:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def public_recording(name):
    return ["-f", "-i", lab_recording(f"../public/{name}.data")]


def test_accesses_are_weighed_by_latency_and_named(program):
    far = 5 * 65536 + 72
    program.write_accesses(
        [Access(program.leaf + 4, program.zeroed + far, L1_HIT, (10, 3, 7), 6, 0x1234000)] * 2
        + [
            Access(program.middle, program.constants + 8, REMOTE_HITM, (79, 5, 0), 0, 0, 2 << 20),
            Access(program.main, HEAP + 16, source(op=4, lvl=0xC), (0, 0, 0), 0x55_0000_0021),
        ]
    )
    text = reperf("mem", "report", "-x", "\t").stdout
    assert "# Total weight : 100\n# Sort order   : local_weight,mem,sym,dso,symbol_daddr," in text
    assert ["|".join(row) for row in cells(text)] == [
        "79.00%|1|79|Remote node, same socket Any cache hit|[.] middle|accesses|[.] constants+0x8"
        "|accesses|HitM|Walker miss|Yes|Data Addr|5|0",
        f"20.00%|2|10|L1 hit|[.] leaf|accesses|[.] zeroed+{far:#x}|accesses|None|L1 or L2 hit|No"
        "|N/A|3|7",
        "1.00%|1|0|L1 miss|[.] main|accesses|[.] 0x0000000060000010|[heap]|N/A|N/A|No|N/A|0|0",
    ]
    keys = "op,variable,dcacheline,symoff,weight,ins_lat,retire_lat,phys_daddr,data_page_size"
    assert ["|".join(row) for row in rows("--mem-mode", "-s", f"{keys},transaction")[1:]] == [
        f"20.00%|LOAD|[.] zeroed|[.] zeroed+{far - 8:#x}|[.] leaf+0x4|20|6|14"
        "|[.] 0x0000000001234000|4K|TX SYNC",
        "1.00%|STORE|[.] [heap]|[.] 0x0000000060000000|[.] main+0x0|0|0|0|[.] 0000000000000000|4K"
        "|EL CON NEITHER :55",
    ]
    assert rows("-s", "variable")[0] == ["50.00%", "[.] zeroed"]
    assert rows("-s", "dso,weight1,weight3") == [["100.00%", "accesses", "24.8", "3.5"]]
    stores = reperf("mem", "-t", "store", "-p", "report", "--data-page-size").stdout
    assert ": mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked,phys_daddr,data_page_size\n" in stores
    report = json.loads(reperf("mem", "report", "--json", "-s", "symbol_daddr,weight").stdout)
    assert report["events"][0]["rows"][1] == {
        "samples": 2,
        "period": 20,
        "percent": 20,
        "symbol_daddr": f"zeroed+{far:#x}",
        "weight": 20,
    }

    assert reperf("mem", "-D", "-x,", "report", "-p").stdout.splitlines()[1] == (
        f"77,77,{program.leaf + 4:#x},{program.zeroed + far:#x},0x0000000001234000,10,{L1_HIT:#x},"
        f"{program.path}:leaf"
    )
    assert reperf("script", "-F", "addr_sym,retire_lat,data_page_size").stdout.split()[:4] == [
        f"zeroed+{far:#x}",
        f"({program.path})",
        "7",
        "4K",
    ]
    sample = json.loads(reperf("script", "--json").stdout.splitlines()[2])
    assert (sample["data"]["symbol"], sample["data"]["offset"]) == ("constants", 8)
    assert (sample["data_src"]["snoop"], sample["weight"], sample["ins_lat"]) == ("HitM", 79, 5)
    assert sample["data_page_size"] == 2 << 20
    assert_same_script("-F", "addr,weight,ins_lat,ip,sym,phys_addr,data_page_size,code_page_size")


def test_levels_have_the_names_of_the_newest_perf(program):
    names = {
        source(lvl=1): "N/A",
        source(lvl=4): "N/A",
        source(lvl=0x2C): "L1 or L2 miss",
        source(lvl=0x102, lvl_num=15, remote=1): "Remote RAM (1 hop) hit",
        source(lvl=0x12, lvl_num=12): "LFB/MAB hit",
        source(lvl=2, lvl_num=5): "L2 MHB hit",
        source(lvl=1, lvl_num=3): "L3",
        source(lvl=2, lvl_num=13, remote=1, hops=1): "Remote core, same node RAM hit",
        2**64
        - 1: "L1 or LFB/MAB or L2 or L3 or Local RAM or Remote RAM (1 hop) or Remote RAM (2 "
        "hops) or Remote Cache (1 hop) or Remote Cache (2 hops) or I/O or Uncached hit",
    }
    program.write_accesses(Access(program.leaf, 0, bits) for bits in names)
    text = reperf("script", "-F", "data_src").stdout
    assert re.findall(r"\|LVL ([^|]*)", text) == list(names.values())


def test_kernel_data_is_named_unless_only_its_section_is_listed(program):
    listed = {0: "T _text", 0x2000: "D jiffies", 0x2008: "B __bss_start", 0x3000: "B _end"}
    pathlib.Path("kallsyms").write_text(
        "".join(f"{KERNEL + offset:x} {name}\n" for offset, name in listed.items())
    )
    addresses = {KERNEL + 0x2004: 3, KERNEL + 0x2100: 2, program.zeroed: 1}
    program.write_accesses(Access(KERNEL, at, 0, (cost, 0, 0)) for at, cost in addresses.items())
    found = rows("--mem-mode", "--kallsyms", "kallsyms", "-s", "symbol_daddr,dso_daddr")
    assert [row[1:] for row in found] == [
        ["[k] jiffies+0x4", "[kernel.kallsyms]"],
        [f"[k] {KERNEL + 0x2100:#x}", "[kernel.kallsyms]"],
        ["[.] zeroed+0x0", "accesses"],
    ]


def test_the_first_piece_of_the_heap_is_told_from_other_memory(program):
    starts = [BASE + (16 << 20), BASE + (32 << 20), BASE << 8]
    records = [details.mapping(start, 4096, "//anon", start) for start in starts]
    records += [Access(program.leaf, start).sample(1) for start in starts]
    program.write(details.attr(details.ACCESS), records)
    assert (
        reperf("script", "-F", "addr_sym").stdout.split()[1::2] == ["([heap])"] + ["(//anon)"] * 2
    )


@needs_events
@pytest.mark.parametrize("flags", [["-static", "-no-pie"], []], ids=["static", "pie"])
def test_page_faults_name_their_variables(flags):
    program = Program(pathlib.Path("accesses").resolve(), *flags)
    reperf("mem", "record", "-e", "page-faults", "-c", "1", program.path)
    program.path.unlink()
    found = samples_by("variable,dso_daddr,sym")
    assert found["initialised", "accesses", "touch"] == found["zeroed", "accesses", "touch"] == 8
    assert found["[anon]", "anon", "touch"] >= 1
    assert found["[stack]", "[stack]", "touch"] >= 1
    assert sum(count for row, count in found.items() if row[0] == "[heap]") >= 8
    if kernel.counts_in_kernel():
        assert "filled_by_kernel" in {variable for variable, _, _ in found}
    assert samples_by("symbol_daddr")["zeroed+0x70008"] == 1
    text = reperf("script", "-F", "addr,ip,sym,symoff,dso").stdout
    assert re.search(rf" zeroed\+0x70008 \({program.path}\) +\w+ touch\+", text)


def test_each_branch_counts(program):
    call = Branch(program.middle + 20, program.leaf, cycles=3, kind=4)
    back = Branch(program.leaf + 24, program.middle + 24, marks=1, cycles=9, kind=6 | 3 << 4)
    abort = Branch(program.main + 4, program.middle, marks=14, kind=15 | 3 << 6)
    program.write_branches([[call, back, call, Branch(0x555, 0x556, 0)], [], [call, abort]])
    assert rows() == rows("-b") and rows()[0] == [
        *("50.00%", "accesses", "accesses", "[.] middle", "[.] leaf", "3")
    ]
    assert rows("-U")[0][0] == "60.00%"
    for words in (["--no-branch-stack"], ["--sort", "comm,dso,sym"]):
        assert rows("-n", *words) == [["100.00%", "3", "accesses", "accesses", "[.] leaf"]]
    assert json.loads(reperf("report", "--json").stdout)["events"][0]["samples"] == 3
    assert rows("--sort", "+branch_type")[0][-3:] == ["[.] leaf", "3", "CALL"]
    assert ["16.67%", "Y", "RET"] in rows("--sort", "mispredict,branch_type")
    keys = "dso_from,dso_to,addr_from,addr_to,abort,in_tx,cycles"
    ours, theirs = (sorted(rows("-b", "-s", keys, tool=tool)) for tool in (reperf, perf))
    # perf marks what is not mapped as the hypervisor's.
    assert str(ours) == str(theirs).replace("[H]", "[.]") and len(ours) == 4
    assert rows("-s", "srcline_from,srcline_to")[0][1:] == [
        line_of("long middle("),
        line_of("long leaf("),
    ]
    for fields in ("brstack", "brstacksym", "brstacksym,dso"):
        assert_same_script("-F", fields)
    offsets = f" {call.source - BASE:#x}/{call.target - BASE:#x}/P/-/-/3/CALL "
    assert reperf("script", "-F", "brstackoff").stdout.startswith(offsets)
    branch = json.loads(reperf("script", "--json").stdout.splitlines()[0])["branches"][1]
    assert [branch.pop(end)["symbol"] for end in ("from", "to")] == ["leaf", "middle"]
    assert branch == {
        "mispredicted": True,
        "cycles": 9,
        "type": "RET",
        "speculation": "SPEC_CORRECT_PATH",
    }


def test_the_history_shows_a_loop_once_and_then_the_callers(program):
    call, back = Branch(program.middle + 20, program.leaf), Branch(program.leaf + 24, program.touch)
    chain = [construct.USER, program.leaf + 8, program.middle + 25, program.main + 1]
    program.write_branches([[call, back] * turns + [Branch(0, 0)] for turns in (1, 3)], chain)
    leaf, middle, touch, main = (
        f"{name} {line_of(f' {name}(' + first)}"
        for name, first in [("leaf", "long"), ("middle", "long"), ("touch", "v"), ("main", "v")]
    )
    text = reperf("report", "--branch-history", "-q", "-g", "folded").stdout
    assert text.split("\n")[0].split() == ["100.00%", leaf[5:], "[.]", "leaf", "accesses"]
    assert text.split("\n")[1] == f"100.00% {leaf};{leaf};{middle};{touch};{leaf};{main}"

    missed = call._replace(marks=1, cycles=7)
    program.write_branches([[call._replace(cycles=2), back]] * 3 + [[missed, back]])
    tree = reperf("report", "--branch-history", "-q").stdout.split("\n")
    assert [line.strip() for line in tree[3:6]] == [
        leaf,
        f"{middle} (predicted:75.0% cycles:3)",
        touch,
    ]


def test_fields_divide_the_weight_of_accesses(program):
    from_ram = source(op=4, lvl=0x82, snoop=16, tlb=0x14)
    program.write_accesses(
        [
            Access(program.leaf, HEAP, L1_HIT, (30, 2, 0)),
            Access(program.leaf, HEAP, from_ram, (10, 5, 0)),
            Access(program.main, HEAP, L1_HIT, (60, 0, 0)),
        ]
    )
    fields = "overhead,op,cache,memory,snoop,dtlb,ins_lat,sym"
    text = reperf("mem", "report", "-F", fields, "-w", "0,0,0,0,0,0,0,6").stdout
    title, heading, _, _, _, leaf = text.rstrip().splitlines()[-6:]
    assert title.startswith("#           --- Mem Op ---  --- Cache ----  --- Memory ---")
    assert (
        heading.split()[2:]
        == "Load Store L1 Other RAM Other HitM Other L?-Hit Miss Weight2 Symbol".split()
    )
    assert (
        leaf.split()
        == "40.00% 30.0% 10.0% 30.0% 10.0% 10.0% 30.0% 10.0% 30.0% 30.0% 10.0% 3.5 [.] le".split()
    )
    report = json.loads(reperf("mem", "report", "--json", "-H", "-s", "dso,sym,cache").stdout)
    (binary,) = report["events"][0]["rows"]
    assert binary["cache_percent"] == {"L1": 90, "Other": 10} and len(binary["rows"]) == 2


def test_blocks_have_the_cycles_of_the_branches_that_end_them(program):
    leaf, middle = program.leaf, program.middle
    stack = [
        Branch(middle + 8, leaf, cycles=1500),
        Branch(leaf, middle, marks=9, cycles=4),
        Branch(program.main, leaf, cycles=50),
    ]
    program.write_branches([stack, stack])
    first, second = line_of("long middle("), line_of("long leaf(")
    assert rows("--total-cycles") == [
        ["99.73%", "3.0K", "99.73%", "1.5K", f"[{first} -> {first}]", "accesses"],
        ["0.27%", "8", "0.27%", "4", f"[{second} -> {second}]", "accesses"],
    ]
    assert ["33.33%", "[.] leaf", "0.25"] in rows("-s", "symbol_from,ipc_lbr")
    outcomes = ",".join(f"callchain_branch_{name}" for name in ("predicted", "abort", "cycles"))
    assert rows("-s", f"sym,{outcomes}") == [["100.00%", "[.] leaf", "66.7%", "2", "518"]]
    assert "Leave out --sort" in refusal("report", "--total-cycles", "-s", "sym")


def test_the_browser_shows_branches_and_accesses(program):
    program.write_branches([[Branch(program.middle, program.leaf, cycles=3)] * 2])
    with in_terminal("report") as terminal:
        assert re.search(r"100.00% +2 .*middle +\[.\] leaf +3", terminal.expect("Target Symbol"))
    os.unlink("tmux")
    program.write_accesses(Access(program.leaf, program.zeroed, 0, (n, 0, 0)) for n in (4, 7))
    with in_terminal("mem", "report", "--tui", "--sort", "variable,weight1") as terminal:
        assert re.search(r"100.00% +2 +\[.\] zeroed +5.5", terminal.expect("Weight1"))


def test_reports_do_not_depend_on_the_workers(program):
    choose = random.Random(1)
    code = [program.leaf, program.middle, program.touch, program.main, KERNEL, 0x555]
    data = [program.zeroed, program.initialised, HEAP, KERNEL, 0]

    def near(addresses):
        return choose.choice(addresses) + choose.randrange(4)

    def check(*words):
        one, many = (reperf("report", "--stdio", *words, "--jobs", n).stdout for n in (1, 4))
        assert one == many and one.count("%") > 20

    accesses = [Access(near(code), near(data), L1_HIT, (near([9]), 0, 0)) for _ in range(600)]
    program.write_accesses(accesses * 40)
    check("--mem-mode")
    stacks = [[Branch(near(code), near(code), 2, near([0]))] * 32 for _ in range(100)]
    program.write_branches(choose.choices(stacks, k=3000))
    check("-b")
    check("--branch-history")


def test_real_loads_are_reported_as_by_perf():
    words = [
        "mem",
        "report",
        "--stdio",
        "-x",
        "\t",
        *public_recording("quipper-weight-struct-5.17"),
    ]
    ours, theirs = (sorted(cells(tool(*words).stdout)) for tool in (reperf, perf))
    assert len(ours) == len(theirs) == 14
    for our, their in zip(ours, theirs):
        # perf 6.1 names a level twice, and never finds the user's data that the kernel accessed.
        their[3] = their[3].partition(" or ")[2]
        if our[4].startswith("[k]") and our[6].startswith("[.]"):
            their[6:8] = [their[6].replace("[k]", "[.]"), our[7]]
        assert our[: len(their)] == their


@pytest.mark.parametrize(
    "name, entries, mispredicted",
    [
        ("quipper-branch-3.8", 30656, 1906),
        ("quipper-callgraph-and-branch-3.4", 14768, 880),
        ("quipper-branch-spec-5.19", 128, 9),
        ("autofdo-lbr-6.8", 2320, 28),
        ("quipper-branch-4.14", 416, 21),
    ],
)
def test_real_branches_are_counted_as_by_perf(name, entries, mispredicted):
    recording = public_recording(name)
    found = samples_by("mispredict", *recording)
    assert (found.total(), found["Y"]) == (entries, mispredicted)
    assert rows(*recording) == rows("-b", *recording)
    if name == "autofdo-lbr-6.8":  # perf 6.1 cannot read it.
        return
    keys = "dso_from,dso_to,cycles"
    theirs = samples_by(keys, "-w", "0,0,40,40", *recording, tool=perf)
    # perf prints the cycles as a signed number.
    assert samples_by(keys, *recording) == {
        (*binaries, str(int(cycles) % 65536) if cycles != "-" else cycles): count
        for (*binaries, cycles), count in theirs.items()
    }


def test_samples_made_from_a_hardware_trace_have_branches():
    recording = public_recording("quipper-aarch64-branch-hw-index-5.15")
    assert "# Event count (approx.): 116\n" in reperf("report", *recording).stdout
    assert len(reperf("script", "-F", "brstack", *recording).stdout.split()) == 116


@needs_events
@pytest.mark.parametrize(
    "name, words, events",
    [
        ("zen4", "", {("ibs_op", 0, 0)}),
        ("sapphire-rapids", "-t store", {("cpu", 0x2CD, 0)}),
        ("sapphire-rapids", "-e ldlat-loads --ldlat 99 -U", {("cpu", 0x1CD, 99)}),
        (
            "alder-lake",
            "--data-page-size -- -c 1000",
            {("cpu_core", 0x1CD, 30), ("cpu_core", 0x2CD, 0)}
            | {("cpu_atom", 0x5D0, 30), ("cpu_atom", 0x6D0, 0)},
        ),
    ],
)
def test_each_processor_records_its_own_memory_events(name, words, events, program):
    machine = Simulated(name)
    machine.reperf("mem", "record", *words.split(), program.path)
    opened = {(event.pmu, event.code, event.config1) for event in machine.opened()}
    assert {event for event in opened if event[1] != 0x8203} == events
    assert any("L1 hit" in row for row in cells(reperf("mem", "report", "-x", "\t").stdout))


@needs_events
def test_top_shows_branches():
    machine = Simulated("sapphire-rapids")
    text = machine.reperf("top", "-b", "--stdio", "--", SPLIT, 100).stdout
    assert re.search(r"Source Symbol +Target Symbol.*\n +[\d.]+% ", text)


def test_what_cannot_be_recorded_or_shown_is_refused(program):
    for name, words, cause in [
        ("vm", "true", "PEBS"),
        ("neoverse", "-e list", "page-faults"),
        ("zen4", "-t load true", "cannot choose loads or stores"),
        ("zen4", "--ldlat 200 true", "Leave out --ldlat"),
        ("sapphire-rapids", "-t store --ldlat 9 true", "only stores"),
        ("sapphire-rapids", "-e page-faults --ldlat 9 true", "names only others"),
    ]:
        assert cause in Simulated(name).refusal("mem", "record", *words.split())
    assert not os.path.exists("perf.data")
    listed = Simulated("alder-lake").reperf("mem", "record", "-e", "list").stdout
    assert "ldlat-stores : available as cpu_atom/mem-stores/P\n" in listed

    program.write_branches([[]])
    for words, fix in [
        ("mem report", "reperf mem record"),
        ("mem -t lod report", "Did you mean 'load'?"),
        ("mem -i x record true", "no option --input"),
        ("mem record -p 123", "--pid"),
        ("report -s symbol_daddr", "Record again with -d"),
        ("report -b --mem-mode", "on its own"),
        ("report --no-branch-stack -s cycles", "Leave out --no-branch-stack"),
        ("report --branch-history --children", "Leave out --children"),
    ]:
        assert fix in refusal(*words.split())
    program.write_accesses([])
    assert "Record again with -b" in refusal("report", "--branch-history")
