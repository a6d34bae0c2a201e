"""Each option that the newest perf shows is either offered or refused by name."""

from harness import *

COMMANDS = (
    "record report script stat top annotate diff list evlist buildid-list buildid-cache inject kvm"
)


def options_in(text):
    """The long name of each option in a help text, or else its letter."""
    rows = re.findall(r"^ {2,8}(?:-(\w)\b(?:, )?)?(?:--([\w-]+))?", text, re.M)
    return {name or letter: letter for letter, name in rows if name or letter}


def positive(name):
    return name.removeprefix("no-")


def test_no_option_is_unknown():
    lacking = dict(re.findall(r"^\| `(.*)` \| `(.*)` \|", reperf("help", "--lacking").stdout, re.M))
    offered = refused = 0
    wrong = []
    for command in COMMANDS.split():
        ours = options_in(reperf(command, "-h").stdout)
        names = {positive(name): letter for name, letter in ours.items()}
        refusals = {positive(word.lstrip("-")) for word in lacking.get(command, "").split()}
        theirs = options_in(newest_perf(command, "-h", status=None).stderr)
        assert theirs
        for name, letter in theirs.items():
            # Hardware trace is refused, and --no-itrace only silences the remark on it.
            is_offered = name != "itrace" and (positive(name) in names or name in ours.values())
            is_refused = positive(name) in refusals
            if is_offered == is_refused or (is_offered and letter and letter not in ours.values()):
                wrong.append(f"{command} {letter} {name}")
            offered += is_offered
            refused += is_refused
    print(f"{offered} options are offered, and {refused} refused")
    assert not wrong
    assert offered >= 420
