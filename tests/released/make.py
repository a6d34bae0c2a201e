"""Keeps what a release writes, and how it reads that: make.py RELEASED_PROGRAM FOLDER

Run it once for each release, on x86-64, after `./dev lab short`. The program records inside QEMU,
so that the files hold nothing of this machine. tests/cli/test_promises.py reads them.
"""

import lzma
import pathlib
import shutil
import subprocess
import sys
import tempfile

import stored

HERE = pathlib.Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "lab"))
from guest import BUILD, X86, Guest, boot  # noqa: E402

# Few samples, so that the results can be read.
RECORD = "reperf record -q -c 12000000"
USER = f"{RECORD} -e cpu-clock:u"
SUBJECT = "/released/subject"
SCRIPT = f"""
set -e
mkdir -p /released stored/root/released; cd stored; export HOME=$PWD/home; mkdir home
cp /bin/subject /released; cp /bin/subject root/released
{RECORD} -o plain.data {SUBJECT}
{RECORD} -g -o callchains.data {SUBJECT}
{USER} --call-graph dwarf,512 -o dwarf.data {SUBJECT}
{USER} --call-graph dwarf,512 -z -o compressed.data {SUBJECT}
{USER} -g -o - {SUBJECT} >stream.data
reperf record -q -e syscalls:sys_enter_getpgid,syscalls:sys_exit_getpgid,sched:sched_process_exit \\
  -o tracepoints.data {SUBJECT} calls
reperf stat record -e task-clock,page-faults,syscalls:sys_enter_getpgid -o counts.data {SUBJECT} calls
{USER} -k mono -o jit.data {SUBJECT} jit; cp /released/jit-*.dump root/released
reperf inject --jit -i jit.data -o jit-injected.data
reperf archive -i jit.data -o archive-jit.data
reperf inject -b -i stream.data -o injected.data
reperf archive -i compressed.data -o archive.data
reperf kvm -o kvm.data stat record -N vmm 2 3

{SUBJECT} forever & subject=$!; sleep 1
SLOW="reperf record -q -e cpu-clock:u -c 150000000 -p $subject"
$SLOW -o killed.data & recorder=$!
sleep 4; kill -KILL $recorder
$SLOW --switch-output=1s -o part sleep 2.5
kill $subject
number=0; for part in part.*; do number=$((number + 1)); mv $part part-$number.data; done
rm -rf home/.cache
"""

STACKS = "script -F comm,pid,tid,time,period,event,ip,sym,symoff,dso"
TOTALS = "report --json -g none --no-children --sort comm,dso,sym"
SAMPLES = [STACKS, TOTALS, "evlist -v"]
# The commands whose results are kept, by recording. Others get SAMPLES.
QUESTIONS = {
    "plain": ["script --json", "report --stdio -n", "evlist -v", "buildid-list"],
    "callchains": [*SAMPLES, "export --format folded -o -"],
    "dwarf": [*SAMPLES, "report --json -g none --no-children --sort srcline"],
    "tracepoints": [
        "script",
        "script --json",
        "latency --begin syscalls:sys_enter_getpgid --end syscalls:sys_exit_getpgid --field pid --json",
    ],
    "injected": [*SAMPLES, "buildid-list"],
}
# These need a file that no build id finds in the cache: the program, or its jitdump.
NEED_FILES = ["stream", "killed", "jit"]
COMMANDS = (
    "stat,stat record,stat report,record,report,script,export,top,annotate,diff,latency,evlist,"
    "buildid-list,buildid-cache,archive,inject,list,test,kvm,kvm record,kvm report,kvm stat record,"
    "kvm stat report,kvm stat live"
).split(",")


def build_subject(directory: pathlib.Path) -> pathlib.Path:
    flags = "-O0 -g -static -nostdlib -fno-stack-protector -Wl,--build-id,-z,noseparate-code"
    command = ["gcc", *flags.split(), f"-ffile-prefix-map={HERE}=/released", "subject.c"]
    subprocess.run([*command, "-o", directory / "subject"], check=True, cwd=HERE)
    return directory / "subject"


def keep_used_kernel_symbols(guest: Guest) -> None:
    """All of kallsyms would be ten times the size of the rest."""
    guest.run(
        """set -e; cd stored
        for name in plain callchains tracepoints kvm; do
          HOME=/root reperf script -i $name.data -F ip,sym
        done | awk '{ print $2 }' >../used; echo _text _stext _etext | xargs -n 1 >>../used
        awk 'NR == FNR { used[$1]; next } $3 in used' ../used /proc/kallsyms >kallsyms
        HOME=$PWD/home reperf archive -i callchains.data --kallsyms kallsyms -o archive-kernel.data
        rm -rf home/.cache; tar -cf ../stored.tar ."""
    )


def record(program: pathlib.Path) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        programs = [program, build_subject(pathlib.Path(directory)), BUILD / "tests/vmm"]
        with boot(X86, "-smp 2", modules=("kvm_amd",), programs=programs) as guest:
            guest.run(SCRIPT)
            keep_used_kernel_symbols(guest)
            return guest.fetch("stored.tar")


def commands_for(name: str) -> list[str]:
    if name == "counts":
        return ["stat report -i counts.data"]
    if name == "kvm":
        report = "kvm -i kvm.data stat report --json --by vcpu"
        return [f"{report} --event={event}" for event in ("vmexit", "mmio", "ioport")]
    commands = []
    for question in QUESTIONS.get(name, SAMPLES):
        if question.startswith(("script", "report", "export")) and "archive" not in name:
            question += " --kallsyms kallsyms" + (" --symfs root" if name in NEED_FILES else "")
        commands.append(
            question + (" -i - < stream.data" if name == "stream" else f" -i {name}.data")
        )
    return commands


def keep_results(program: pathlib.Path, release: pathlib.Path) -> None:
    shutil.rmtree(release / "results", ignore_errors=True)
    (release / "results").mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        directory = pathlib.Path(scratch)
        stored.unpack(release, directory)
        questions = {path.stem: commands_for(path.stem) for path in directory.glob("*.data")}
        for name, commands in (questions | {"cache": ["buildid-cache --list"]}).items():
            (release / f"results/{name}.txt").write_text(
                "".join(
                    f"{stored.PROMPT}{command}\n"
                    + stored.ask(program, command, directory, stored.home_for(name))
                    for command in commands
                )
            )


def keep_options(program: pathlib.Path, release: pathlib.Path) -> None:
    with (release / "options.txt").open("w") as out:
        for command in COMMANDS:
            text = subprocess.check_output([program, *command.split(), "--help"], text=True)
            print(f"{command}:", *stored.options_in(text), file=out)


def main(program: pathlib.Path, release: pathlib.Path) -> None:
    contents = record(program)
    # Neither this machine's paths nor another project's program may be kept.
    for unwanted in (bytes(HERE.parents[1]), bytes(program.parent), b"BusyBox", b"GLIBC_"):
        assert unwanted not in contents, unwanted
    release.mkdir(parents=True, exist_ok=True)
    (release / "stored.tar.xz").write_bytes(lzma.compress(contents))
    keep_results(program, release)
    keep_options(program, release)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]).resolve(), pathlib.Path(sys.argv[2]))
