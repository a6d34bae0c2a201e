"""DuckDB and the servers that the tests of the agent and of fleet queries run."""

import json
import os
import pathlib
from typing import Any

import pytest
from harness import ROOT, SANITIZERS, run

# A conda prefix with DuckDB's library, shell and httpfs, and SeaweedFS. ./dev makes it.
TOOLS = pathlib.Path(os.environ.get("REPERF_FLEET_TOOLS", ROOT / "build/fleet"))


def fleet_tool(name: str) -> pathlib.Path:
    if not (TOOLS / "bin" / name).exists():
        pytest.skip(f"conda-forge's {name} is not installed")
    return TOOLS / "bin" / name


def duckdb_environment(scratch: pathlib.Path) -> dict[str, str]:
    """The variables with which reperf finds DuckDB. `scratch` is a new folder that must stay."""
    fleet_tool("duckdb")
    variables = {"REPERF_DUCKDB": str(TOOLS)}
    if not SANITIZERS:
        return variables
    # Such a build has loaded the system's C++ library, which is too old for conda-forge's DuckDB.
    (scratch / "libstdc++.so.6").symlink_to(TOOLS / "lib/libstdc++.so.6")
    variables["LD_LIBRARY_PATH"] = str(scratch)
    # The sanitizers cannot see how code that was built without them frees and synchronises.
    (scratch / "leaks").write_text("leak:libduckdb.so\nleak:httpfs.duckdb_extension\n")
    (scratch / "races").write_text(
        "".join(
            f"{kind}:{library}\n"
            for kind in ("race", "mutex", "deadlock")
            for library in ("libduckdb.so", "httpfs.duckdb_extension")
        )
    )
    for name, options in {
        "LSAN_OPTIONS": f"suppressions={scratch}/leaks:print_suppressions=0",
        "TSAN_OPTIONS": f"suppressions={scratch}/races:ignore_noninstrumented_modules=1",
    }.items():
        variables[name] = f"{os.environ.get(name, '')}:{options}"
    return variables


def sql(statements: str) -> list[dict[str, Any]]:
    """The rows of the last statement, from DuckDB's own shell."""
    text = run(fleet_tool("duckdb"), "-unsigned", "-bail", "-json", input=statements).stdout
    # That is how the shell of 1.5.1 prints no rows.
    text = "\n".join("[]" if line == "[{]" else line for line in text.split("\n"))
    rows: list[dict[str, Any]] = []
    decoder, at = json.JSONDecoder(), 0
    while text[at:].strip():
        rows, at = decoder.raw_decode(text, text.index("[", at))
    return rows
