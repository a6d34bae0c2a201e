"""DuckDB and the servers that the tests of the agent and of fleet queries run."""

import json
import os
import pathlib
from typing import Any

import pytest
from harness import ROOT, run

# A conda prefix with DuckDB's library, shell and httpfs, and SeaweedFS. ./dev makes it.
TOOLS = pathlib.Path(os.environ.get("REPERF_FLEET_TOOLS", ROOT / "build/fleet"))


def fleet_tool(name: str) -> pathlib.Path:
    if not (TOOLS / "bin" / name).exists():
        pytest.skip(f"conda-forge's {name} is not installed")
    return TOOLS / "bin" / name


def sql(statements: str) -> list[dict[str, Any]]:
    """The rows of the last statement, from DuckDB's own shell."""
    text = run(fleet_tool("duckdb"), "-unsigned", "-bail", "-json", input=statements).stdout
    rows: list[dict[str, Any]] = []
    decoder, at = json.JSONDecoder(), 0
    while text[at:].strip():
        rows, at = decoder.raw_decode(text, text.index("[", at))
    return rows
